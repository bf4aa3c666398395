"""Follows each inspected execution from probe to probe, and counts what that costs."""

from __future__ import annotations

import time
from types import FrameType
from typing import Any

from .._backends.base import NO_ANCHOR
from . import crashes, expressions
from .gate import Gate
from .probe import Execution, Probe
from .state import State

MAX_PENDING = 64


class Inspector:
    def __init__(self, state: State) -> None:
        self.state = state

    def begin(self, gate: Gate, frame: FrameType, in_burst: bool) -> None:
        sampler = self.state.sampler
        execution = Execution(gate, frame, sampler.clock, in_burst)
        gate.rows, execution.thorough = execution.rows, sampler.is_thorough(gate)
        if len(gate.pending) >= MAX_PENDING:  # left behind by exceptions and short circuits
            del gate.pending[next(iter(gate.pending))]
        gate.pending[id(frame)] = execution

    def see(
        self, gate: Gate, frame: FrameType, slot: int, temporary: bool, obj: Any, roots: Any
    ) -> bool:
        """True when the statement has ended."""
        state, execution = self.state, gate.pending.get(id(frame))
        if execution is None:
            return False
        sampler, looker, started = state.sampler, state.looker, time.perf_counter()
        sampler.clock += 1
        state.frame, looker.frame, looker.work = frame, execution.scope, 0
        try:
            probe = Probe(execution, gate.sites[slot], frame, roots, looker)
            state.guarded(expressions.see, state, probe, obj, temporary)
        finally:
            state.frame, looker.anchor = None, NO_ANCHOR
        gate.work += looker.work
        if looker.work and not gate.has_arrays:  # perhaps long after the rest went quiet
            gate.has_arrays = True
            sampler.restart(gate)
        # A first execution also loads back ends, which says nothing about later ones.
        cost = time.perf_counter() - started if gate.executions > 1 else 0.0
        sampler.spent += cost
        sampler.spent_on_bursts += cost * execution.in_burst
        return slot == len(gate.sites) - 1 and gate.pending.pop(id(frame), None) is not None

    def crashed(self, error: BaseException) -> None:
        try:
            crashes.examine(self.state, error)
        finally:
            self.state.frame, self.state.looker.anchor = None, NO_ANCHOR
