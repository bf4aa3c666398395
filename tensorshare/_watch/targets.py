"""Some bytes, a copy of what they held, and whether they are still there."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from types import FrameType

from .._backends import contents
from .._backends.base import Backend
from .._backends.containers import members
from .._model.layout import Layout

MAX_SEARCHED = 10_000


def why_unwatchable(layout: Layout) -> str | None:
    for part in layout.parts or [layout]:
        if part.opaque or part.address is None:
            return part.opaque or "it shows no address"
        if part.device != "cpu":
            return f"it is on {part.device}, and only the CPU's memory can be watched"
    return None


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

    def _hold(self, keeper: object) -> None:
        try:
            self._keeper = weakref.ref(keeper)
        except TypeError:
            self._keeper = lambda: keeper

    def _chunks(self) -> Iterator[bytes | None]:
        for part in self.layout.parts or [self.layout]:
            yield from contents.chunks(part) if part.size else ()

    def let_go(self) -> None:
        """NumPy refuses to resize an array to which there is even a weak reference."""
        if self.layout.library == "numpy" and self._keeper and self._keeper() is not None:
            self._keeper = None

    def take_up(self, frame: FrameType) -> None:
        """After `let_go`, if the frame's variables still lead to it."""
        if self._keeper is None:
            variables = [*frame.f_locals.values(), *frame.f_globals.values()]
            for _, found in members(variables, limit=MAX_SEARCHED, objects=True):
                if id(found) == self._id:
                    self._hold(found)
                    return
            self._keeper = lambda: None

    def is_there(self) -> bool:
        """False for good once its memory has been freed or has moved."""
        if self._keeper is not None:
            keeper = self._keeper()
            if keeper is None or self._backend.whereabouts(keeper) != self._place:
                self._keeper = lambda: None
                self._content = []
                return False
        return True

    def has_changed(self) -> bool:
        """Since the last time that this was asked."""
        if self._keeper is None or not self.is_there():
            return False
        changed = False
        for number, chunk in enumerate(self._chunks()):
            if chunk != self._content[number]:
                self._content[number] = chunk
                changed |= chunk is not None
        return changed
