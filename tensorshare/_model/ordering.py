"""Which work on a GPU is certain to have ended before other work begins.

The host queues work on **streams**. Each runs its own in order, and beside the others. Only a wait
orders two of them: a stream records an **event**, for which another stream or the host then waits,
or the host waits for a whole stream or device.

Times are positions in the sequence of waits. The host and each stream have a **vector clock**: for
every stream, the time up to which that stream's work is known to have ended. Work that is queued
later than the host has learnt something also comes after it.
"""

from __future__ import annotations

import enum
from typing import NamedTuple

Clock = dict[int, int]
MAX_EVENTS = 16384


class WaitKind(enum.IntEnum):
    """Numbered as in `wait_log.c`."""

    RECORD = 0  # a stream records an event
    WAIT = 1  # a stream waits for an event
    EVENT_DONE = 2  # the host knows that an event has passed
    STREAM_DONE = 3  # or that a stream is idle
    DEVICE_DONE = 4  # or that all are


class Wait(NamedTuple):
    time: int
    kind: WaitKind
    event: int = 0
    stream: int = 0


def _merge(clock: Clock, other: Clock) -> None:
    for stream, time in other.items():
        if time > clock.get(stream, -1):
            clock[stream] = time


class Order:
    """Work that was queued at a time comes before the wait that has that time."""

    def __init__(self) -> None:
        self._host: Clock = {}
        self._streams: dict[int, Clock] = {}
        self._events: dict[int, Clock] = {}
        self._all_done_at = -1

    def hear(self, wait: Wait) -> None:
        time, kind, event, stream = wait
        if kind is WaitKind.RECORD and len(self._events) < MAX_EVENTS:
            self._events[event] = self._at_the_end_of(stream, time)
        elif kind is WaitKind.WAIT:
            _merge(self._streams.setdefault(stream, {}), self._events.get(event, {}))
        elif kind is WaitKind.EVENT_DONE:
            _merge(self._host, self._events.get(event, {}))
        elif kind is WaitKind.STREAM_DONE:
            _merge(self._host, self._at_the_end_of(stream, time))
        else:  # to take too much for ended can hide a race, and never invents one
            self._all_done_at = time
            self._events.clear()

    def assume(self, stream: int, time: int, waiter: int | None) -> None:
        """As if a stream, or else the host, had waited for the work that was queued until then."""
        clock = self._host if waiter is None else self._streams.setdefault(waiter, {})
        _merge(clock, {stream: time})

    def _at_the_end_of(self, stream: int, time: int) -> Clock:
        return {**self._streams.get(stream, {}), stream: time}

    def has_ended(self, stream: int, time: int, waiter: int | None = None) -> bool:
        """Whether work queued then ends before a stream's next work, or else the host's."""
        if stream == waiter or time <= max(self._all_done_at, self._host.get(stream, -1)):
            return True
        return waiter in self._streams and time <= self._streams[waiter].get(stream, -1)
