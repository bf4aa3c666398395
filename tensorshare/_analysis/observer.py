"""Receives the capture's calls one at a time, and lets no fault of the tool reach the program."""

from __future__ import annotations

import sys
import time
from _thread import RLock, get_ident
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING, TypeVar

from .._backends import passive, sketches, sorts
from .._backends.base import weak_entry
from .._capture import Block, Capture, Cell, Run, Slot
from .._capture.annotations import Followed
from .._capture.slots import Slots
from .._instrument.gate import Gate, Probes
from .._instrument.importing import after_import
from .._model.faults import Faults, without_own_frames
from .._system.processes import after_fork
from .context.sampling import Sampler

if TYPE_CHECKING:
    from .devices.streams import Streams
    from .statements.inspector import Inspector

T = TypeVar("T")
# A finaliser that runs inside a probe may wait for a thread that is waiting for us.
_PATIENCE = 5000  # naps of 0.1 ms
_ARRAY_MODULES = frozenset(("numpy", "torch", "pyarrow", "PIL", "array", "mmap", "ctypes"))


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
        self.streams: Streams | None = None  # once the program has started CUDA
        self.after_statement: Callable[[], None] | None = None
        self._hire = hire
        self._classes: dict[int, object] = {}  # each takes its kind along when it dies
        self._busy = 0
        self._taking = RLock()
        after_fork(self._forked)

    def _forked(self) -> None:
        self._busy = 0
        self._taking = RLock()

    def start(self) -> None:
        Probes.tap_for = Slots(self.capture).tap_for
        Probes.entrances = (self.begin, self.see, self.failed, self.peek, self.kind_of)
        Probes.entrances += (self.sketch, self.checksum, self.size_of, self.owner_of)
        Probes.entrances += (self.is_shared, self.has_tables_of)
        Probes.entrances += (self.side_of, self.copied, self.may_race, self.zeroed)
        Probes.entrances += (self.statement_begins, self.statement_ends)
        after_import("numpy", self.capture.memory.know_numpy)
        after_import("torch", self.capture.memory.know_torch)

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
    checksum = staticmethod(sketches.checksum)
    size_of = staticmethod(sketches.size_of)
    is_shared = staticmethod(sketches.is_used_by_another_tensor)
    owner_of = staticmethod(sorts.owner_of)
    has_tables_of = staticmethod(passive.has_tables_of)
    peek = staticmethod(passive.about_to_fetch)

    def kind_of(self, obj: object) -> int:
        """For an instance of a class that it has not met."""
        memory, cls = self.capture.memory, type(obj)
        kind = self.faults.guarded(sorts.followed_as, obj) or Followed.PLAIN
        bases = {Followed.NDARRAY: memory.ndarray, Followed.TENSOR: memory.tensor}
        if bases.get(kind, object) is None:  # its library is observed, and still being imported
            return int(Followed.PLAIN)
        memory.kinds[id(cls)] = int(kind)
        self._classes[id(cls)] = weak_entry(cls, memory.kinds)
        return int(kind)

    def side_of(self, cell: Cell, tensor: object) -> object:
        return self.streams and self.exclusively(self.streams.side, cell, tensor)

    def copied(self, call: Slot, source: object, target: object) -> None:
        if self.streams is not None:
            self.exclusively(self.streams.copied, call, source, target)

    def may_race(self, block: Block, writes: bool) -> bool:
        return bool(self.streams and self.exclusively(self.streams.may_race, block, writes))

    def zeroed(self, tensors: Iterable[object]) -> None:
        keeper = self.inspector.state.keeper if self.inspector else None
        if keeper is not None:
            self.exclusively(keeper.zeroed, tensors)

    def statement_begins(self, gate: Gate, frame: FrameType) -> None:
        meter = self.inspector.state.meter if self.inspector else None
        if meter is not None:
            self.exclusively(meter.statement, gate, frame, False)

    def statement_ends(self) -> None:
        meter = self.inspector.state.meter if self.inspector else None
        if meter is not None:
            self.exclusively(meter.statement_ends)

    def failed(self, error: Exception) -> None:
        self._caught(error)

    def begin(self, gate: Gate, frame: FrameType, run: Run, present: Cell | None) -> bool:
        """An execution is to be inspected, from its start or the `present` probe, if it can be."""
        thread = get_ident()
        if self._busy == thread:
            self._skip(gate, frame)
            return False
        try:
            if not self._take_turn(thread):
                self._skip(gate, frame)
                return False
            if (
                self.inspector is None
                and present is None
                and sys.modules.keys().isdisjoint(_ARRAY_MODULES)
            ):
                self.sampler.begin(gate)
                return False
            self.prepare().begin(gate, frame, run, present)
            return True
        except BaseException as error:
            self._caught(error)
            return False
        finally:
            if self._busy == thread:
                self._busy = 0

    def see(self, gate: Gate, frame: FrameType, cell: Cell, obj: object) -> None:
        """One probe of such an execution."""
        execution = gate.pending.get(id(frame))
        if execution is None or self.inspector is None:
            return
        thread = get_ident()
        if self._busy == thread:
            self._skip(gate, frame)
            return
        try:
            if not self._take_turn(thread):
                self._skip(gate, frame)
            elif self.inspector.see(execution, frame, cell, obj) and self.after_statement:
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
