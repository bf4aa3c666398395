"""Finds the accesses to a GPU's memory, or to pinned memory, that nothing orders.

An access that a stream has queued is **in flight** until the host has waited for it. Each new
access is checked against those in flight on the other streams. They are compared by address, so a
tensor that has died still counts, once the allocator has handed its memory out again.

An access that is never heard of can only hide a race. A wait that is never heard of would invent
one, so whenever one may have been lost, the whole device is taken to have been waited for.
"""

from __future__ import annotations

from collections.abc import Iterable

from ..._model.ordering import Order, Wait
from ..._model.overlap import encloses, overlaps
from ..._trace.devices import Access, Race

MAX_IN_FLIGHT = 512  # for one stream, on each side
MAX_GUARDED = 65536
INEXACT = "it is not known which of these elements were touched"
# The stream, and whether the memory is the host's.
Queue = tuple[int, bool]


def _surely_meet(one: Access, other: Access) -> bool:
    if one.is_exact and other.is_exact:
        return True
    exact, inexact = (one, other) if one.is_exact else (other, one)
    return exact.is_exact and encloses(exact.layout, inexact.layout)


class Races:
    """It holds only plain values, so a saved trace can drive it."""

    def __init__(self) -> None:
        self._guarded: set[int] = set()
        self._order = Order()
        self._in_flight: dict[Queue, dict[object, tuple[Access, int, int]]] = {}

    def hear(self, waits: Iterable[Wait]) -> None:
        for wait in waits:
            self._order.hear(wait)

    def guard(self, memory: int) -> None:
        """After `record_stream`, the allocator itself waits before it hands this memory out."""
        if len(self._guarded) >= MAX_GUARDED:
            self._in_flight.clear()
            self._guarded = set(sorted(self._guarded)[MAX_GUARDED // 2 :])
        self._guarded.add(memory)

    def has_ended(self, access: Access, waiter: int | None) -> bool:
        return access.stream is None or self._order.has_ended(access.stream, access.time, waiter)

    def race_with(self, second: Access) -> Race | None:
        """One that is certain, if there is any."""
        races = []
        for first in self._unordered(second):
            if first.memory != second.memory and not self._is_reused_early(first, second):
                continue
            if overlaps(first.layout, second.layout):
                races.append(Race(first, second, "" if _surely_meet(first, second) else INEXACT))
        return min(races, key=lambda race: bool(race.doubt), default=None)

    def _unordered(self, second: Access) -> Iterable[Access]:
        """Those that it conflicts with if they have bytes in common, latest first."""
        is_on_host = second.layout.device == "cpu"
        low, high = second.layout.extent
        for (stream, side), queue in self._in_flight.items():
            if side != is_on_host or stream == second.stream:
                continue
            for first, start, end in reversed(queue.values()):
                if start < high and low < end and (first.writes or second.writes):
                    if not self.has_ended(first, second.stream):
                        yield first

    def _is_reused_early(self, first: Access, second: Access) -> bool:
        """The allocator of pinned memory always waits."""
        is_on_a_device = first.layout.device != "cpu"
        return is_on_a_device and second.writes and first.memory not in self._guarded

    def add(self, access: Access, race: Race | None) -> None:
        """After a race it goes on as if the wait had been there, so as to tell of that once."""
        if race is not None and race.first.stream is not None and not race.doubt:
            self._order.assume(race.first.stream, race.first.time, access.stream)
        if access.stream is None:
            return  # the host's own accesses end at once
        queue = self._in_flight.setdefault((access.stream, access.layout.device == "cpu"), {})
        key = access.site, access.memory, access.layout.region, access.writes
        queue.pop(key, None)
        queue[key] = access, *access.layout.extent
        while queue:
            oldest = next(iter(queue))
            if len(queue) <= MAX_IN_FLIGHT and not self.has_ended(queue[oldest][0], None):
                break
            del queue[oldest]
