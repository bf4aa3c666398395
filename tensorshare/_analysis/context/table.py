"""The running totals behind the report: one row for each site and outcome."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from ..._capture import Slot
from ..._model.layout import Layout
from ..._model.source import Site
from ..._model.verdicts import SHARING, Gradient, Memory
from ..._trace.events import Conversion
from ..._trace.values import Value
from .maps import Maps

MAX_CALLERS = 8
NOT_INSPECTED = "only the addresses were compared; --exhaustive gives the reason"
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
    depends_on_device: bool = False
    count: int = 0
    observed: int = 0
    bytes_copied: int = 0
    largest: int = 0  # of its copies
    varies: bool = False  # they differ in size
    may_lack_some: bool = False  # it is in a branch, of a statement that has run with no probes
    callers: Counter[tuple[str, int]] | None = None  # for a library's: the user's lines behind it

    def note_caller(self, caller: tuple[str, int] | None) -> None:
        self.callers = self.callers or Counter()
        if caller is not None and (caller in self.callers or len(self.callers) < MAX_CALLERS):
            self.callers[caller] += 1

    @property
    def is_estimate(self) -> bool:
        return self.observed < self.count or self.may_lack_some


@dataclass(slots=True)
class Mutation:
    """A call into code that is not observed changed one of its arguments."""

    site: Site
    argument: str
    count: int = 0
    observed: int = 0

    def add(self, executions: int) -> None:
        self.count += executions


@dataclass(slots=True)
class Library:
    """An installed package that is not observed, and was handed arrays or models."""

    site: Site  # of the first such call, or of the first that changed them
    has_changed: bool = False
    has_models: bool = False


@dataclass(slots=True)
class Tally:
    """Counts the executions after an inspected one. They go to its row, but for those in which the
    capture saw the other outcome. Each is taken to copy as much, unless the capture measured it."""

    table: Table
    row: Row
    copied: int  # bytes, by that execution
    slot: Slot | None
    measured: Slot | None

    def add(self, executions: int) -> None:
        slot = self.slot
        if slot is not None and slot.exceptions:
            other = self.table.opposite_of(self.row)
            other.count += slot.exceptions
            other.bytes_copied += slot.exceptional_bytes
            executions -= slot.exceptions
            slot.exceptions = slot.exceptional_bytes = 0
        self.row.count += executions
        measured = self.measured
        if measured is not None:
            executions -= measured.measured
            self.row.bytes_copied += measured.measured_bytes
            self.row.largest = max(self.row.largest, measured.largest)
            measured.measured = measured.measured_bytes = 0
        self.row.bytes_copied += executions * self.copied


class Table:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.rows: dict[Any, Row] = {}
        self.by_site: dict[Site, list[Row]] = {}
        self.mutations: dict[Any, Mutation] = {}
        self.libraries: dict[str, Library] = {}  # by package
        self.maps = Maps()
        self.reasons: dict[object, str] = {}

    def conversion(self, site: Site, value: Value, conversion: Conversion, copied: int) -> Row:
        """`value` is the whole input, and `copied` the bytes that this execution copied."""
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
            self._take_over(row)
        row.count += 1
        row.observed += 1
        row.bytes_copied += copied
        row.varies |= copied > 0 and row.largest not in (0, copied)
        row.largest = max(row.largest, copied)
        return row

    def opposite_of(self, row: Row) -> Row:
        """The row of its site that copies where it shares, or the reverse."""
        copies = row.memory == Memory.COPIED
        rows = self.by_site.setdefault(row.site, [])
        wanted = SHARING if copies else (Memory.COPIED,)
        found = next((other for other in reversed(rows) if other.memory in wanted), None)
        if found is None:
            source, result = (Layout(one.type, one.library) for one in (row.source, row.result))
            memory = Memory.SHARED if copies else Memory.COPIED
            verdicts = memory, Gradient.UNKNOWN, NOT_INSPECTED
            found = self.rows[row.site] = Row(row.site, row.source_text, source, result, *verdicts)
            rows.append(found)
        return found

    def _take_over(self, row: Row) -> None:
        """An inspection has now met the outcome that only the capture had seen."""
        bare = self.rows.get(row.site)
        if bare is not None and (bare.memory == Memory.COPIED) == (row.memory == Memory.COPIED):
            row.count = bare.count
            row.bytes_copied = bare.bytes_copied
            del self.rows[row.site]
            self.by_site[row.site].remove(bare)

    def mutation(self, site: Site, argument: Value) -> Mutation:
        key = site, argument.site
        if key not in self.mutations:
            self.mutations[key] = Mutation(site, argument.site.text)
        self.mutations[key].count += 1
        self.mutations[key].observed += 1
        return self.mutations[key]
