"""A read through one tag of bytes that changed through another since the two forked.

These are the places where the program would compute something else if each fork had copied. A
divergence is a fact, with no opinion on whether it was meant.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from .._model.layout import Layout
from .._model.source import Site
from .allocations import Allocation, Past, Stack
from .references import Call, Reference


class Use(enum.Enum):
    """What the reading operation did with the bytes."""

    PLAIN = enum.auto()
    ASSERTED = enum.auto()
    PAIRED = enum.auto()  # it took them twice, as two different things
    RESTORED = enum.auto()  # it put them back onto themselves
    COLLECTED = enum.auto()  # they came from a container that holds them more than once
    AMONG_COPIES = enum.auto()  # they came from a container whose other items are copies of them
    REFETCHED = enum.auto()  # it ran more often than there are parts for it to change


@dataclass(frozen=True)
class Read:
    site: Site
    origin: Reference
    layout: Layout
    clock: int
    use: Use = Use.PLAIN
    text: str = ""
    stack: Stack = ()
    partner: Reference | None = None  # the other reference, when they were paired or restored
    in_assertion: bool = False
    copied_at: int = 0  # when the copy of it was made that an assertion compares it with
    latest_write: int = 0  # the clock of the last write to its allocation before it
    is_guess: bool = False  # it came, after the write, by a way that was not seen
    calls: tuple[Call, ...] = ()  # those under way, innermost first
    places: tuple[Reference, ...] = ()  # of its bytes under names, in any container


@dataclass(frozen=True, eq=False)
class Divergence:
    allocation: Allocation
    write: Past
    read: Read
    failed: bool = False  # the program failed an assertion on this read

    @cached_property
    def common(self) -> Reference:
        """The last fork that both sides came through."""
        return parting(self.write.origin, self.read.origin)

    @cached_property
    def writer(self) -> tuple[Reference, ...]:
        """The steps from there down to the write."""
        return steps_below(self.common, self.write.origin)

    @cached_property
    def reader(self) -> tuple[Reference, ...]:
        return steps_below(self.common, self.read.origin)


def parting(one: Reference, other: Reference) -> Reference:
    shared = (step for step in other.lineage() if one.stems_from(step))
    return (next(shared, None) or other.root).fork()


def steps_below(top: Reference, bottom: Reference) -> tuple[Reference, ...]:
    return tuple(takewhile(lambda step: step is not top, bottom.lineage()))[::-1]


def forks(steps: tuple[Reference, ...]) -> list[Reference]:
    return [step for step in steps if step.tag is None]
