"""Follows each inspected execution from probe to probe."""

from __future__ import annotations

from collections.abc import Callable
from types import FrameType
from typing import cast

from ..._capture import Slot, Step, Stroke
from ..._instrument.gate import Gate
from ..._model.source import Role, Site
from ..._trace.divergences import Use
from ..._trace.events import Dangling
from ..._trace.origins import Link, Origin
from ..._trace.values import Sort, Value
from ..autograd import routes
from ..context.execution import Execution
from ..context.state import State
from . import crashes, expressions, operands, operations

MAX_PENDING = 64


class Inspector:
    def __init__(self, state: State) -> None:
        self.state = state
        self.on_value: Callable[[Site, object, State], None] | None = None  # for `--watch`

    def begin(self, gate: Gate, frame: FrameType) -> Execution:
        state = self.state
        state.describer.fence = state.sampler.clock
        gate.rows = ()
        if len(gate.pending) >= MAX_PENDING:  # left behind by exceptions and short circuits
            gate.pending.pop(next(iter(gate.pending.copy())), None)  # other threads drop theirs
        execution = gate.pending[id(frame)] = Execution(gate, state.sampler.clock, state.describer)
        return execution

    def see(
        self,
        execution: Execution,
        frame: FrameType,
        site: Site,
        obj: object,
        temporary: bool,
        key: object,
        step: Step | None,
    ) -> bool:
        """True when a statement that showed arrays has ended."""
        state = self.state
        describer = state.describer
        state.sampler.clock = state.capture.clock
        state.sampler.inspected += 1
        state.frame = frame
        replay = state.replay
        replay.step = step
        replay.object_id = id(obj)
        made = state.capture.made  # the program's finalisers may run probes meanwhile
        try:
            value = expressions.HANDLERS[site.kind](state, execution, site, obj, temporary)
            if value is not None:
                execution.values[site] = value
                value.note_kind(site)
                if describer.living:
                    routes.extend(execution, value)
                if value.sort >= Sort.MODULE or value.entry or value.length or value.route:
                    execution.live = True
                if value.cuts:
                    execution.live = execution.has_cuts = True
                if site.parent is not None:
                    operands.as_input(state, execution, site.parent, value, obj, key)
                if site.role is not Role.OPERAND:
                    expressions.on_its_way(state, execution, value, obj)
            if site.completes is not None and execution.live:
                operations.start(state, execution, site.completes)
            if self.on_value is not None:
                self.on_value(site, obj, state)
            if describer.stranded:
                self._report_stranded(value)
            if made or step is not None:
                replay.tie(made, value, state.tags.forks)
        finally:
            replay.step = None
            state.tags.forks = []
            state.frame = None  # type: ignore[assignment]
        gate = execution.gate
        if describer.work:
            gate.work += describer.work
            describer.work = 0
            if not gate.has_arrays:  # perhaps long after the rest went quiet
                gate.has_arrays = True
                state.sampler.restart(gate)
        if site is gate.sites[-1]:
            gate.pending.pop(id(frame), None)
            return gate.has_arrays
        return False

    def diverged(
        self, frame: FrameType, slot: Slot, array: object, step: Step, strokes: list[Stroke]
    ) -> None:
        """Check one read of an execution that is not inspected, and inspect the next one whole."""
        state = self.state
        site: Site = slot.site
        state.sampler.clock = state.describer.fence = state.capture.clock
        state.sampler.has_inspected = True
        state.sampler.inspected += 1
        state.sampler.wake(cast(Gate, site.gate), 1)
        if slot.is_indexed:  # which bytes it reads is not known yet
            return
        state.frame = frame
        try:
            value = state.describer.look(array, site)
            origin = state.replay.origin_of(step, value)
            if origin is not None and step.object_id != value.object_id:
                origin = Origin(Link.VIEW, site, value.clock, value.layout, origin)
            value.origin = origin
            use = Use.ASSERTED if site.is_assertion else Use.PLAIN
            for stroke in strokes:
                state.detector.read(site, value, use, only=stroke.slot.site)
        finally:
            state.frame = None  # type: ignore[assignment]
            state.describer.stranded.clear()
            state.describer.work = 0

    def _report_stranded(self, value: Value | None) -> None:
        describer = self.state.describer
        used = value in describer.stranded  # by the program itself, and not just inside something
        describer.stranded.clear()
        if used and value is not None and value.allocation is not None:
            owner = describer.owners.get(value.owner)
            made, moved = describer.owners.moves.get(
                value.object_id, (None, value.allocation.mover)
            )
            made = made or (owner.lent if owner else None) or value.origin
            self.state.tell("dangling", Dangling(value, made, moved))

    def crashed(self, error: BaseException) -> None:
        try:
            crashes.examine(self.state, error)
        finally:
            self.state.frame = None  # type: ignore[assignment]
