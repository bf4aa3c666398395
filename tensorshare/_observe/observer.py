"""Receives the probes: one at a time, and with no fault of its own reaching the program."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING, Any

from .compiling import Unit
from .faults import Faults
from .gate import LOOKUP_NAME, Gate, Probes
from .sampling import Sampler

if TYPE_CHECKING:
    from .inspector import Inspector

# A finaliser that runs inside a probe may wait for a thread that is waiting for us.
_PATIENCE = 0.5
_ARRAY_MODULES = frozenset(("numpy", "torch", "pyarrow", "PIL", "array", "mmap", "ctypes"))
_BUFFERS = frozenset(map(id, (bytes, bytearray, memoryview)))


class Observer:
    def __init__(
        self, exhaustive: bool, load: Callable[[str], Unit | None], hire: Callable[[], Inspector]
    ) -> None:
        """`load` rewrites a file that this process knows only from a pickled function. `hire`
        loads the bulk of the tool, which a program without arrays never pays for."""
        self.sampler, self.faults = Sampler(exhaustive), Faults()
        self.units: dict[str, Unit] = {}  # by file name
        self.inspector: Inspector | None = None
        self.after_statement: Callable[[], None] | None = None
        self._load, self._hire = load, hire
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
            if self.inspector is not None:
                self.faults.guarded(self.inspector.crashed, error)

    def _gate_for(self, key: bytes) -> Any:
        """The gate of this process for a statement in a function that came through a pickle."""
        number, _, filename = key.decode(errors="surrogateescape").partition(":")
        unit = self.units.get(filename) or self._load(filename)
        return unit.gates[int(number)] if unit and int(number) < len(unit.gates) else b""

    def _enter(self) -> bool:
        if not self._lock.acquire(timeout=_PATIENCE):
            return False
        if self._busy:
            self._lock.release()
            return False
        self._busy = True
        return True

    def prepare(self) -> None:
        self.inspector = self.inspector or self.faults.guarded(self._hire)

    def _begin(self, gate: Gate, frame: FrameType) -> None:
        gate.pending.pop(id(frame), None)
        if not self._enter():
            gate.skip(0)
            return
        try:
            in_burst = self.sampler.begin(gate)
            if self.inspector is None and not sys.modules.keys().isdisjoint(_ARRAY_MODULES):
                self.prepare()
            if self.inspector is not None:
                self.inspector.begin(gate, frame, in_burst)
        finally:
            self._busy = False
            self._lock.release()

    def _see(
        self, gate: Gate, frame: FrameType, slot: int, temporary: bool, obj: Any, roots: Any
    ) -> None:
        is_first = self.inspector is None and id(type(obj)) in _BUFFERS
        if not (is_first or id(frame) in gate.pending) or not self._enter():
            return
        try:
            if is_first:
                self.prepare()
            if self.inspector is None:
                return
            if is_first:
                self.inspector.begin(gate, frame, in_burst=False)
            ended = self.inspector.see(gate, frame, slot, temporary, obj, roots)
            if ended and gate.has_arrays and self.after_statement is not None:
                self.faults.guarded(self.after_statement)
        finally:
            self._busy = False
            self._lock.release()
