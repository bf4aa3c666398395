"""Memory maps: for an allocation, the views that lay over it and the writes that went into it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..._model.layout import Layout, Region
from ..._model.overlap import fields_of
from ..._model.source import Site
from ..._trace.allocations import Allocation, Notes, Past
from ..._trace.divergences import Divergence
from ..._trace.events import Write
from ..._trace.references import Link, Reference
from ..._trace.values import Value

MAX_MAPS, MAX_MAP_ENTRIES = 500, 24
Key = tuple[Site, Site]  # where an allocation was made, and where it was first shared


@dataclass(slots=True)
class Band:
    """The parts of one allocation that one expression has viewed, or one statement written."""

    label: str
    parts: dict[Region, Layout] = field(default_factory=dict)
    # For a part that was written here and there: its bytes before, XOR those after.
    differences: dict[Region, int] = field(default_factory=dict)
    exact: bool = True
    is_whole: bool = True  # no part was left out for want of room

    def add(self, layout: Layout, difference: int | None = None) -> None:
        for part in fields_of(layout) if difference is None else [layout]:
            region = part.region
            is_new = region not in self.parts
            if is_new and len(self.parts) >= MAX_MAP_ENTRIES:
                self.is_whole = False
                continue
            self.parts[region] = part
            if difference is None:
                self.differences.pop(region, None)
            elif is_new or region in self.differences:
                self.differences[region] = self.differences.get(region, 0) | difference


@dataclass(slots=True)
class Map:
    born: Site
    start: int = 0  # of the allocation
    size: int = 0
    title: str = ""
    beside: Map | None = None
    is_harmed: bool = False  # a finding is about this very allocation
    drawn_until: int = 0  # the clock of the latest write in it
    views: dict[tuple[Site, str], Band] = field(default_factory=dict)
    writes: dict[Site, Band] = field(default_factory=dict)
    left_out: dict[object, int] = field(default_factory=dict)

    def add_view(self, site: Site, key: str, label: str, layout: Layout) -> None:
        if (site, key) not in self.views and len(self.views) >= MAX_MAP_ENTRIES:
            self.left_out[site, key] = 1
            return
        self.views.setdefault((site, key), Band(label)).add(layout)

    def add_write(self, past: Past, difference: int | None = None) -> None:
        self.drawn_until = max(self.drawn_until, past.clock)
        if past.site not in self.writes and len(self.writes) >= MAX_MAP_ENTRIES:
            self.left_out[past.site] = 1
            return
        band = self.writes.setdefault(past.site, Band(""))
        band.exact &= past.exact or difference is not None
        band.add(past.layout, difference)

    def catch_up(self, allocation: Allocation, until: int | None = None) -> None:
        """Add the writes that were logged since the latest in it."""
        since = self.drawn_until
        for past in allocation.log:
            if past.clock > since and past.clock != until and not past.is_unseen:
                self.add_write(past)


class Maps:
    """Of the many allocations that one line makes and another shares, as in a loop, one is listed:
    the first, unless a finding is about a later one. So each has a map for as long as it lives."""

    def __init__(self) -> None:
        self.listed: dict[Key, Map] = {}
        self.not_listed: set[Key] = set()  # for want of room
        self._of = Notes[tuple[Key, Map]]()

    def has_map_of(self, allocation: Allocation) -> bool:
        return self._of.get(allocation) is not None

    def _map_of(self, allocation: Allocation, shared_at: Site) -> tuple[Key, Map]:
        found = self._of.get(allocation)
        if found is None:
            found = (allocation.born, shared_at), Map(allocation.born)
            self._of.put(allocation, found)
        return found

    def draw(self, site: Site, source: Value, whole: Value) -> None:
        """`whole` is a view of the source, or holds several, as from `split`."""
        allocation = source.allocation
        if allocation is None or source.layout is None:
            return
        key, picture = self._map_of(allocation, site)
        if not picture.views:
            picture.add_view(source.site, source.key, source.text, source.layout)
            picture.catch_up(allocation)
            if key in self.listed or len(self.listed) < MAX_MAPS:
                self.listed.setdefault(key, picture)
            else:
                self.not_listed.add(key)
        pieces = [piece for piece in whole.arrays() if piece.allocation is allocation]
        for piece in pieces:
            if piece.layout is not None:
                picture.add_view(site, piece.key, site.text + piece.key, piece.layout)
        if len(pieces) > 1 and len(pieces) == len(whole.members) < (whole.length or 0):
            picture.left_out[site, "pieces"] = (whole.length or 0) - len(pieces)

    def write(self, allocation: Allocation, past: Past, difference: int | None) -> None:
        found = self._of.get(allocation)
        if found is not None and not past.is_unseen:
            found[1].catch_up(allocation, past.clock)
            found[1].add_write(past, difference)

    def draw_harm(self, divergence: Divergence) -> None:
        """List its allocation, with the views on the way to the write and to the read."""
        allocation, write, read = divergence.allocation, divergence.write, divergence.read
        steps = (*divergence.writer, *divergence.reader)
        views = [step for step in steps if step.link in (Link.VIEW, Link.CALL)]
        if allocation.is_a_model or not (views or self.has_map_of(allocation)):
            return
        key, picture = self._map_of(allocation, views[0].site if views else read.site)
        if not picture.views:
            picture.add_view(read.site, "", read.text or read.site.text, read.layout)
        for step in views:
            if step.layout is not None and step.layout.allocation:
                if not any(site is step.site for site, _ in picture.views):
                    picture.add_view(step.site, "", step.site.text, step.layout)
        picture.catch_up(allocation)
        if write.site not in picture.writes and not write.is_unseen:
            picture.add_write(write)
        picture.is_harmed = True
        if key not in self.listed or not self.listed[key].is_harmed:
            self.listed[key] = picture

    def draw_lost_write(self, write: Write, copy: Reference) -> None:
        """The copy that took a write, beside the target that it was meant for.

        Each pass of a loop may make a copy of its own. Its write is drawn into the first.
        """
        allocation = write.target.allocation
        if copy.copied is None or copy.layout is None or allocation is None:
            return
        picture = self.listed.get((copy.site, write.site))
        if picture is None or picture.beside is None:
            source = copy.copied.site
            target = Map(source, title="The target, which stayed as it was")
            target.add_view(source, "", source.text, copy.copied.layout)
            title = "The copy that took the write"
            picture = Map(copy.site, allocation.start, allocation.size, title, target, True)
            picture.add_view(copy.site, "", copy.site.text, copy.layout)
            self.listed[copy.site, write.site] = picture
        past = allocation.log[-1]
        if allocation.size != picture.size or not past.layout.address:
            picture.left_out[write.site] = 1
            return
        address = past.layout.address - allocation.start + picture.start
        moved = replace(past.layout, address=address, allocation=picture.start)
        picture.add_write(past._replace(layout=moved), write.difference)
