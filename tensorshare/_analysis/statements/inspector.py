"""Follows each inspected execution from probe to probe."""

from __future__ import annotations

from collections.abc import Callable
from types import FrameType

from ..._capture import Cell, Run
from ..._instrument.gate import Gate
from ..._model.source import Role, Site
from ..._trace.events import Dangling
from ..._trace.values import Sort, Value
from ..aliasing import reads
from ..autograd import routes
from ..context.execution import Execution
from ..context.state import State
from ..copies import mapped
from ..libraries import calls, uses
from . import crashes, expressions, joining, operands, operations

MAX_PENDING = 64


class Inspector:
    def __init__(self, state: State) -> None:
        self.state = state
        self.on_value: Callable[[Site, object, State], None] | None = None  # for `--watch`

    def begin(self, gate: Gate, frame: FrameType, run: Run, present: Cell | None) -> None:
        """`present` is the probe at which the capture has met something new, if it is under way."""
        state, sampler = self.state, self.state.sampler
        execution = Execution(gate, run, state.describer)
        if state.handovers.under_way:
            calls.meet_statement(state, gate, frame)
        if state.files.mapped:
            mapped.before_statement(state)
        if state.gpu is not None:
            if sampler.runs_of(gate) <= 1:
                state.gpu.meet_new_statement()
            execution.time = state.gpu.now() if present is None else -1
        if present is not None:
            execution.is_joined = True
            execution.earlier = joining.cells_before(run, present)
            execution.is_partial = joining.has_lost_arrays(execution.earlier)
            sampler.rouse()
        if execution.is_partial:  # the table gets no rows from it, and so waits for the next
            sampler.has_inspected = True
            sampler.wake(gate, 1)
        else:
            if gate.round < 0:
                operands.find_caches(gate, frame, state)
            sampler.begin(gate)
            gate.rows = ()
        state.describer.fence = state.capture.clock - (present is not None)
        if len(gate.pending) >= MAX_PENDING:  # left behind by exceptions and short circuits
            gate.pending.pop(next(iter(gate.pending.copy())), None)  # other threads drop theirs
        gate.pending[id(frame)] = execution
        if state.meter is not None and present is None:
            state.meter.statement(gate, frame, True)

    def see(self, execution: Execution, frame: FrameType, cell: Cell, obj: object) -> bool:
        """True when a statement that showed arrays has ended."""
        state = self.state
        describer = state.describer
        site = cell.slot.site
        state.sampler.clock = state.capture.clock
        state.sampler.inspected += 1
        state.frame = frame
        try:
            if state.meter is not None:
                state.meter.before_probe(site)
            if execution.earlier:
                joining.recover(state, execution, describer.look(obj, site, cell))
            value = expressions.HANDLERS[site.kind](state, execution, cell, obj)
            if value is not None:
                self._go_on_with(execution, value, cell, obj)
            elif state.handovers.changed:
                uses.note_store(state, site, obj)
            if site.completes is not None and state.handovers.under_way:
                calls.begin(state, site.completes)
            if site.completes is not None and execution.live:
                operations.start(state, execution, site.completes)
            if self.on_value is not None:
                self.on_value(site, obj, state)
            if describer.stranded:
                self._report_stranded(value)
            if state.meter is not None:
                state.meter.after_probe(execution, site, frame)
        finally:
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

    def _go_on_with(self, execution: Execution, value: Value, cell: Cell, obj: object) -> None:
        state, site = self.state, value.site
        execution.values[site] = value
        value.note_kind(site)
        if state.describer.living:
            routes.extend(execution, value)
        if value.sort >= Sort.MODULE or value.length or value.route:
            execution.live = True
        if value.cuts:
            execution.live = execution.has_cuts = True
        expressions.annotate(cell, value)
        if cell.item is not None and cell.slot.item is None:
            reads.of_layer(state, cell.item)
        elif cell.item is not None:
            operands.about_to_update(state, execution, cell.item)
        if site.parent is not None:
            operands.as_input(state, execution, site.parent, value, obj)
        if site.role is not Role.OPERAND:
            expressions.on_its_way(state, execution, value, obj)

    def _report_stranded(self, value: Value | None) -> None:
        describer = self.state.describer
        used = value in describer.stranded  # by the program itself, and not just inside something
        describer.stranded.clear()
        if used and value is not None and value.allocation is not None:
            self.state.tell("dangling", Dangling(value, value.origin, value.allocation.mover))

    def crashed(self, error: BaseException) -> None:
        try:
            crashes.examine(self.state, error)
        finally:
            self.state.frame = None  # type: ignore[assignment]
