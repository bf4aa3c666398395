"""Receives the capture's calls one at a time, and lets no fault of the tool reach the program."""

from __future__ import annotations

import sys
import time
from _thread import RLock, get_ident
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING, TypeVar

from .._backends import passive, sketches
from .._capture import Capture, Slot, Step, Stroke
from .._capture.slots import Slots
from .._instrument.gate import Gate, Probes
from .._instrument.importing import after_import
from .._model.faults import Faults, without_own_frames
from .._system.processes import after_fork
from .context.sampling import Sampler

if TYPE_CHECKING:
    from .statements.inspector import Inspector

T = TypeVar("T")
# A finaliser that runs inside a probe may wait for a thread that is waiting for us.
_PATIENCE = 5000  # naps of 0.1 ms
_ARRAY_MODULES = frozenset(("numpy", "torch", "pyarrow", "PIL", "array", "mmap", "ctypes"))
_BUFFERS = frozenset(map(id, (bytes, bytearray, memoryview)))


class Observer:
    """`_busy` names the thread that is inside.

    It is a plain attribute, and a lock guards only the moment of taking it. So it can be given up
    with no call, and a signal handler that raises can never leave it taken.
    """

    def __init__(self, exhaustive: bool, hire: Callable[[], Inspector]) -> None:
        """`hire` loads the bulk of the tool, which a program without arrays never pays for."""
        self.capture = Capture(self)
        self.sampler = Sampler(self.capture, exhaustive)
        self.faults = Faults()
        self.inspector: Inspector | None = None
        self.after_statement: Callable[[], None] | None = None
        self._hire = hire
        self._busy = 0
        self._taking = RLock()
        after_fork(self._forked)

    def _forked(self) -> None:
        self._busy = 0
        self._taking = RLock()

    def start(self) -> None:
        Probes.tap_for = Slots(self.capture).tap_for
        Probes.entrances = (self.begin, self.see, self.diverged, self.failed, self.peek)
        Probes.entrances += (self.sketch, self.has_own_memory, self.size_of, self.selects_anything)
        after_import("numpy", self.capture.know_numpy)
        after_import("torch", self.capture.know_torch)

    @property
    def is_inside(self) -> bool:
        """Whether this thread is in the middle of an inspection, as a signal handler may find."""
        return self._busy == get_ident()

    def _take_turn(self, thread: int) -> bool:
        """False if another thread stays inside."""
        for _ in range(_PATIENCE):
            with self._taking:
                if not self._busy:
                    self._busy = thread
                    return True
            time.sleep(0.0001)
        return False

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For reading or changing the state from outside a probe."""
        thread = get_ident()
        if self._busy == thread:
            yield
            return
        try:
            self._take_turn(thread)
            yield
        finally:
            if self._busy == thread:
                self._busy = 0

    def exclusively(self, action: Callable[..., T], *arguments: object) -> T | None:
        """For a hook that a library calls. It does nothing if that call came from the tool."""
        thread = get_ident()
        if self._busy == thread:
            return None
        try:
            return self.faults.guarded(action, *arguments) if self._take_turn(thread) else None
        except RecursionError:
            return None
        finally:
            if self._busy == thread:
                self._busy = 0

    def crashed(self, error: BaseException) -> None:
        with self.paused():
            if self.inspector is not None:
                self.faults.guarded(self.inspector.crashed, error)

    def prepare(self) -> Inspector:
        self.inspector = self.inspector or self._hire()
        return self.inspector

    def _skip(self, gate: Gate, frame: FrameType) -> None:
        gate.pending.pop(id(frame), None)
        gate.tap.uninspected_at = self.capture.clock

    # What the capture calls:

    sketch = staticmethod(sketches.of_tensor)
    has_own_memory = staticmethod(sketches.has_own_memory)
    size_of = staticmethod(sketches.size_of)
    selects_anything = staticmethod(sketches.selects_anything)
    peek = staticmethod(passive.about_to_fetch)

    def diverged(
        self, frame: FrameType, slot: Slot, array: object, step: Step, strokes: list[Stroke]
    ) -> None:
        """A read in an execution that is not inspected has met writes from other branches."""
        if self.inspector is not None:
            self.exclusively(self.inspector.diverged, frame, slot, array, step, strokes)

    def failed(self, error: Exception) -> None:
        self._caught(error)

    def begin(self, gate: Gate, frame: FrameType) -> None:
        """An execution is to be inspected."""
        thread = get_ident()
        if self._busy == thread:
            self._skip(gate, frame)
            return
        try:
            if not self._take_turn(thread):
                self._skip(gate, frame)
                return
            self.sampler.begin(gate)
            if self.inspector is not None:
                self.inspector.begin(gate, frame)
            elif not sys.modules.keys().isdisjoint(_ARRAY_MODULES):
                self.prepare().begin(gate, frame)
        except BaseException as error:
            self._caught(error)
        finally:
            if self._busy == thread:
                self._busy = 0

    def see(
        self,
        gate: Gate,
        frame: FrameType,
        slot: int,
        temporary: bool,
        obj: object,
        key: object,
        step: Step | None,
    ) -> None:
        """One probe of such an execution."""
        execution = gate.pending.get(id(frame))
        if execution is None and (self.inspector is not None or id(type(obj)) not in _BUFFERS):
            return
        thread = get_ident()
        if self._busy == thread:
            self._skip(gate, frame)
            return
        try:
            if not self._take_turn(thread):
                self._skip(gate, frame)
                return
            inspector = self.inspector or self.prepare()
            execution = execution or inspector.begin(gate, frame)
            if inspector.see(execution, frame, gate.sites[slot], obj, temporary, key, step):
                if self.after_statement is not None:
                    self.after_statement()
        except BaseException as error:
            gate.pending.pop(id(frame), None)
            self._caught(error)
        finally:
            if self._busy == thread:
                self._busy = 0

    def _caught(self, error: BaseException) -> None:
        try:
            if not isinstance(error, Exception):
                raise error
            self.faults.record(error)
        except BaseException as passed:
            passed.__traceback__ = without_own_frames(passed.__traceback__)
            raise
