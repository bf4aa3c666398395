"""Some bytes, a copy of what they held, and whether they are still there."""

from __future__ import annotations

import ctypes
import sys
import sysconfig
import weakref
from _thread import _count as _threads
from collections.abc import Callable, Iterator
from types import FrameType

from .._backends import contents
from .._backends.base import Backend
from .._backends.containers import Reach, members
from .._model.faults import is_programs, is_too_deep
from .._model.layout import Layout
from .._model.overlap import is_dense
from .._system import cuda
from .._system.reading import read

MAX_SEARCHED = 10_000
# There, an array that has ever had a weak reference can never be resized.
_IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))


class _HeldWhileShared:
    """Acts as a weak reference: it lets go when it finds that nothing else holds the object."""

    def __init__(self, obj: object) -> None:
        self._obj: object = object()
        self._alone = sys.getrefcount(self._obj)
        self._obj = obj

    def __call__(self) -> object:
        if sys.getrefcount(self._obj) <= self._alone:
            self._obj = None
        return self._obj


def why_unwatchable(layout: Layout) -> str | None:
    for part in layout.parts or [layout]:
        if part.opaque or part.address is None:
            return part.opaque or "it shows no address"
        is_readable = part.space == "cuda" and (
            not part.size or cuda.device_at(part.address) is not None
        )
        if part.device != "cpu" and not is_readable:
            return f"it is on {part.device}, and only the memory of a CPU or CUDA can be watched"
    return None


def _downloaded(layout: Layout) -> bytes | None:
    """The elements of an array on a GPU, without the gaps between them."""
    low, high = layout.extent
    content = cuda.read(low, high - low)
    if content is None or is_dense(layout):
        return content
    return contents.gathered(layout, content)


class Target:
    """It keeps the memory alive only where the owner takes no weak reference, as a bytearray."""

    def __init__(self, obj: object, backend: Backend, layout: Layout) -> None:
        self.layout = layout
        keeper, self._backend = backend.keeper(obj)
        self._id = id(keeper)
        self._keeper: Callable[[], object] | None = None  # None while it has been let go
        self._hold(keeper)
        self._place = self._backend.whereabouts(keeper)
        self._content = list(self._chunks())
        # Memory from the library's own allocator stays mapped for as long as its keeper has it.
        self._live: memoryview | None = None
        is_plain = layout.device == "cpu" and not layout.parts and is_dense(layout)
        if is_plain and self._backend.owns_its_memory(keeper):
            low, high = layout.extent
            self._live = memoryview((ctypes.c_char * (high - low)).from_address(low))
            self._content = [b"".join(chunk or b"" for chunk in self._content)]

    def _hold(self, keeper: object) -> None:
        if _IS_FREE_THREADED and self.layout.library == "numpy":
            self._keeper = _HeldWhileShared(keeper)
            return
        try:
            self._keeper = weakref.ref(keeper)
        except TypeError:
            self._keeper = lambda: keeper

    def _chunks(self) -> Iterator[bytes | None]:
        for part in self.layout.parts or [self.layout]:
            if part.size:
                yield from contents.chunks(part) if part.device == "cpu" else [_downloaded(part)]

    def let_go(self) -> None:
        """NumPy refuses to resize an array to which there is even a weak reference."""
        if self.layout.library == "numpy" and self._keeper and self._keeper() is not None:
            self._keeper = None

    def take_up(self, frame: FrameType) -> None:
        """After `let_go`, if the frame's variables still lead to it."""
        if self._keeper is None:
            variables = [*frame.f_locals.values(), *frame.f_globals.values()]
            for _, found in members(variables, limit=MAX_SEARCHED, reach=Reach.ATTRIBUTES):
                if id(found) == self._id:
                    self._hold(found)
                    return
            self._keeper = lambda: None

    def _whereabouts(self, keeper: object) -> object:
        if keeper is None:
            return None
        try:
            return self._backend.whereabouts(keeper)
        except Exception as error:
            if is_programs(error) or is_too_deep(error):
                raise
            return None  # a closed mmap or a released memoryview refuses every question

    def is_there(self) -> bool:
        """False for good once its memory has been freed or has moved."""
        if self._keeper is not None:
            if self._whereabouts(self._keeper()) != self._place:
                self._keeper = lambda: None
                self._content = []
                return False
        return True

    def has_changed(self) -> bool:
        """Since the last time that this was asked."""
        keeper = self._keeper() if self._keeper else None  # held while its bytes are read
        if keeper is None or not self.is_there():
            return False
        if self._live is not None:
            # Another thread could move the memory in mid-read, so then the kernel reads it.
            now = read((self.layout.extent[0],), len(self._live)) if _threads() else self._live
            before = self._content[0]
            if now is None or before is None or before.startswith(now):
                return False
            self._content[0] = bytes(now)
            return True
        changed = False
        for number, chunk in enumerate(self._chunks()):
            before = self._content[number]
            if chunk is not None and chunk != before:
                self._content[number] = chunk
                changed |= before is not None
        return changed
