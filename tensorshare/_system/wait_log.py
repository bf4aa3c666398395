"""Hears every wait that torch makes on a GPU, from whichever library or thread.

torch reports these to the C++ object that `c10::impl::GPUTrace` points to. Its own such object
calls Python, also for each allocation, which makes a small model's step a fifth slower. So it is
pointed at the object in `wait_log.c` instead, which only appends to a ring of entries. Where each
method belongs in that object's table is read from the header that torch ships.
"""

from __future__ import annotations

import ctypes
import importlib.util
import re
from pathlib import Path

from .._model.ordering import Wait, WaitKind

_METHODS = {
    WaitKind.RECORD: "trace_gpu_event_record",
    WaitKind.WAIT: "trace_gpu_event_wait",
    WaitKind.EVENT_DONE: "trace_gpu_event_synchronization",
    WaitKind.STREAM_DONE: "trace_gpu_stream_synchronization",
    WaitKind.DEVICE_DONE: "trace_gpu_device_synchronization",
}
_HEADER = "include/c10/core/impl/PyInterpreter.h"
_LISTENER = "_ZN3c104impl8GPUTrace13gpuTraceStateE"
_IS_ON = "_ZN3c104impl8GPUTrace9haveStateE"
_FIELDS = 4  # of an entry


class CannotListen(Exception):
    """Its message says why."""


def _positions(header: Path) -> bytes:
    """Of each kind's method. Methods come in the order declared, and a destructor takes two."""
    text = re.sub(r"//.*", "", header.read_text(encoding="utf-8"))
    table = text.partition("struct C10_API PyInterpreterVTable")[2].partition("\n};")[0]
    declared = re.findall(r"\bvirtual\s[^(]*?(\w+)\(\s*([\w:]*)", table)
    names = [name if first.endswith("DeviceType") else "" for name, first in declared]
    return bytes(names.index(_METHODS[kind]) + 1 for kind in WaitKind)


class WaitLog:
    """Positions in the log serve as the time, for all that concerns the order of a GPU's work."""

    def __init__(self, torch_folder: Path) -> None:
        built = importlib.util.find_spec(f"{__package__}._wait_log")
        if built is None:
            raise CannotListen("it needs Linux, and a C compiler when tensorshare is installed")
        try:
            self._ring = ctypes.PyDLL(built.origin)
            core = ctypes.CDLL(str(torch_folder / "lib/libc10.so"))
            self._listener = ctypes.c_void_p.in_dll(core, _LISTENER)
            is_on = ctypes.c_bool.in_dll(core, _IS_ON)
            positions = _positions(torch_folder / _HEADER)
        except (OSError, ValueError) as error:
            raise CannotListen(f"this build of torch is not supported ({error})") from None
        self._ring.add.argtypes = (ctypes.c_uint64,) * 3
        self._ring.listener.restype = ctypes.c_void_p
        self._ours = self._ring.listener(positions)
        self._count = ctypes.c_uint64.in_dll(self._ring, "count")
        self._capacity = ctypes.c_uint64.in_dll(self._ring, "capacity").value
        self._entries = (ctypes.c_uint64 * _FIELDS * self._capacity).in_dll(self._ring, "entries")
        if not is_on.value:
            self._listener.value = self._ours
            is_on.value = True

    @property
    def is_listening(self) -> bool:
        """torch has one listener, and its own sanitizer takes that place."""
        return self._listener.value == self._ours

    def now(self) -> int:
        return self._count.value

    def add(self, kind: WaitKind, event: int = 0, stream: int = 0) -> None:
        """For a wait that torch does not report."""
        self._ring.add(kind, event, stream)

    def between(self, start: int, end: int) -> list[Wait] | None:
        """None if some have been overwritten, or another thread is still filling one in."""
        if end - start > self._capacity:
            return None
        waits = []
        for position in range(start, end):
            number, kind, event, stream = self._entries[position % self._capacity]
            if number != position + 1:
                return None
            waits.append(Wait(position, WaitKind(kind), event, stream))
        return waits if self.now() - start <= self._capacity else None
