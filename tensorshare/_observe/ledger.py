"""The running totals behind the report: one row for each site and outcome."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from .._model.allocations import Allocation, Notes, Past
from .._model.events import Conversion
from .._model.layout import Layout
from .._model.source import Site
from .._model.values import Value
from .._model.verdicts import SHARING, Memory

MAX_MAPS, MAX_MAP_ENTRIES = 500, 12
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
class Map:
    """The first allocation from some site that was shared, with what lay over it."""

    born: Site
    layout: Layout
    views: dict[Site, tuple[str, Layout]] = field(default_factory=dict)
    writes: dict[Site, Layout] = field(default_factory=dict)


class Ledger:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.rows: dict[Any, Row] = {}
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
        if memory in SHARING and memory is not Memory.ALIASED:
            self._draw(site, source, result)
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

    def _draw(self, site: Site, source: Value, result: Value) -> None:
        allocation: Allocation | None = source.allocation
        if allocation is None or source.layout is None or result.layout is None:
            return
        if allocation.born not in self.maps and len(self.maps) < MAX_MAPS:
            picture = Map(
                allocation.born, source.layout, {source.site: (source.text, source.layout)}
            )
            self.maps[allocation.born] = picture
            self._drawn.put(allocation, picture)
            picture.writes = {
                past.site: past.layout for past in allocation.log if not past.presumed
            }
        drawn = self._drawn.get(allocation)
        views = drawn.views if drawn else None
        if views is not None and site not in views and len(views) < MAX_MAP_ENTRIES:
            views[site] = site.text + result.key, result.layout

    def write(self, allocation: Allocation, past: Past) -> None:
        picture = self._drawn.get(allocation)
        if picture is not None and len(picture.writes) < MAX_MAP_ENTRIES:
            picture.writes.setdefault(past.site, past.layout)
