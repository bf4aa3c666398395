"""One argument from the start of a call to its end, without holding it."""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..._backends import backend_of, sketches
from ..._backends.compare import Item, item_of
from ..._backends.containers import Reach, members
from ..._backends.passive import MISSING
from ..._backends.snapshots import WHOLE_BYTES, Snapshot
from ..._capture import Block, Capture, Entry
from ..._capture.annotations import Followed
from ..._model.layout import Layout
from ..._model.overlap import overlaps


class Depth(NamedTuple):
    """How closely an argument is looked at."""

    visits: int  # objects inside it
    width: int  # items of one container, which are taken from both ends
    whole_bytes: int | None  # of a larger array only a sample is compared, and its log is asked
    has_numbers: bool  # a list of numbers counts as an array, and no container is cut short
    is_by_level: bool = True  # the nearest arrays come first; or else all are in order


AUDITED = Depth(visits=200, width=32, whole_bytes=1 << 18, has_numbers=False)
DECORATED = Depth(visits=5000, width=5000, whole_bytes=WHOLE_BYTES, has_numbers=True)
HANDED_OVER = Depth(visits=400, width=32, whole_bytes=1 << 16, has_numbers=False)
AUDITED_CLOSELY = DECORATED._replace(has_numbers=False)
EXHAUSTIVE = DECORATED._replace(whole_bytes=None)


class Inside(NamedTuple):
    found: dict[str, object]  # by their paths
    is_partial: bool = False

    @property
    def items(self) -> list[Item]:
        return [item_of(path, member) for path, member in self.found.items()]


def look_inside(obj: object, depth: Depth, skipped: Collection[int] = ()) -> Inside:
    """Its arrays. Objects whose ids are `skipped` are left out."""
    if backend_of(obj) is not None:
        return Inside({"": obj})
    if depth.has_numbers:
        whole = item_of("", obj)
        if whole.backend is not None or (whole.layout.dtype and whole.layout.shape):
            return Inside({"": obj})
    stops: list[None] = []
    search = members(
        obj,
        reach=Reach.PRIVATE,
        limit=depth.visits,
        width=depth.width,
        on_limit=functools.partial(stops.append, None),
        is_by_level=depth.is_by_level,
        skipped=skipped,
    )
    found = dict(search)
    if not stops or not depth.has_numbers:
        return Inside(found, bool(stops))
    contained = dict(members(obj))
    return Inside(found | contained, not contained or not found.keys() <= contained.keys())


def block_of(capture: Capture, array: object) -> Block | None:
    """None where nothing would tell that its memory has died."""
    kind = capture.memory.kind_of(array)
    if kind < Followed.FOREIGN:
        return None
    block = capture.memory.block_of(array, kind)
    return None if block.witness is None else block


class Part(NamedTuple):
    """One array of an argument, as it was when the call began."""

    path: str
    layout: Layout
    block: Block | None


class Argument:
    def __init__(
        self, obj: object, depth: Depth, capture: Capture, skipped: Collection[int] = ()
    ) -> None:
        self._depth = depth
        self._capture = capture
        self._skipped = skipped
        self._began = capture.clock
        inside = look_inside(obj, depth, skipped)
        items = inside.items
        self._is_partial = inside.is_partial
        self._snapshot = Snapshot(items, whole_bytes=depth.whole_bytes)
        self.parts = [Part(one.path, one.layout, block_of(capture, one.obj)) for one in items]
        self.changed: dict[str, Part | None] = {}  # by path; None for an array that was added
        self.living: list[Part] = []  # those whose memory is still there when the call has ended
        self.gained: list[Layout] = []  # the arrays that have come into it
        self.is_unsure = False  # it may have changed in a way that could not be seen

    @property
    def is_readable(self) -> bool:
        """It has arrays, and none is a tracer or the like, of which nothing could be told."""
        return bool(self.parts) and not any(part.layout.opaque for part in self.parts)

    def end(self, obj: object = MISSING) -> None:
        """Compare it with what it was. Without the object, only its arrays' bytes can be."""
        unmoved = [part for part in self.parts if self._is_unmoved(part)]
        differing = {part.path for part in unmoved if self._has_other_bytes(part)}
        self.living = unmoved
        if obj is not MISSING:
            differing |= self._differences_in(obj)
        self.changed = {part.path: part for part in self.parts if part.path in differing}
        self.changed |= dict.fromkeys(sorted(differing - self.changed.keys()))
        self.is_unsure = self._is_partial or any(map(self._may_hide_a_change, self.parts))

    def _is_unmoved(self, part: Part) -> bool:
        address = part.layout.address
        return bool(part.block and address and self._capture.memory.lends(part.block, address))

    def _has_other_bytes(self, part: Part) -> bool:
        if self._snapshot.has_other_bytes(part.path):
            return True
        return self._snapshot.is_sampled(part.path) and any(self.writes_to(part))

    def _differences_in(self, obj: object) -> set[str]:
        """In what it holds, and in the shapes and flags of that."""
        inside = look_inside(obj, self._depth, self._skipped)
        items = inside.items
        known = {part.path: part for part in self.parts}
        checked = {part.path for part in self.living}
        same = []
        for item in items:
            if item.path in known and _lies_alike(item.layout, known[item.path].layout):
                same.append(known[item.path])
            else:
                self.gained.append(item.layout)
        self.living += [part for part in same if part.path not in checked]
        compared = {part.path for part in same if part.path in checked}
        paths = {path for path, _ in self._snapshot.changes(items, compared)}
        if self._is_partial or inside.is_partial:  # the two searches may have ended elsewhere
            return {path for path in paths if path in known and path in inside.found}
        return paths

    def _may_hide_a_change(self, part: Part) -> bool:
        if part.layout.device not in ("cpu", None) and self._depth.whole_bytes is not None:
            return True
        if part.block is None:
            return part not in self.living and not self._depth.has_numbers
        return not part.block.is_alive() and part.block.changed_at > self._began

    def writes_to(self, part: Part) -> Iterator[Entry]:
        """Those that observed code was seen to make during the call."""
        for entry in (part.block.log or ()) if part.block else ():
            if entry.clock <= self._began or not entry.may_change:
                continue
            layout = entry.past.layout if entry.past else None
            if layout is None and entry.sketch is not None:
                layout = sketches.as_layout(entry.sketch, part.layout)
            if layout is None or overlaps(layout, part.layout) is not False:
                yield entry


def _lies_alike(one: Layout, other: Layout) -> bool:
    old, new = ([part.region for part in layout.parts or [layout]] for layout in (one, other))
    return old == new
