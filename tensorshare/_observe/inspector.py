"""Follows each inspected execution from probe to probe."""

from __future__ import annotations

from collections.abc import Callable
from types import FrameType

from .._instrument.gate import Gate
from .._model.events import Dangling
from .._model.source import Role, Site
from .._model.values import Sort, Value
from . import crashes, expressions, operands, operations
from .execution import Execution
from .state import State

MAX_PENDING = 64


class Inspector:
    def __init__(self, state: State) -> None:
        self.state = state
        self.on_value: Callable[[Site, object, State], None] | None = None  # for `--watch`

    def begin(self, gate: Gate, frame: FrameType) -> Execution:
        state = self.state
        state.describer.fence = state.sampler.clock
        if gate.rows:
            gate.rows = []
        if len(gate.pending) >= MAX_PENDING:  # left behind by exceptions and short circuits
            del gate.pending[next(iter(gate.pending))]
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
    ) -> bool:
        """True when a statement that showed arrays has ended."""
        state = self.state
        describer = state.describer
        state.sampler.clock += 1
        state.frame = frame
        try:
            value = expressions.HANDLERS[site.kind](state, execution, site, obj, temporary)
            if value is not None:
                execution.values[site] = value
                if value.sort >= Sort.MODULE or value.entry or value.length:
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
