"""Looks at the calls that the capture chooses, and keeps what each function has done."""

from __future__ import annotations

import zlib
from types import CodeType, FrameType

from .._analysis.context.arguments import AUDITED, AUDITED_CLOSELY
from .._analysis.observer import Observer
from .._backends.passive import attribute
from .._capture import Entrance
from .._capture.annotations import Link
from .._instrument.boundaries import Boundary
from .._model.definitions import Definition
from .._model.effects import EffectKind
from .._model.source import Kind, Site, Source
from .._report.effects import Calls, seen
from .._report.known import Known
from .._trace.effects import UNKNOWN_CASE, Case, Effect, Sighting
from .._trace.events import Listener, Write
from . import cases
from .calls import Call, Question

AUDITED_WHOLE = 8  # one test in so many has even its familiar inner calls looked at


class Function:
    """One audited function. The capture calls `enter`, `leave` and `options_of`."""

    def __init__(self, auditor: Auditor, boundary: Boundary, code: CodeType) -> None:
        self.definition: Definition = boundary.definition
        self.source: Source = boundary.unit.source
        self.calls = Calls()
        self.writes: set[Site] = set()  # those to its arguments that have been heard of
        self._auditor = auditor
        self._observer = auditor.observer
        self._words = cases.words_in(code)
        self._options: list[str] = []
        self.entrance = Entrance(self._observer.capture, boundary, self, self._words)
        line = self.definition.line
        span = line, 0, line, len(self.source.lines[line - 1].encode())
        self.site = Site(self.source, span, span, self.definition.name, Kind.OTHER)

    def options_of(self, receiver: object) -> int:
        flags = (attribute(receiver, name) is True for name in self._options)
        return sum(flag << position for position, flag in enumerate(flags))

    def enter(self, frame: FrameType, values: tuple[object, ...]) -> None:
        self._observer.exclusively(self._begin, frame, values)

    def leave(self, call: Call, frame: FrameType, values: tuple[object, ...]) -> None:
        self._observer.exclusively(self._end, call, frame, values)

    def _begin(self, frame: FrameType, values: tuple[object, ...]) -> None:
        definition, observer = self.definition, self._observer
        given = dict(zip(definition.parameters, values, strict=True))
        case = cases.case_of(given, definition, self._words)
        depth = AUDITED_CLOSELY if observer.sampler.exhaustive else AUDITED
        call = Call(definition, given, frame.f_globals, depth, observer.capture, case)
        if not self._options and definition.receiver in given:
            self._options = cases.options_in(given[definition.receiver])
            self.entrance.has_options = bool(self._options)
        self.entrance.await_end(id(frame), call)

    def _end(self, call: Call, frame: FrameType, values: tuple[object, ...]) -> None:
        call.end(dict(zip(self.definition.held, values, strict=True)), frame.f_globals)
        self.record(call.case, call.effects, call.spared)

    def record(self, case: Case, effects: list[Effect], spared: set[Question]) -> None:
        if not effects and not spared:
            return
        is_news = self.calls.add(seen(case, effects, spared))
        is_outermost = case is not UNKNOWN_CASE and not self._observer.capture.audited_now
        sightings = [Sighting(self.site, one, case, is_outermost) for one in effects]
        self._auditor.sight(sightings, is_news)


class Auditor(Listener):
    def __init__(self, observer: Observer) -> None:
        self.observer = observer
        self.functions: dict[Boundary, Function] = {}
        self.sightings: dict[object, Sighting] = {}  # of the present round
        self.known: Known | None = None  # the baseline
        self.digests: dict[str, list[str]] = {}  # of the code that has run, by its file
        self.edited: set[tuple[Source, str]] = set()  # functions whose code that does not have
        self.is_partial = False  # some test has had a lighter look
        self._by_name: dict[tuple[Source, str], Function] = {}
        Boundary.entrance_for = self._entrance_for
        Boundary.entrances = Function.enter, Function.leave, Function.options_of

    def _entrance_for(self, boundary: Boundary, code: CodeType) -> Entrance | None:
        return self.observer.exclusively(self._function_for, boundary, code)

    def _function_for(self, boundary: Boundary, code: CodeType) -> Entrance:
        if boundary not in self.functions:
            function = self.functions[boundary] = Function(self, boundary, code)
            self._by_name[function.source, function.definition.name] = function
            self.note_code(function.source, function.definition.name, function.definition.digest)
        return self.functions[boundary].entrance

    def note_code(self, source: Source, function: str, digest: str) -> None:
        """A function, or the top level of a module, has begun to run."""
        self.digests.setdefault(source.label, []).append(digest)
        if self.known is not None and not self.known.has_code(source.label, digest):
            self.edited.add((source, function))

    def start_test(self, name: str) -> None:
        """Its name decides, so that two runs agree in whichever order their tests go."""
        capture = self.observer.capture
        is_chosen = zlib.crc32(name.encode(errors="replace")) % AUDITED_WHOLE == 0
        capture.audits_inner_calls = capture.is_afresh or is_chosen
        self.is_partial |= not capture.is_afresh

    def sight(self, sightings: list[Sighting], is_news: bool) -> None:
        """A round with news is one that the rules are asked about."""
        for one in sightings:
            key = one.function, *one.effect[:3], repr(one.case), one.is_outermost
            self.sightings.setdefault(key, one)
        if sightings and is_news:
            self.observer.prepare()
            self.observer.sampler.has_inspected = True
            self.observer.sampler.inspected += 1

    def write(self, write: Write) -> None:
        """A branch that is seldom taken may lie in no call that is looked at. But the first
        execution of every statement is inspected, so its write to an argument is heard here."""
        origin, inspector = write.target.origin, self.observer.inspector
        if origin is None or inspector is None or not write.changed:
            return
        parameters = [step for step in origin.lineage() if step.link is Link.PARAMETER]
        under_way = inspector.state.calls() if parameters else ()
        for step in parameters:
            site = step.site
            function = self._by_name.get((site.source, site.function))
            if function is None or step.call not in under_way or site.is_receiver:
                continue
            is_first = write.site not in function.writes and not site.is_inner
            function.writes.add(write.site)
            is_looked_at = step.call.frame in function.entrance.pending
            if is_first and not is_looked_at and site.name != function.definition.keywords:
                effect = Effect(EffectKind.CHANGES, site.name, "", "", write.site, step.block)
                function.record(UNKNOWN_CASE, [effect], set())
