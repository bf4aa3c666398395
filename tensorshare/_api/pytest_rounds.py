"""Gives each test a round of its own, and decides how closely the analysis looks at it.

The capture follows every array in every test. Inspecting every statement again in every test would
cost many times the test itself, so a large suite does that only as far as an allowance goes.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .._analysis.context.sampling import COLLECTING, LATER_TEST, RUN, TEST, Schedule
from .._process.session import Session
from .._report.model import COLLECTION, Report, story_key
from .._rules.registry import RULES, rule_names

FAILED_TEST_WEIGHT = 1000  # which puts its suspects before those of the others
FREE_INSPECTIONS = 30_000  # probes: a suite that needs no more has every test inspected afresh
PROBES_FOR_ONE_INSPECTION = 2000  # what the allowance grows by afterwards
NEIGHBOURS = 4  # test functions after one that ran a backward pass, which are likely to run one too
_NEWS = ("findings", "suspects", "silenced", "parameters", "training", "divergences")
NOT_AFRESH = (
    "in this large suite, later tests were inspected only where they did something new; "
    "a test that is run alone gets the closest look"
)


def ignored_by(item: pytest.Item) -> set[str]:
    marks = item.iter_markers("tensorshare_ignore")
    return {str(name).lower() for mark in marks for name in mark.args or RULES}


def has_news(report: Report) -> bool:
    return any(map(report.get, _NEWS))


class Rounds:
    """Under `tensorshare explain -m pytest` this is all of the plugin that runs."""

    def __init__(self, session: Session) -> None:
        self.session = session
        session.tests = session.tests or []
        with session.observer.paused():
            session.observer.sampler.start_round(COLLECTING)
        self._spent = 0  # probes that were inspected in rounds that began afresh
        self._inspected_before = 0  # the present round
        self._has_found = False  # in the last round
        self._trains_until = 0  # so many test functions are taken to be about training
        self._backwards = 0
        self._functions: set[object] = set()  # tests, without their parameters
        self._is_in_a_test = False
        self._has_failed = False  # the present test, or one of its subtests
        self._told: set[object] = set()  # in the present round
        self._told_at = -1  # how many probes had been inspected by then

    def _schedule_for(self, item: pytest.Item) -> Schedule:
        observer = self.session.observer
        if self.session.backwards > self._backwards:
            self._backwards = self.session.backwards
            self._trains_until = len(self._functions) + NEIGHBOURS
        allowance = FREE_INSPECTIONS + observer.capture.clock // PROBES_FOR_ONE_INSPECTION
        function = item.nodeid.partition("[")[0]
        # The rules on gradients need a whole forward pass, which the capture cannot replay.
        is_new = function not in self._functions
        self._functions.add(function)
        is_new_training = is_new and len(self._functions) <= self._trains_until
        if self._spent < allowance or self._has_found or is_new_training:
            return TEST
        self.session.notice(NOT_AFRESH)
        return LATER_TEST

    def conclude(self, test: str, ignored: set[str]) -> Report:
        """What is new in the present round. A test is concluded again after its teardown."""
        sampler = self.session.observer.sampler
        report = self.session.conclusions(measure=self._told_at < 0, ignored=ignored)
        for stories in (report["findings"], report["suspects"], report["silenced"]):
            stories[:] = [one for one in stories if story_key(one) not in self._told]
            self._told.update(map(story_key, stories))
            for one in stories:
                one["tests"] = [test]
        self._told_at = sampler.inspected
        for suspect in report["suspects"] if self._has_failed else ():
            suspect["weight"] += FAILED_TEST_WEIGHT
        if self._has_failed or any(one["severity"] != "hint" for one in report["findings"]):
            self._has_found = True
            self.session.observer.capture.log.tell_again()
        return report

    def _end_round(self) -> None:
        sampler = self.session.observer.sampler
        if sampler.schedule is TEST:
            self._spent += sampler.inspected - self._inspected_before
        self._inspected_before = sampler.inspected
        self._told.clear()
        self._told_at = -1
        self.session.start_round(sampler.schedule)

    def deliver(self, report: Report, test: pytest.TestReport | None) -> None:
        if has_news(report):
            self.session.earlier.add(report)

    def pytest_collection_finish(self) -> None:
        self.deliver(self.conclude(COLLECTION, set()), None)
        self._end_round()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        schedule = self._schedule_for(item)
        self._has_found = self._has_failed = False
        with self.session.observer.paused():
            self.session.observer.sampler.start_round(schedule)
            self.session.observer.capture.forget_memory()
            if self.session.auditor is not None:
                self.session.auditor.start_test(item.nodeid)
        try:
            rule_names(sorted(ignored_by(item)))
        except ValueError as error:
            raise pytest.fail.Exception(f"tensorshare_ignore: {error}", pytrace=False) from None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        """A report that is made in the meantime is a subtest's."""
        __tracebackhide__ = True
        self._is_in_a_test = True
        try:
            return (yield)
        finally:
            self._is_in_a_test = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        report = yield
        if call.excinfo is not None and report.failed:
            self.session.observer.crashed(call.excinfo.value)
        self._has_failed |= report.failed
        if self._is_in_a_test or (call.when == "setup" and report.passed):
            return report  # a story goes on from a fixture to the test, and from subtest to subtest
        has_passed = call.when == "call" and call.excinfo is None and not self._has_failed
        if has_passed and self.session.tests is not None:
            self.session.tests.append(item.nodeid)
        sampler = self.session.observer.sampler
        if sampler.has_inspected and sampler.inspected != self._told_at:
            self.deliver(self.conclude(item.nodeid, ignored_by(item)), report)
        if sampler.has_inspected and call.when == "teardown":
            self._end_round()
        return report

    def pytest_unconfigure(self) -> None:
        self.session.observer.sampler.start_round(RUN)
