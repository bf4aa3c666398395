"""Receives the probes: one at a time, and with no fault of its own reaching the program."""

from __future__ import annotations

import os
import sys
import time
from _thread import get_ident
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING, TypeVar

from .._instrument.gate import Gate, Probes
from .._model.faults import Faults, without_own_frames
from .sampling import Sampler

if TYPE_CHECKING:
    from .inspector import Inspector

T = TypeVar("T")
# A finaliser that runs inside a probe may wait for a thread that is waiting for us.
_PATIENCE = 5000  # naps of 0.1 ms
_ARRAY_MODULES = frozenset(("numpy", "torch", "pyarrow", "PIL", "array", "mmap", "ctypes"))
_BUFFERS = frozenset(map(id, (bytes, bytearray, memoryview)))


class Observer:
    """`_busy` names the thread that is inside. It is a plain attribute and not a lock, because
    Python neither switches threads nor runs a signal handler between testing and setting one."""

    def __init__(self, exhaustive: bool, hire: Callable[[], Inspector]) -> None:
        """`hire` loads the bulk of the tool, which a program without arrays never pays for."""
        self.sampler = Sampler(exhaustive)
        self.faults = Faults()
        self.inspector: Inspector | None = None
        self.after_statement: Callable[[], None] | None = None
        self._hire = hire
        self._busy = 0
        os.register_at_fork(after_in_child=lambda: setattr(self, "_busy", 0))

    def start(self) -> None:
        Probes.begin = self._begin
        Probes.see = self._see

    @property
    def is_inside(self) -> bool:
        """Whether this thread is in the middle of an inspection, as a signal handler may find."""
        return self._busy == get_ident()

    def _waited(self, thread: int) -> bool:
        """False if this thread is inside already, or the other one stays there."""
        for _ in range(_PATIENCE):
            if self._busy in (0, thread):
                break
            time.sleep(0.0001)
        return not self._busy

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For reading or changing the state from outside a probe."""
        thread = get_ident()
        self._waited(thread)
        was = self._busy
        self._busy = thread
        try:
            yield
        finally:
            self._busy = was if was == thread else 0

    def exclusively(self, action: Callable[..., T], *arguments: object) -> T | None:
        """For a hook that a library calls. It does nothing if that call came from the tool."""
        thread = get_ident()
        if (self._busy and not self._waited(thread)) or self._busy:
            return None
        self._busy = thread
        try:
            return self.faults.guarded(action, *arguments)
        except RecursionError:
            return None
        finally:
            self._busy = 0

    def crashed(self, error: BaseException) -> None:
        with self.paused():
            if self.inspector is not None:
                self.faults.guarded(self.inspector.crashed, error)

    def prepare(self) -> Inspector:
        self.inspector = self.inspector or self._hire()
        return self.inspector

    def _begin(self, gate: Gate, frame: FrameType) -> None:
        thread = get_ident()
        if (self._busy and not self._waited(thread)) or self._busy:
            if gate.sites:
                gate.pending.pop(id(frame), None)
                gate.blind_until = self.sampler.clock
            return
        self._busy = thread
        try:
            self.sampler.begin(gate)
            if self.inspector is not None:
                self.inspector.begin(gate, frame)
            elif not sys.modules.keys().isdisjoint(_ARRAY_MODULES):
                self.prepare().begin(gate, frame)
        except BaseException as error:
            self._caught(error)
        finally:
            self._busy = 0

    def _see(
        self, gate: Gate, frame: FrameType, slot: int, temporary: bool, obj: object, key: object
    ) -> None:
        execution = gate.pending.get(id(frame))
        if execution is None and (self.inspector is not None or id(type(obj)) not in _BUFFERS):
            return
        thread = get_ident()
        if (self._busy and not self._waited(thread)) or self._busy:
            gate.pending.pop(id(frame), None)
            return
        self._busy = thread
        try:
            inspector = self.inspector or self.prepare()
            execution = execution or inspector.begin(gate, frame)
            if inspector.see(execution, frame, gate.sites[slot], obj, temporary, key):
                if self.after_statement is not None:
                    self.after_statement()
        except BaseException as error:
            gate.pending.pop(id(frame), None)
            self._caught(error)
        finally:
            self._busy = 0

    def _caught(self, error: BaseException) -> None:
        try:
            if not isinstance(error, Exception):
                raise error
            self.faults.record(error)
        except BaseException as passed:
            passed.__traceback__ = without_own_frames(passed.__traceback__)
            raise
