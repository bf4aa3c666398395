"""Gives each test what it would get alone: a round of its own, with nothing carried over."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

from .._observe.sampling import RUN, TEST
from .._process.session import Session
from .._report.model import Finding, Report, empty
from .._rules.registry import RULES, check_names


def ignored_by(item: pytest.Item) -> set[str]:
    return {name for mark in item.iter_markers("tensorshare_ignore") for name in mark.args or RULES}


class Rounds:
    """Under `tensorshare explain -m pytest` this is all of the plugin that runs."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def end_round(self, test: str, ignored: set[str], failed: bool = False) -> Report:
        session = self.session

        def of_this_test(findings: list[Finding]) -> list[Finding]:
            return [{**one, "tests": [test]} for one in findings if one["rule"] not in ignored]

        report = empty()
        report["findings"] = of_this_test(session.findings(measure=True))
        report["suspects"] = of_this_test(session.suspects(failed))
        session.start_round(TEST)
        return report

    def deliver(self, report: Report, test: pytest.TestReport | None) -> None:
        self.session.keep_for_the_report(report)

    def pytest_collection_finish(self) -> None:
        self.deliver(self.end_round("(collection)", set()), None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        try:
            check_names(sorted(ignored_by(item), key=str))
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
