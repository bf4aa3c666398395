"""Copies bytes from any address, and cannot crash.

A live owner proves nothing: its mapped file may have shrunk, or its shared memory been closed.
So the kernel does every copy, and a bad address is an error code instead of a signal.
"""

from __future__ import annotations

import ctypes
import errno
import itertools
import os
import sys
from array import array
from collections.abc import Sequence

from .._model.faults import suppressed

MAX_PIECES = 1024  # IOV_MAX
_PIPE_BYTES = 4096  # what any pipe holds without blocking
_WORD = ctypes.c_size_t
# These hold the GIL, so that no other thread runs in the middle of a probe.
_copy = None
if sys.platform == "win32":
    _read_process_memory = ctypes.PyDLL("kernel32").ReadProcessMemory
    _read_process_memory.argtypes = (_WORD,) * 5
    _THIS_PROCESS = -1
elif (_copy := getattr(ctypes.PyDLL(None, use_errno=True), "process_vm_readv", None)) is not None:
    _copy.argtypes = (_WORD,) * 6
    _copy.restype = ctypes.c_ssize_t


def read(starts: Sequence[int], length: int) -> bytes | None:
    """`length` bytes from each of up to MAX_PIECES addresses, joined. None if any is gone."""
    global _copy
    total = len(starts) * length
    if sys.platform == "win32":
        copied = array("B", bytes(total))
        for number, start in enumerate(starts if total else ()):
            target = copied.buffer_info()[0] + number * length
            if not _read_process_memory(_THIS_PROCESS, start, target, length, 0):
                return None
        return copied.tobytes()
    if _copy is None or not total:
        return _through_a_pipe(starts, length)
    copied = array("B", bytes(total))
    vectors = [copied.buffer_info()[0], total]
    for start in starts:
        vectors += start, length
    table = array("L", vectors)
    first = table.buffer_info()[0]
    count = _copy(os.getpid(), first, 1, first + 2 * table.itemsize, len(starts), 0)
    if count < 0 and ctypes.get_errno() in (errno.EPERM, errno.ENOSYS):  # a sandbox forbids it
        _copy = None
        return _through_a_pipe(starts, length)
    return copied.tobytes() if count == total else None


def _through_a_pipe(starts: Sequence[int], length: int) -> bytes | None:
    """As on macOS. The pipe is new each time: one that we kept, the program could close.

    A signal handler can raise after any call that Python code makes. So one call both opens the
    pipe and notes its ends, and one call closes both, and neither end is ever left open.
    """
    ends: list[int] = []
    opening = itertools.chain.from_iterable(itertools.starmap(os.pipe, [()]))
    closing = map(os.close, ends)
    with suppressed(OSError):
        try:
            ends.extend(opening)
            return _pump(ends[0], ends[1], starts, length)
        finally:
            list(closing)
    return None


def _pump(reader: int, writer: int, starts: Sequence[int], length: int) -> bytes | None:
    pieces = []
    for start in starts:
        for offset in range(0, length, _PIPE_BYTES):
            size = min(length - offset, _PIPE_BYTES)
            if os.write(writer, (ctypes.c_char * size).from_address(start + offset)) < size:
                return None
            pieces.append(os.read(reader, size))
    return b"".join(pieces)
