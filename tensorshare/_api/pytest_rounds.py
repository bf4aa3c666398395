"""Gives each test what it would get alone: a round of its own, with nothing carried over."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .._observe.sampling import RUN, TEST
from .._process.session import Session
from .._report.model import Report
from .._rules.registry import RULES, rule_names

FAILED_TEST_WEIGHT = 1000  # which puts its suspects before those of the others


def ignored_by(item: pytest.Item) -> set[str]:
    marks = item.iter_markers("tensorshare_ignore")
    return {str(name).lower() for mark in marks for name in mark.args or RULES}


def has_news(report: Report) -> bool:
    return any(map(report.get, ("findings", "suspects", "silenced", "parameters")))


class Rounds:
    """Under `tensorshare explain -m pytest` this is all of the plugin that runs."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def end_round(self, test: str, ignored: set[str], failed: bool = False) -> Report:
        report = self.session.conclusions(measure=True, ignored=ignored)
        for one in (*report["findings"], *report["suspects"], *report["silenced"]):
            one["tests"] = [test]
        for suspect in report["suspects"] if failed else ():
            suspect["weight"] += FAILED_TEST_WEIGHT
        self.session.start_round(TEST)
        return report

    def deliver(self, report: Report, test: pytest.TestReport | None) -> None:
        if has_news(report):
            self.session.earlier.add(report)

    def pytest_collection_finish(self) -> None:
        self.deliver(self.end_round("(collection)", set()), None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        try:
            rule_names(sorted(ignored_by(item)))
        except ValueError as error:
            raise pytest.fail.Exception(f"tensorshare_ignore: {error}", pytrace=False) from None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        report = yield
        if call.excinfo is not None and report.failed:
            self.session.observer.crashed(call.excinfo.value)
        goes_on = call.when == "setup" and report.passed  # a fixture's story goes on in the test
        if not goes_on and self.session.observer.sampler.has_inspected:
            self.deliver(self.end_round(item.nodeid, ignored_by(item), report.failed), report)
        return report

    def pytest_unconfigure(self) -> None:
        self.session.observer.sampler.start_round(RUN)
