"""One inspected execution of a statement."""

from __future__ import annotations

from typing import Any

from ..._instrument.gate import Gate
from ..._model.source import NO_LITERAL, Kind, Site
from ..._trace.events import Operation, Write
from ..._trace.values import Sort, Value
from ..shadow.tags import Variables
from .describing import Describer


class Pending:
    """A write that is under way."""

    before: int | None = None  # the digest of its bytes
    expected: Any = None  # what the target should hold afterwards, where a source overlaps it

    def __init__(self, write: Write) -> None:
        self.write = write


class Started:
    """An operation that is running now."""

    __slots__ = ("operation", "passed", "suspected", "writes")

    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        self.writes: list[Pending] = []
        self.suspected: list[Value] = []  # arrays that it could change without saying so
        self.passed: dict[int, list[Value] | None] = {}


class Execution:
    """Plain values only: it outlives the statement if that raises."""

    live = False  # it has shown an array, or something that could hold or stem from one
    has_cuts = False
    # Objects that others have views of. Those keep them alive anyway, so they may be held.
    lenders: tuple[object, ...] = ()
    variables: Variables | None = None  # those of its own frame

    def __init__(self, gate: Gate, clock: int, describer: Describer) -> None:
        self.gate = gate
        self.clock = clock
        self._describer = describer
        self.values: dict[Site | None, Value] = {}
        self.started: dict[Site, Started] = {}

    @property
    def has_tensors(self) -> bool:
        return self._describer.tensor_seen_at > self.clock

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
