"""Receives the probes: one at a time, and with no fault of its own reaching the program."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from .._backends.base import NO_ANCHOR
from . import crashes, expressions
from .compiling import Unit
from .gate import LOOKUP_NAME, Gate, Probes
from .probe import Execution, Probe
from .state import State

MAX_PENDING = 64
# A finaliser that runs inside a probe may wait for a thread that is waiting for us.
_PATIENCE = 0.5


class Observer:
    def __init__(self, exhaustive: bool, load: Callable[[str], Unit | None]) -> None:
        """`load` rewrites a file that this process knows only from a pickled function."""
        self.state, self._load = State(exhaustive), load
        self.after_statement: Callable[[], None] | None = None
        self._lock, self._busy = threading.RLock(), False
        os.register_at_fork(after_in_child=self._new_lock)

    def _new_lock(self) -> None:
        self._lock, self._busy = threading.RLock(), False

    def start(self) -> None:
        Probes.begin, Probes.see = self._begin, self._see
        setattr(sys, LOOKUP_NAME, self._gate_for)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For reading or changing the state from outside a probe."""
        with self._lock:
            was, self._busy = self._busy, True
            try:
                yield
            finally:
                self._busy = was

    def crashed(self, error: BaseException) -> None:
        with self.paused():
            self.state.guarded(crashes.examine, self.state, error)
            self.state.looker.anchor, self.state.frame = NO_ANCHOR, None

    def _gate_for(self, key: bytes) -> Any:
        """The gate of this process for a statement in a function that came through a pickle."""
        number, _, filename = key.decode(errors="surrogateescape").partition(":")
        unit = self.state.units.get(filename) or self._load(filename)
        return unit.gates[int(number)] if unit and int(number) < len(unit.gates) else b""

    def _enter(self) -> bool:
        if not self._lock.acquire(timeout=_PATIENCE):
            return False
        if self._busy:
            self._lock.release()
            return False
        self._busy = True
        return True

    def _begin(self, gate: Gate, frame: FrameType) -> None:
        gate.pending.pop(id(frame), None)
        if not self._enter():
            gate.skip(0)
            return
        try:
            sampler = self.state.sampler
            execution = Execution(gate, frame, sampler.clock, sampler.begin(gate))
            gate.rows, execution.thorough = execution.rows, sampler.is_thorough(gate)
            if len(gate.pending) >= MAX_PENDING:  # left behind by exceptions and short circuits
                del gate.pending[next(iter(gate.pending))]
            gate.pending[id(frame)] = execution
        finally:
            self._busy = False
            self._lock.release()

    def _see(
        self, gate: Gate, frame: FrameType, slot: int, temporary: bool, obj: Any, roots: Any
    ) -> None:
        execution = gate.pending.get(id(frame))
        if execution is None or not self._enter():
            return
        state = self.state
        sampler, looker = state.sampler, state.looker
        try:
            started = time.perf_counter()
            sampler.clock += 1
            state.frame, looker.frame, looker.work = frame, execution.scope, 0
            probe = Probe(execution, gate.sites[slot], frame, roots, looker)
            state.guarded(expressions.see, state, probe, obj, temporary)
            if looker.work:
                gate.work += looker.work
                if not gate.has_arrays:  # new array code, perhaps long after the rest went quiet
                    gate.has_arrays = True
                    sampler.restart(gate)
            if slot == len(gate.sites) - 1:
                gate.pending.pop(id(frame), None)
                if self.after_statement is not None and gate.has_arrays:
                    state.guarded(self.after_statement)
            # A first execution also loads back ends, which says nothing about later ones.
            cost = time.perf_counter() - started if gate.executions > 1 else 0.0
            sampler.spent += cost
            sampler.spent_on_bursts += cost * execution.in_burst
        finally:
            state.frame, looker.anchor, self._busy = None, NO_ANCHOR, False
            self._lock.release()
