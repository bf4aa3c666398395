"""A pytest run under `--tensorshare`. Findings travel on test reports, so xdist carries them."""

from __future__ import annotations

import argparse
import json
from typing import Any

import pytest

from .._process import history, settings
from .._process.children import Family
from .._process.destination import Destination
from .._process.gating import Gatekeeper
from .._process.ranks import own_rank
from .._process.session import Session
from .._process.terminal import STDERR
from .._report import effects, effects_text, text, wording
from .._report.merge import Merger, merge
from .._report.model import Finding, Report, empty, new_findings, packages_to_include, silence
from .pytest_rounds import Rounds, has_news, ignored_by


class ObservedRun(Rounds):
    def __init__(self, options: argparse.Namespace) -> None:
        try:
            self._settings = settings.load(
                fail_on=options.tensorshare_fail_on,
                include=options.tensorshare_include,
                exhaustive=options.tensorshare_exhaustive,
                baseline=options.tensorshare_baseline,
                audits=options.tensorshare_audit,
            )
            output = options.tensorshare_output
            self._destination = None
            if output is not None:
                baseline = self._settings.baseline
                self._destination = Destination(output, None, rank=own_rank(), baseline=baseline)
            self._failing = Gatekeeper(self._settings, self._destination).failing
        except ValueError as error:
            raise pytest.UsageError(f"tensorshare: {error}") from None
        super().__init__(Session.running(self._settings))
        self.session.observer.sampler.exhaustive |= self._settings.exhaustive
        if self._settings.audits and not self.session.settings.audits:  # as in a worker of xdist
            self.session.start_auditing(self._settings)
        self.session.observe_imports()
        self._family = Family.of(self.session)
        self._family.leave_home()
        self._of_tests = Merger()
        self._others = Merger()  # tables of other processes, and findings outside any test
        self._final = empty()
        self._was_interrupted = False

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if self._destination is not None and not hasattr(session.config, "workerinput"):
            try:
                self._destination.begin("pytest")
            except ValueError as error:
                raise pytest.UsageError(f"tensorshare: {error}") from None

    def conclude(self, test: str, ignored: set[str]) -> Report:
        report = super().conclude(test, ignored)
        for child in self._family.collect(last=False):
            silence(child, lambda one: "the test's marker" if one["rule"] in ignored else "")
            report["findings"] += [{**one, "tests": [test]} for one in child["findings"]]
            self._others.add({**child, "findings": []})
        return merge([report]) if report["findings"] else report

    def deliver(self, report: Report, test: pytest.TestReport | None) -> None:
        if test is None:
            self._others.add(report)
            return
        if not has_news(report):
            return
        failing = self._failing(report)
        test.tensorshare = report  # type: ignore[attr-defined]
        if failing and test.passed and not hasattr(test, "wasxfail"):
            test.outcome = "failed"
            test.longrepr = "\n\n".join(map(text.story, failing))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        super().pytest_runtest_setup(item)
        capture: Any = item.config.pluginmanager.getplugin("capturemanager")

        def show_at_once(finding: Finding) -> None:
            if finding["rule"] not in ignored_by(item):
                with capture.global_and_fixture_disabled():
                    STDERR.write(f"\ntensorshare, in {item.nodeid}:\n{text.story(finding)}\n")

        self.session.on_urgent = show_at_once if capture else None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if hasattr(report, "tensorshare"):
            self._of_tests.add(report.tensorshare)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        if "tensorshare" in getattr(node, "workeroutput", {}):
            self._others.add(json.loads(node.workeroutput["tensorshare"]))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for child in self._family.collect(last=True):
            self._others.add(child)
        report = merge([self.session.report(measure=False), self._others.result()])
        if hasattr(session.config, "workeroutput"):
            of_tests = self.session.with_sources(self._of_tests.result())
            report["sources"] |= of_tests["sources"]
            session.config.workeroutput["tensorshare"] = json.dumps(report)
            return
        if self._failing(report):  # outside any test
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
        self._final = self.session.with_sources(merge([report, self._of_tests.result()]))
        history.describe(self._final, "pytest")
        invocation = history.Invocation(["-m", "pytest"], True, self._settings.include)
        history.suggest_commands(self._final, invocation)
        if packages := packages_to_include(self._final):
            options = (f"--tensorshare-include {one}" for one in (*invocation.include, *packages))
            self._final["look_inside"] = f"pytest --tensorshare {' '.join(options)} ARGUMENTS"
        if self.session.auditor is not None:
            effects.conclude(self._final)
        self._final["ending"] = {"exit_code": int(session.exitstatus)}
        if self._was_interrupted:
            self._final["ending"]["signal"] = "SIGINT"
        self._failing(self._final)
        self.session.earlier.add(self._of_tests.result())
        if self._destination is not None and not self._destination.write(self._final):
            session.exitstatus = session.exitstatus or pytest.ExitCode.INTERNAL_ERROR

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._was_interrupted = excinfo.type is KeyboardInterrupt  # and not pytest's subclass

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        report = self._final
        terminalreporter.section("tensorshare")
        for finding in new_findings(report):
            terminalreporter.line(text.story(finding, colour=terminalreporter.hasmarkup) + "\n")
        suspects = text.leading_suspects(report, "--tensorshare-output report.html")
        for section in filter(None, (suspects, *effects_text.sections(report, every_row=False))):
            terminalreporter.line(section + "\n")
        for group in report.get("parameters", ()):
            terminalreporter.line(text.stalled(group) + "\n")
        for line in (*report.get("notices", ()), *report["internal_errors"]):
            terminalreporter.line(f"note: {line}")
        terminalreporter.line(f"tensorshare: {wording.summary(report)}")
