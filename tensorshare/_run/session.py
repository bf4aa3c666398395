"""The one observer of a process, with its rules. Every door into tensorshare leads here."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from importlib.util import decode_source
from types import CodeType
from typing import TYPE_CHECKING, Any, ClassVar

from .._evidence.source import Source
from .._observe.compiling import Unit, with_stack_room
from .._observe.observer import Observer
from .._report.model import Finding, Report, empty, in_order
from .._rules import registry
from . import importing, shims, suppression
from .scope import Scope
from .settings import Settings, load
from .shadowing import own_imports

if TYPE_CHECKING:
    from .._observe.inspector import Inspector
    from .._observe.ledger import Row
    from .._rules.base import Rule


class Session:
    current: ClassVar[Session | None] = None

    def __init__(self, settings: Settings) -> None:
        self.settings, self.scope = settings, Scope(settings)
        self.observer = Observer(settings.exhaustive, self._unit_for_pickle, self._hire)
        self.guarded = self.observer.faults.guarded
        self.sources: dict[str, Source] = {}  # by label
        self.main_modules: set[str] = set()
        self.notices: dict[str, None] = {}
        self.on_urgent: Callable[[Finding], None] | None = None
        self.rules: list[Rule] = []
        Session.current = self
        importing.install()
        shims.install(self.notice)
        self.observer.start()

    @classmethod
    def running(cls, settings: Settings | None = None) -> Session:
        return cls.current or cls(settings or load())

    def notice(self, text: str) -> None:
        if len(self.notices) < 200:
            self.notices[text] = None

    def observe_imports(self) -> None:
        def rewritten(name: str, code: CodeType) -> CodeType:
            return self.rewritten(code, is_main=name in self.main_modules)

        importing.rewrite_imports(rewritten)
        importing.after_import("_pytest.assertion.rewrite", self._observe_test_modules)

    def stop_observing_imports(self) -> None:
        importing.rewrite_imports(lambda _, code: code)

    def _observe_test_modules(self, module: object) -> None:
        from .shims import pytest

        shims.attempt("pytest", self.notice, pytest.install, module, self.observed_file)

    def rewritten(self, code: CodeType, *, is_main: bool = False) -> CodeType:
        """The code of a whole file with probes in it, if it is user code."""
        return self.observed_file(code.co_filename, Unit.compile, is_main) or code

    def observed_file(
        self, filename: str, build: Callable[[Unit], CodeType], is_main: bool = False
    ) -> CodeType | None:
        if not self.scope.covers(filename) or not os.path.isfile(filename):
            return None
        return self.observed(self.read(filename, is_main), build)

    def read(self, filename: str, is_main: bool = False) -> Source:
        with open(filename, "rb") as file:
            source = Source(filename, decode_source(file.read()), self.scope.label(filename))
        source.is_main = is_main
        return source

    def observed(self, source: Source, build: Callable[[Unit], CodeType]) -> CodeType | None:
        """None where rewriting fails, and then the original runs."""
        unit = Unit(source)
        try:
            code = with_stack_room(lambda: build(unit))
        except Exception as error:
            self.notice(f"{source.label} was not observed: {type(error).__name__}: {error}")
            return None
        self.observer.units[source.filename], self.sources[source.label] = unit, source
        for mistake in suppression.mistakes(source):
            self.notice(mistake)
        return code

    def _unit_for_pickle(self, filename: str) -> Unit | None:
        is_main = filename == os.path.abspath(sys.argv[0] if sys.argv else "")
        self.observed_file(filename, Unit.compile, is_main)
        return self.observer.units.get(filename)

    def _hire(self) -> Inspector:
        with own_imports():
            from .._observe.inspector import Inspector
            from .._observe.state import State

            observer = self.observer
            observer.inspector = Inspector(State(observer.sampler, observer.faults, observer.units))
            self.new_rules()
        return observer.inspector

    @property
    def rows(self) -> dict[Any, Row]:
        return self.observer.inspector.state.ledger.rows if self.observer.inspector else {}

    def new_rules(self) -> None:
        """Forget what the rules have found and suspect."""
        if self.observer.inspector is not None:
            state, ignored = self.observer.inspector.state, self.settings.ignore
            self.rules = [registry.load(n)(state) for n in registry.RULES if n not in ignored]
            for rule in self.rules:
                rule.on_urgent = self._urgent
            state.listen(self.rules)

    def new_tables(self) -> None:
        self.observer.sampler.start_afresh()
        if self.observer.inspector is not None:
            self.observer.inspector.state.ledger.clear()

    def _urgent(self, finding: Finding) -> None:
        if self.on_urgent is not None and not suppression.is_suppressed(finding, self.sources):
            self.on_urgent(finding)

    def findings(self, *, measure: bool) -> list[Finding]:
        """`measure` lets the hints time their rewrites."""
        with self.observer.paused():
            rules = [rule for rule in self.rules if measure or not rule.measures]
            found = [f for rule in rules for f in self.guarded(rule.findings) or ()]
        return in_order(f for f in found if not suppression.is_suppressed(f, self.sources))

    def report(self, *, measure: bool) -> Report:
        report, inspector = empty(), self.observer.inspector
        report["mutations"], report["notices"] = [], list(self.notices)
        with self.observer.paused():
            if inspector is not None:
                from . import tables

                self.observer.sampler.settle()
                tables.fill(report, inspector.state.ledger)
            report["findings"] = self.findings(measure=measure)
        report["internal_errors"] = list(self.observer.faults.errors)
        report["directory"] = os.path.relpath(self.settings.directory, self.settings.project)
        places = [*report["conversions"], *(p for f in report["findings"] for p in f["locations"])]
        report["sources"] = {p["file"]: self.sources[p["file"]].text for p in places}
        return report
