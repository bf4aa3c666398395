"""The one observer of a process, with its rules. Every door into tensorshare leads here."""

from __future__ import annotations

import functools
import linecache
import os
import sys
from collections.abc import Callable, Collection, Iterable
from itertools import compress
from types import CodeType
from typing import TYPE_CHECKING, ClassVar, TypeVar, cast

from .._analysis.context.sampling import RUN, Schedule
from .._analysis.observer import Observer
from .._capture import IS_STALE
from .._instrument import importing, shims
from .._instrument.gate import LOOKUP_NAME, Gate
from .._instrument.units import DEFERRED, WHOLE, Recipe, Unit
from .._model.source import MODULE, Source
from .._report.merge import Merger
from .._report.model import (
    NEW_EFFECT,
    Finding,
    Report,
    Training,
    empty,
    in_order,
    likeliest_first,
    one_for_each_bug,
    places_in,
    silence,
)
from .._rules import registry
from .._system.paths import installed_part, relative
from . import suppression
from .scope import Scope
from .settings import Settings, load
from .shadowing import own_imports

if TYPE_CHECKING:
    from .._analysis.context.table import Row
    from .._analysis.inside.meter import Meter
    from .._analysis.statements.inspector import Inspector
    from .._audit.auditor import Auditor
    from .._rules.audit.new_effect import NewEffect
    from .._rules.base import Rule
    from .._trace.events import Listener
    from .results import Recorder
    from .watches import Watches

MAX_NOTICES = 200
OVERFLOWED = "there were too many kinds of divergence to keep, so some suspects are missing"
DROPPED = (
    "there were too many arrays to follow, so those that were used longest ago were forgotten; "
    "harm to one of them can be missed",
    "an array that changes had too many references to follow, so some were forgotten; "
    "harm through one of them can be missed",
    "too many statements wrote to one array to remember them all; harm by the first can be missed",
)
STALE_CORE = (
    "the compiled core was built from other source, so the slower Python core ran; "
    "install tensorshare again to rebuild it"
)
T = TypeVar("T")


