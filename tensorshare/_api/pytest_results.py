"""In a run that `whatif` compares, gives each test results of its own."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Generator
from typing import Any

import pytest

from .._model.faults import suppressed
from .._model.outputs import Key, Source, has_figures
from .._process.results import Recorder

_CHECKS = re.compile(r"assert|raises|warns")


def _checks_nothing(function: Any) -> bool:
    with suppressed(OSError, TypeError):
        return _CHECKS.search(inspect.getsource(function)) is None
    return False


class TestResults:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def pytest_configure(self, config: pytest.Config) -> None:
        self._recorder.hides_output = config.getoption("capture") != "no"

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._recorder.read_weights()
        self._recorder.test = item.nodeid

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        """A test that only runs some code has no results but its variables."""
        __tracebackhide__ = True
        function = getattr(item, "function", None)
        if function is None or not _checks_nothing(function):
            return (yield)
        self._recorder.follow_variables(getattr(inspect.unwrap(function), "__code__", None))
        try:
            return (yield)
        finally:
            sys.setprofile(None)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        recorder = self._recorder
        key = Key(Source.TEST, item.nodeid)
        if recorder.values.get(key, "passed") == "passed":
            recorder.values[key] = report.outcome
        if report.when == "teardown":
            self._end(item.nodeid, report.capstdout + report.capstderr + report.caplog)
        return report

    def _end(self, test: str, printed: str) -> None:
        recorder = self._recorder
        recorder.texts[test] = printed
        recorder.read_weights()
        own = [key for key in list(recorder.values) if key.test == test]
        if has_figures(printed) or any(key.source is Source.WEIGHTS for key in own):
            for key in own:
                if key.source is Source.VARIABLE:
                    del recorder.values[key]
