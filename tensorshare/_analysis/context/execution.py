"""One inspected execution of a statement."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._capture import Call, Cell, Run
from ..._instrument.gate import Gate
from ..._model.source import NO_LITERAL, Kind, Site
from ..._trace.allocations import Allocation
from ..._trace.events import Operation, Write
from ..._trace.values import Sort, Value
from .describing import Describer


class Pending:
    """A write that is under way."""

    before: int | None = None  # the digest of its bytes
    checksum: int | None = None  # of every one of them, where the digest is of a sample
    content: int | None = None  # of a small target that is written only here and there
    expected: Any = None  # what the target should hold afterwards, where a source overlaps it

    def __init__(self, write: Write) -> None:
        self.write = write


class Started:
    """An operation that is running now."""

    __slots__ = ("checksums", "operation", "suspected", "time", "writes")

    def __init__(self, operation: Operation, time: int) -> None:
        self.operation = operation
        self.time = time  # in the order of a GPU's work
        self.writes: list[Pending] = []
        self.suspected: list[Value] = []  # arrays that it could change without saying so
        self.checksums: dict[Value, int | None] = {}  # of those that it is permitted to


class Execution:
    """Plain values only: it outlives the statement if that raises."""

    live = False  # it has shown an array, or something that could hold or stem from one
    has_cuts = False
    time = 0  # when it began, in the order of a GPU's work; -1 if that is not known
    # Owners that others have borrowed from. Those keep them alive anyway, so they may be held.
    lenders: tuple[tuple[object, Allocation], ...] = ()
    is_joined = False  # its inspection began in its middle
    is_partial = False  # it was joined after some array had gone by
    earlier: Sequence[Cell] = ()  # the probes before it was joined, until they have values

    def __init__(self, gate: Gate, run: Run, describer: Describer) -> None:
        self.gate = gate
        self.clock = run.clock
        self.call: Call | None = getattr(run, "call", None)
        self._describer = describer
        self.values: dict[Site | None, Value] = {}
        self.started: dict[Site, Started] = {}

    @property
    def has_tensors(self) -> bool:
        return self._describer.tensor_seen_at > self.clock

    def hold_if_lender(self, value: Value, obj: object) -> None:
        """It is about to be called or updated, which could move its memory from under a view."""
        allocation = value.allocation
        if allocation is not None and allocation.block.owner == value.object_id:
            self.lenders += ((obj, allocation),) * allocation.block.is_lent()

    def look_at_lenders(self) -> None:
        lenders, self.lenders = self.lenders, ()
        for obj, allocation in lenders:
            self._describer.look_at_lender(obj, allocation)

    def value(self, site: Site | None) -> Value | None:
        found = self.values.get(site)
        if found is None and site is not None and site.kind is Kind.LITERAL:
            found = self.values[site] = _literal(site)
        return found


def _literal(site: Site) -> Value:
    if site.literal is NO_LITERAL:  # a length, a shape, a test or a lambda
        return Value(site, 0, "int", Sort.NUMBERS)
    is_number = type(site.literal) in (int, float, bool)
    value = Value(site, 0, type(site.literal).__name__, Sort.NUMBERS if is_number else Sort.TEXT)
    value.plain = site.literal
    return value
