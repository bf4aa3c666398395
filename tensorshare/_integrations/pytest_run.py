"""A pytest run under `--tensorshare`. Findings travel on test reports, so xdist carries them."""

from __future__ import annotations

import json
from collections.abc import Generator
from typing import Any

import pytest

from .._report import text, wording
from .._report.merge import merge
from .._report.model import Finding, Report, at_least, empty
from .._rules.registry import RULES, check_names
from .._run import settings
from .._run.children import Family
from .._run.destination import Destination, to_terminal
from .._run.session import Session


def _ignored(item: pytest.Item) -> set[str]:
    return {name for mark in item.iter_markers("tensorshare_ignore") for name in mark.args or RULES}


class ObservedRun:
    def __init__(self, options: Any) -> None:
        try:
            chosen = settings.load(
                fail_on=options.tensorshare_fail_on, include=options.tensorshare_include
            )
            output = options.tensorshare_output
            self._destination = None if output is None else Destination(output, None)
        except ValueError as error:
            raise pytest.UsageError(f"tensorshare: {error}") from None
        self._fail_on, self._session = chosen.fail_on, Session.running(chosen)
        self._session.observe_imports()
        self._family = Family(self._session)
        self._findings: list[Finding] = []
        self._reports: list[Report] = []  # of other processes
        self._final = empty()

    def _take_findings(self, test: str) -> list[Finding]:
        children = self._family.collect(last=False)
        found = [
            *self._session.findings(measure=True),
            *(f for r in children for f in r["findings"]),
        ]
        self._reports += [{**report, "findings": []} for report in children]
        self._session.new_rules()
        self._session.observer.sampler.wake_all()
        return merge([{**empty(), "findings": [{**f, "tests": [test]} for f in found]}])["findings"]

    def pytest_collection_finish(self) -> None:
        self._reports.append({**empty(), "findings": self._take_findings("(collection)")})

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        try:
            check_names(sorted(_ignored(item), key=str))
        except ValueError as error:
            raise pytest.fail.Exception(f"tensorshare_ignore: {error}", pytrace=False) from None

        def show_at_once(finding: Finding) -> None:
            if finding["rule"] not in _ignored(item):
                capture: Any = item.config.pluginmanager.getplugin("capturemanager")
                with capture.global_and_fixture_disabled():
                    to_terminal(f"\ntensorshare, in {item.nodeid}:\n{text.story(finding)}\n")

        capturing = item.config.pluginmanager.hasplugin("capturemanager")
        self._session.on_urgent = show_at_once if capturing else None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, Any]:
        report = yield
        if call.excinfo is not None and report.failed:
            self._session.observer.crashed(call.excinfo.value)
        if call.when == "setup" and report.passed:
            return report  # a fixture's story goes on in the test
        found = [f for f in self._take_findings(item.nodeid) if f["rule"] not in _ignored(item)]
        report.tensorshare = found
        failing = at_least(found, self._fail_on) if self._fail_on else []
        if failing and report.passed and not hasattr(report, "wasxfail"):
            report.outcome, report.longrepr = "failed", "\n\n".join(map(text.story, failing))
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._findings += getattr(report, "tensorshare", ())

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if "tensorshare" in getattr(node, "workeroutput", {}):
            self._reports.append(json.loads(node.workeroutput["tensorshare"]))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        reports = [*self._family.collect(last=True), self._session.report(measure=False)]
        report = merge([*reports, *self._reports])
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["tensorshare"] = json.dumps(report)
            return
        if self._fail_on and at_least(report["findings"], self._fail_on):  # outside any test
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
        self._final = merge([{**empty(), "findings": self._findings}, report])
        if self._destination is not None:
            self._destination.write(self._final)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        report = self._final
        terminalreporter.section("tensorshare")
        for finding in report["findings"]:
            terminalreporter.line(text.story(finding, colour=terminalreporter.hasmarkup) + "\n")
        for line in (*report.get("notices", ()), *report["internal_errors"]):
            terminalreporter.line(f"note: {line}")
        terminalreporter.line(f"tensorshare: {wording.summary(report)}")
