"""The running totals behind the report: one row for each site and outcome."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from .._model.allocations import Allocation, Notes, Past
from .._model.events import Conversion
from .._model.layout import Layout, Region
from .._model.source import Site
from .._model.values import Value
from .._model.verdicts import Memory

MAX_MAPS, MAX_MAP_ENTRIES = 500, 24
_NUMBERS = re.compile(r"\([-\d, .]*\)")


@dataclass(slots=True)
class Row:
    site: Site
    source_text: str
    source: Layout
    result: Layout
    memory: str
    gradient: str
    reason: str
    count: int = 0
    observed: int = 0
    bytes_copied: int = 0


@dataclass(slots=True)
class Mutation:
    """A call into code that is not observed changed one of its arguments."""

    site: Site
    argument: str
    count: int = 0
    observed: int = 0
    bytes_copied: int = 0


@dataclass(slots=True)
class Writes:
    """Those of one statement to one allocation."""

    parts: dict[Region, Layout] = field(default_factory=dict)
    exact: bool = True
    is_whole: bool = True  # no part was left out for want of room


@dataclass(slots=True)
class Map:
    """The first allocation from some site that was shared, with what lay over it."""

    born: Site
    views: dict[tuple[Site, str], tuple[str, Layout]] = field(default_factory=dict)
    writes: dict[Site, Writes] = field(default_factory=dict)
    left_out: dict[object, int] = field(default_factory=dict)

    def add_view(self, site: Site, key: str, label: str, layout: Layout) -> None:
        known = self.views.get((site, key))
        if known is None and len(self.views) < MAX_MAP_ENTRIES:
            self.views[site, key] = label, layout
        elif (known is None or known[1].region != layout.region) and len(self.left_out) < MAX_MAPS:
            self.left_out[site, layout.region] = 1

    def add_write(self, past: Past) -> None:
        if past.site not in self.writes and len(self.writes) >= MAX_MAP_ENTRIES:
            self.left_out[past.site] = 1
            return
        writes = self.writes.setdefault(past.site, Writes())
        writes.exact &= past.exact
        if len(writes.parts) < MAX_MAP_ENTRIES:
            writes.parts[past.layout.region] = past.layout
        else:
            writes.is_whole &= past.layout.region in writes.parts


class Ledger:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.rows: dict[Any, Row] = {}
        self.by_site: dict[Site, list[Row]] = {}
        self.mutations: dict[Any, Mutation] = {}
        self.maps: dict[Site, Map] = {}
        self.reasons: dict[object, str] = {}
        self._drawn = Notes[Map]()

    def conversion(self, site: Site, value: Value, conversion: Conversion) -> tuple[Row, int]:
        """The row, and the bytes that this execution copied. `value` is the whole input."""
        source, result, memory, gradient, reason = conversion
        assert source.layout is not None and result.layout is not None
        key = (
            site,
            value.site,
            memory,
            gradient,
            _NUMBERS.sub("", reason) if "(" in reason else reason,
        )
        row = self.rows.get(key)
        if row is None:
            layouts = source.layout, result.layout
            row = self.rows[key] = Row(site, value.site.text, *layouts, memory, gradient, reason)
            self.by_site.setdefault(site, []).append(row)
        copied = result.layout.bytes if memory is Memory.COPIED else 0
        if copied and result.key:
            copied = sum(array.layout.bytes for array in value.members if array.layout)
        row.count += 1
        row.observed += 1
        row.bytes_copied += copied
        return row, copied

    def mutation(self, site: Site, argument: Value) -> Mutation:
        key = site, argument.site
        if key not in self.mutations:
            self.mutations[key] = Mutation(site, argument.site.text)
        self.mutations[key].count += 1
        self.mutations[key].observed += 1
        return self.mutations[key]

    def draw(self, site: Site, source: Value, whole: Value) -> None:
        """`whole` is a view of the source, or holds several, as from `split`."""
        allocation = source.allocation
        if allocation is None or source.layout is None:
            return
        if allocation.born not in self.maps and len(self.maps) < MAX_MAPS:
            picture = self.maps[allocation.born] = Map(allocation.born)
            picture.add_view(source.site, source.key, source.text, source.layout)
            self._drawn.put(allocation, picture)
            for past in allocation.log:
                self.write(allocation, past)
        drawn = self._drawn.get(allocation)
        if drawn is None:
            return
        pieces = [piece for piece in whole.arrays() if piece.allocation is allocation]
        for piece in pieces:
            if piece.layout is not None:
                drawn.add_view(site, piece.key, site.text + piece.key, piece.layout)
        if len(pieces) > 1 and len(pieces) == len(whole.members) < (whole.length or 0):
            drawn.left_out[site, "pieces"] = (whole.length or 0) - len(pieces)

    def write(self, allocation: Allocation, past: Past) -> None:
        picture = self._drawn.get(allocation)
        if picture is not None and not past.presumed:
            picture.add_write(past)
