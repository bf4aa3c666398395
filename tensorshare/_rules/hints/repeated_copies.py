"""Copies whose cost grows with the loop around them. Counting shows these, with no timing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..._fixes import edits
from ..._model import vocabulary as words
from ..._model.layout import Layout, format_bytes
from ..._model.source import Kind, Site
from ..._model.verdicts import Memory
from ..._trace.allocations import Allocation, Notes
from ..._trace.events import Observation, Operation, Write
from ..._trace.values import Value

MIN_TIMES, MIN_SEEN, MIN_BYTES = 8, 3, 16_000
MIN_TOTAL = 100_000_000  # bytes, which take some tens of milliseconds to copy
MIN_TIMES_WHOLE = 32  # where all of the copy may be used
MIN_WASTE = 8  # times the size of the final result
_ON_PURPOSE = words.listed("clone copy deepcopy repeat tile")
_JOINS = words.JOINS | {"append"}


class Waste(NamedTuple):
    site: Site
    message: str
    note: str
    fix: edits.Fix
    bytes: int


@dataclass
class Series:
    """The results of one site, for as long as each follows from the one before."""

    source: Value
    result: Layout
    link: object  # what the next must have in common with the last
    seen: int = 1


class RepeatedCopies:
    def __init__(self, run: Observation) -> None:
        self._run = run
        self._again: dict[Site, Series] = {}
        self._growing: dict[Site, Series] = {}
        self._needed: set[Site] = set()  # its source changed, or its result was written
        self._made_at = Notes[Site]()

    def operation(self, operation: Operation) -> None:
        result = operation.result
        if result is None or result.layout is None or result.allocation is None:
            return
        if operation.name in _JOINS:
            self._joined(operation, result.layout, result.allocation)
        elif len(operation.conversions) == 1 and result.layout.bytes >= MIN_BYTES:
            source, _, memory, *_ = operation.conversions[0]
            is_plain = (
                not source.requires_grad and operation.name not in _ON_PURPOSE | words.GATHERS
            )
            if memory is Memory.COPIED and is_plain and operation.site not in self._needed:
                self._copied(operation.site, source, result.layout, result.allocation)

    def _copied(self, site: Site, source: Value, result: Layout, allocation: Allocation) -> None:
        assert source.layout is not None
        place = source.allocation or source.object_id, source.layout.region
        link = place, source.version, self._run.fingerprint(result)
        series = self._again.setdefault(site, Series(source, result, link, 0))
        series.seen += 1
        if series.link != link:
            self._needed.add(site)
        self._made_at.put(allocation, site)

    def _joined(self, operation: Operation, result: Layout, allocation: Allocation) -> None:
        site = operation.site
        parts = (array for value in operation.inputs for array in value.arrays())
        earlier = next((part for part in parts if self._made_at.get(part.allocation) is site), None)
        self._made_at.put(allocation, site)
        if earlier is not None and earlier.allocation and earlier.allocation.size < result.bytes:
            series = self._growing.setdefault(site, Series(earlier, result, None, 0))
            series.seen += 1

    def write(self, write: Write) -> None:
        site = self._made_at.get(write.target.allocation)
        if site is not None:
            self._needed.add(site)

    def wastes(self) -> Iterator[Waste]:
        for site, series in (*self._again.items(), *self._growing.items()):
            times = self._run.sampler.executions(site)
            copies = self._run.copies_at([site])
            if series.seen < MIN_SEEN or times < MIN_TIMES or copies.total < MIN_TOTAL:
                continue
            size = f"{format_bytes(copies.largest)} of {series.result.dtype}"
            if site in self._growing and copies.total >= MIN_WASTE * copies.largest:
                message = f"`{site.text}` copies all that it has gathered, on every step"
                note = f"{copies} in all, over {times:,} steps, for {size}"
                fix = edits.Fix("gather the pieces in a list, and join them once after the loop")
                yield Waste(site, message, note, fix, copies.total)
            elif site in self._again and site not in self._needed:
                if times < MIN_TIMES_WHOLE and not _is_for_one_item(site):
                    continue
                message = f"all of `{series.source.text}` is copied again on every call"
                note = f"{copies} in all: the same {size}, {times:,} times"
                yield Waste(site, message, note, _once(site, series.source.site), copies.total)


def _is_for_one_item(site: Site) -> bool:
    is_indexed = site.parent is not None and site.parent.kind is Kind.SUBSCRIPT
    return is_indexed or site.function.endswith("__getitem__")


def _once(call: Site, source: Site) -> edits.Fix:
    taken = call.parent
    if taken and taken.kind is Kind.SUBSCRIPT and taken.target is call and taken.index:
        if call.target is source and call.name in words.DTYPE_CALLS:
            cast = call.code[len(source.code) :]
            return edits.replace(taken, f"{source.code}[{taken.index.code}]{cast}")
    return edits.Fix(f"convert `{source.text}` once, outside the loop, or index it first")