class Session:
    current: ClassVar[Session | None] = None

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.scope = Scope(settings)
        self.observer = Observer(settings.exhaustive or bool(settings.watches), self._hire)
        self.guarded = self.observer.faults.guarded
        self.units: dict[str, Unit] = {}  # by file name
        self.sources: dict[str, Source] = {}  # by label
        self.main_modules: set[str] = set()
        self.notices: dict[str, None] = {}
        self.on_urgent: Callable[[Finding], None] | None = None
        self.rules: list[Rule] = []
        self.earlier = Merger()  # what the rounds that have ended found
        self.watches: Watches | None = None
        self.tests: list[str] | None = None  # under pytest, those that ran to their end
        self._patched = dict(settings.patched)
        self._directory = relative(settings.directory, settings.project)
        self.auditor: Auditor | None = None
        self.recorder: Recorder | None = None
        self._meter: Meter | None = None
        Session.current = self
        if settings.audits:
            self.start_auditing(settings)
        if IS_STALE:
            self.notice(STALE_CORE)
        importing.install()
        shims.install(self.notice)
        if settings.observes:
            follow = functools.partial(self.observer.exclusively, self._follow_training)
            importing.after_import("torch", lambda _: follow())
        if settings.is_compared:
            self._prepare_for_comparing()
        if settings.watches:
            from .watches import Watches

            self.watches = Watches(settings.watches, self.scope)
        setattr(sys, LOOKUP_NAME, self._gate_for)
        self.observer.start()
        if settings.inside and settings.observes:
            self._start_metering()

    @classmethod
    def running(cls, settings: Settings | None = None) -> Session:
        return cls.current or cls(settings or load())

    def _prepare_for_comparing(self) -> None:
        from .results import Recorder
        from .seeding import seed_everything

        seed_everything()
        if not self.settings.observes:
            notes_variables = self.settings.notes_variables
            self.recorder = Recorder(self.scope, self.observer.faults, notes_variables)

    def _start_metering(self) -> None:
        with own_imports():
            from .._analysis.metering import install

            self._meter = install(self.observer, self.notice)

    def start_auditing(self, settings: Settings) -> None:
        """It covers the code that is loaded from now on."""
        from .._audit.auditor import Auditor
        from .._report.known import Known
        from .._report.loading import load

        self.settings = self.settings._replace(audits=True, baseline=settings.baseline)
        self.auditor = self.auditor or Auditor(self.observer)
        path = settings.baseline and os.path.join(settings.directory, settings.baseline)
        saved = load(path) if path and os.path.exists(path) else empty()
        self.auditor.known = Known(saved, self._directory) if "effects" in saved else None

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
        if not self.settings.observes:
            return self._patched_code(filename, recipe)
        source = self.read(filename)
        source.is_main = name == "__main__" or name in self.main_modules
        source.is_audited = source.is_main or not self.scope.is_incidental(filename)
        return self.observed(source, WHOLE if source.is_main and recipe is DEFERRED else recipe)

    def _patched_code(self, filename: str, recipe: Recipe) -> CodeType | None:
        if os.path.realpath(filename) not in self._patched:
            return None
        source = self.read(filename)
        tree = recipe.prepare(source.parse(), source)
        return compile(tree, filename, "exec", dont_inherit=True)

    def text_of_cell(self, label: str, text: str) -> str:
        """As it is to run in a trial."""
        path = os.path.realpath(os.path.join(self.settings.directory, label))
        return self._patched.get(path, text)

    def read(self, filename: str) -> Source:
        text = self._patched.get(os.path.realpath(filename)) if self._patched else None
        if text is not None:  # tracebacks and TorchScript must see the text that runs
            linecache.cache[filename] = len(text), None, text.splitlines(keepends=True), filename
            return Source(filename, text, self.scope.label(filename))
        with open(filename, "rb") as file:
            return Source(filename, file.read(), self.scope.label(filename))

    def observed(self, source: Source, recipe: Recipe) -> CodeType | None:
        """None where rewriting fails, and then the original runs."""
        unit = self.units.get(source.filename)
        if unit is None or not unit.is_built_from(source, recipe):  # as it is at a reload
            unit = Unit(source, recipe, self.notice, self.settings.audits and source.is_audited)
        source = unit.source
        source.is_installed = installed_part(source.filename) is not None
        code = unit.module()
        if code is not None:
            self.units[source.filename] = unit
            self.sources[source.label] = source
            if self.auditor is not None and unit.digest:
                self.auditor.note_code(source, MODULE, unit.digest)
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
            from .._analysis.context.state import State
            from .._analysis.statements.inspector import Inspector

            observer = self.observer
            inspector = Inspector(
                State(observer.capture, observer.sampler, observer.faults, self.units)
            )
            inspector.on_value = self.watches.see if self.watches else None
            self._new_rules(inspector)
        return inspector

    def _follow_training(self) -> None:
        state = self.observer.prepare().state
        with own_imports():
            from .._analysis.training_hooks import TrainingHooks

        TrainingHooks(state, self.observer, self.notice).install()
        sys.modules["torch"].cuda._lazy_call(functools.partial(self.guarded, self._follow_gpu))

    def _follow_gpu(self) -> None:
        """torch calls this once it has started CUDA."""
        with own_imports():
            from .._analysis.gpu import Gpu

        Gpu(self.observer.prepare().state, self.observer, self.notice).install()

    def _new_rules(self, inspector: Inspector) -> None:
        self.rules = [registry.load(name)(inspector.state) for name in registry.RULES]
        for rule in self.rules:
            rule.on_urgent = self._urgent
            rule.offers_alternatives = self.settings.offers_alternatives
            rule.tells_of_routine = rule.offers_alternatives and not self.settings.is_compared
        listeners: list[Listener] = [*self.rules]
        if self.auditor is not None:
            self._new_effect.known = self.auditor.known
            self._new_effect.edited = self.auditor.edited
            self._new_effect.sightings = self.auditor.sightings.values()
            listeners.append(self.auditor)
        inspector.state.start_round(listeners)

    @property
    def _new_effect(self) -> NewEffect:
        return cast("NewEffect", self.rules[registry.RULES.index(NEW_EFFECT)])

    @property
    def rows(self) -> dict[object, Row]:
        return self.observer.inspector.state.table.rows if self.observer.inspector else {}

    @property
    def backwards(self) -> int:
        """How many backward passes have run."""
        return self.observer.inspector.state.backwards if self.observer.inspector else 0

    def start_round(self, schedule: Schedule) -> None:
        """Forget what was found, suspected and skipped. The table goes on."""
        with self.observer.paused():
            self.observer.sampler.start_round(schedule)
            if self.auditor is not None:
                self.auditor.sightings.clear()
            if self.observer.inspector is not None:
                self._new_rules(self.observer.inspector)

    def new_tables(self) -> None:
        """For a forked child or a new cell, which carry on with the memory that they find."""
        self.observer.sampler.start_round(RUN)
        if self.observer.inspector is not None:
            self.observer.inspector.state.table.clear()

    def forget_findings(self) -> None:
        """For a forked child. What its parent has yet to train is not for it to judge."""
        for rule in self.rules:
            rule.forget_findings()
        if self.auditor is not None:
            self.auditor.sightings.clear()
        if self.observer.inspector is not None:
            state = self.observer.inspector.state
            state.detector.clear()
            state.start_ledger(state.training.models)

    def _silenced_by(self, finding: Finding, ignored: Collection[str] = ()) -> str:
        if finding["rule"] in self.settings.ignore:
            return "the ignore option"
        if finding["rule"] in ignored:
            return "the test's marker"
        return "a comment" if suppression.is_suppressed(finding, self.sources) else ""

    def _urgent(self, finding: Finding) -> None:
        if self.on_urgent is not None and not self._silenced_by(finding):
            self.on_urgent(finding)

    def _asked(self, questions: Iterable[Callable[[], list[T]]]) -> list[T]:
        with self.observer.paused():
            return [answer for question in questions for answer in self.guarded(question) or ()]

    def _found(self, measure: bool) -> list[Finding]:
        measure &= self.auditor is None  # an audit has no hints
        rules = [rule for rule in self.rules if measure or not rule.measures]
        return in_order(one_for_each_bug(self._asked(rule.findings for rule in rules)))

    def findings(self, *, measure: bool) -> list[Finding]:
        """Those that are not silenced. `measure` lets the hints time their rewrites."""
        return [finding for finding in self._found(measure) if not self._silenced_by(finding)]

    def suspects(self) -> list[Finding]:
        """Those that are not silenced."""
        return [one for one in self._suspected() if not self._silenced_by(one)]

    def _suspected(self) -> list[Finding]:
        return likeliest_first(self._asked(rule.suspects for rule in self.rules))

    def hints(self) -> Report:
        """What `measure=False` leaves out."""
        report = empty()
        report["findings"] = self._asked(rule.findings for rule in self.rules if rule.measures)
        silence(report, self._silenced_by)
        return report

    def conclusions(self, *, measure: bool, ignored: Collection[str] = ()) -> Report:
        """What the rules make of this round."""
        report = empty()
        report["findings"] = self._found(measure)
        report["suspects"] = self._suspected()
        report["parameters"] = self._asked(rule.parameters for rule in self.rules)
        report["training"] = self._asked([self._training_tables])
        report["directory"] = self._directory
        if self.auditor is not None and self.rules:
            with self.observer.paused():
                report["divergences"] = self.guarded(self._new_effect.statements) or {}
        silence(report, lambda finding: self._silenced_by(finding, ignored))
        return report

    def _training_tables(self) -> list[Training]:
        inspector = self.observer.inspector
        if inspector is None or not inspector.state.training.passes:
            return []
        with own_imports():
            from .training_tables import tables
        return tables(inspector.state.ledger())

    def report(self, *, measure: bool) -> Report:
        with self.observer.paused():
            self.observer.sampler.settle()
            report = self.conclusions(measure=measure)
            report["mutations"] = []
            if self._meter is not None:
                from . import inside_table

                report["inside"] = inside_table.rows(self.guarded(self._meter.totals) or [])
            report["notices"] = list(self.notices)
            capture = self.observer.capture
            dropped = capture.memory.dropped, capture.dropped, capture.log.dropped
            report["notices"] += compress(DROPPED, dropped)
            if self.tests is not None:
                report["tests"] = list(self.tests)
            if self.auditor is not None:
                from . import audit_tables

                audit_tables.fill(report, self.auditor, self.units)
            report["watches"] = self.watches.told() if self.watches else []
            if self.observer.inspector is not None:
                from . import tables

                state = self.observer.inspector.state
                if self.auditor is None:
                    tables.fill(report, state.table)
                if self.settings.offers_alternatives:
                    report["trained"] = dict(state.most_trained)
                if state.detector.overflowed:
                    report["notices"].append(OVERFLOWED)
        report["internal_errors"] = list(self.observer.faults.errors)
        return self.with_sources(report)

    def with_sources(self, report: Report) -> Report:
        places = list(places_in(report))
        stories = (*report["findings"], *report.get("suspects", ()))
        fixes = [fix for story in stories for fix in (story, *story.get("alternatives", ()))]
        files = [row["file"] for row in report["conversions"]]
        files += [
            one["file"] for row in report["conversions"] for one in row.get("called_from", ())
        ]
        files += [row["file"] for row in report.get("inside", ())]
        files += [place["file"] for place in places]
        files += [caller["file"] for place in places for caller in place.get("stack", ())]
        files += [row["file"] for row in report.get("effects", ())]
        files += [one["file"] for one in report.get("audited", ()) if one["calls"]]
        files += [edit["file"] for fix in fixes for edit in fix.get("edits", ())]
        known = {file: self.sources[file].text for file in files if file in self.sources}
        report["sources"] = report.get("sources", {}) | known
        return report
