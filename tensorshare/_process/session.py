"""The one observer of a process, with its rules. Every door into tensorshare leads here."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from types import CodeType
from typing import TYPE_CHECKING, ClassVar

from .._instrument import importing, shims
from .._instrument.gate import LOOKUP_NAME, Gate
from .._instrument.units import DEFERRED, WHOLE, Recipe, Unit
from .._model.source import Source
from .._observe.observer import Observer
from .._observe.sampling import RUN, Schedule
from .._report.merge import Merger
from .._report.model import Finding, Report, Stalled, empty, in_order, likeliest_first, one_for_each_bug
from .._rules import registry
from . import suppression
from .scope import Scope
from .settings import Settings, load
from .shadowing import own_imports

if TYPE_CHECKING:
    from .._observe.inspector import Inspector
    from .._observe.ledger import Row
    from .._rules.base import Rule

MAX_NOTICES = 200
FAILED_TEST_WEIGHT = 1000


class Session:
    current: ClassVar[Session | None] = None

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.scope = Scope(settings)
        self.observer = Observer(settings.exhaustive, self._hire)
        self.guarded = self.observer.faults.guarded
        self.units: dict[str, Unit] = {}  # by file name
        self.sources: dict[str, Source] = {}  # by label
        self.main_modules: set[str] = set()
        self.notices: dict[str, None] = {}
        self.on_urgent: Callable[[Finding], None] | None = None
        self.rules: list[Rule] = []
        self.earlier = Merger()  # what the rounds that have ended found
        Session.current = self
        importing.install()
        shims.install(self.notice)
        importing.after_import("torch", lambda _: self.observer.exclusively(self._follow_training))
        setattr(sys, LOOKUP_NAME, self._gate_for)
        self.observer.start()

    @classmethod
    def running(cls, settings: Settings | None = None) -> Session:
        return cls.current or cls(settings or load())

    def notice(self, text: str) -> None:
        if len(self.notices) < MAX_NOTICES:
            self.notices[text] = None

    def observe_imports(self) -> None:
        importing.rewrite_imports(self.observed_file)
        importing.after_import("_pytest.assertion.rewrite", self._observe_test_modules)

    def _observe_test_modules(self, module: object) -> None:
        from .._instrument.shims import pytest

        shims.attempt("pytest", self.notice, pytest.install, module, self.observed_file)

    def observed_file(self, name: str, filename: str, recipe: Recipe) -> CodeType | None:
        """The code of a whole file with probes in it, if it is user code."""
        if not self.scope.covers(filename) or not os.path.isfile(filename):
            return None
        source = self.read(filename)
        source.is_main = name == "__main__" or name in self.main_modules
        return self.observed(source, WHOLE if source.is_main and recipe is DEFERRED else recipe)

    def read(self, filename: str) -> Source:
        with open(filename, "rb") as file:
            return Source(filename, file.read(), self.scope.label(filename))

    def observed(self, source: Source, recipe: Recipe) -> CodeType | None:
        """None where rewriting fails, and then the original runs."""
        unit = Unit(source, recipe, self.notice)
        code = unit.module()
        if code is not None:
            self.units[source.filename] = unit
            self.sources[source.label] = source
            for mistake in suppression.mistakes(source):
                self.notice(mistake)
        return code

    def _gate_for(self, key: bytes) -> Gate | bytes:
        """The gate of this process for a statement in a function that came through a pickle."""
        piece, number, recipe, filename = key.decode(errors="surrogateescape").split(":", 3)
        known = {one.name: one for one in (WHOLE, DEFERRED)}
        if filename not in self.units and recipe in known:
            is_main = filename == os.path.abspath(sys.argv[0] if sys.argv else "")
            self.observed_file("__main__" if is_main else "", filename, known[recipe])
        unit = self.units.get(filename)
        fits = unit is not None and recipe and unit.recipe.name == recipe
        gate = unit.gate(int(piece), int(number)) if unit and fits else None
        return b"" if gate is None else gate

    def _hire(self) -> Inspector:
        with own_imports():
            from .._observe.inspector import Inspector
            from .._observe.state import State

            observer = self.observer
            inspector = Inspector(State(observer.sampler, observer.faults, self.units))
            self._new_rules(inspector)
        return inspector

    def _follow_training(self) -> None:
        state = self.observer.prepare().state
        with own_imports():
            from .._observe.training import Training

        Training(state, self.observer, self.notice).install()

    def _new_rules(self, inspector: Inspector) -> None:
        names = (name for name in registry.RULES if name not in self.settings.ignore)
        self.rules = [registry.load(name)(inspector.state) for name in names]
        for rule in self.rules:
            rule.on_urgent = self._urgent
        inspector.state.start_round(self.rules)

    @property
    def rows(self) -> dict[object, Row]:
        return self.observer.inspector.state.ledger.rows if self.observer.inspector else {}

    def start_round(self, schedule: Schedule) -> None:
        """Forget what was found, suspected and skipped. The table goes on."""
        with self.observer.paused():
            self.observer.sampler.start_round(schedule)
            if self.observer.inspector is not None:
                self._new_rules(self.observer.inspector)

    def new_tables(self) -> None:
        """For a forked child or a new cell, which carry on with the memory that they find."""
        self.observer.sampler.start_round(RUN)
        if self.observer.inspector is not None:
            self.observer.inspector.state.ledger.clear()

    def forget_findings(self) -> None:
        for rule in self.rules:
            rule.forget_findings()
        if self.observer.inspector is not None:
            self.observer.inspector.state.detector.clear()

    def _urgent(self, finding: Finding) -> None:
        if self.on_urgent is not None and not suppression.is_suppressed(finding, self.sources):
            self.on_urgent(finding)

    def _unsuppressed(self, lists: list[Callable[[], list[Finding]]]) -> list[Finding]:
        with self.observer.paused():
            found = [finding for listed in lists for finding in self.guarded(listed) or ()]
        return [one for one in found if not suppression.is_suppressed(one, self.sources)]

    def findings(self, *, measure: bool) -> list[Finding]:
        """`measure` lets the hints time their rewrites."""
        rules = [rule for rule in self.rules if measure or not rule.measures]
        return in_order(one_for_each_bug(self._unsuppressed([rule.findings for rule in rules])))

    def hints(self) -> list[Finding]:
        return self._unsuppressed([rule.findings for rule in self.rules if rule.measures])

    def suspects(self, failed: bool = False) -> list[Finding]:
        """`failed` says that a test did, which puts its suspects before those of the others."""
        found = self._unsuppressed([rule.suspects for rule in self.rules])
        for suspect in found if failed else ():
            suspect["weight"] += FAILED_TEST_WEIGHT
        return likeliest_first(found)

    def parameters(self) -> list[Stalled]:
        with self.observer.paused():
            return [group for rule in self.rules for group in self.guarded(rule.parameters) or ()]

    def keep_for_the_report(self, report: Report) -> None:
        if report["findings"] or report.get("suspects"):
            self.earlier.add(report)

    def report(self, *, measure: bool) -> Report:
        report = empty()
        report["mutations"] = []
        report["notices"] = list(self.notices)
        with self.observer.paused():
            if self.observer.inspector is not None:
                from . import tables

                self.observer.sampler.settle()
                tables.fill(report, self.observer.inspector.state.ledger)
            report["findings"] = self.findings(measure=measure)
            report["suspects"] = self.suspects()
            report["parameters"] = self.parameters()
        report["internal_errors"] = list(self.observer.faults.errors)
        report["directory"] = os.path.relpath(self.settings.directory, self.settings.project)
        return self.with_sources(report)

    def with_sources(self, report: Report) -> Report:
        stories = (*report["findings"], *report.get("suspects", ()))
        places = [*report["conversions"], *(p for story in stories for p in story["locations"])]
        callers = [caller for place in places for caller in place.get("stack", ())]
        files = dict.fromkeys(place["file"] for place in (*places, *callers))
        known = {file: self.sources[file].text for file in files if file in self.sources}
        report["sources"] = report.get("sources", {}) | known
        return report
