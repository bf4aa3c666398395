"""Counts for the parts of a statement that only some of its executions reach.

In `a[1:] if odd else b.copy()`, the statement's own count says nothing about either conversion. So
the capture counts how often each branch ends, and the rows of a branch are credited from that.
"""

from __future__ import annotations

from typing import Protocol, cast

from ..._capture import Slot
from ..._instrument.gate import Gate
from ..._model.source import Site


class Tally(Protocol):
    def add(self, executions: int) -> None: ...


def branch_of(site: Site) -> Slot | None:
    """The probe that ends the innermost branch around a site, if it is in one."""
    tap = cast(Gate, site.gate).tap
    part: Site | None = site if tap.has_branches else None
    while part is not None:
        if part.slot >= 0 and tap.slots[part.slot].is_branch:
            return tap.slots[part.slot]
        part = part.parent
    return None


class Branch:
    """Where the executions of one branch count: in the rows of its latest inspection."""

    def __init__(self, slot: Slot) -> None:
        self._slot = slot
        self._tallies: list[Tally] = []
        self._next_tallies: list[Tally] = []  # from an inspection that is not settled yet
        self._inspected = slot.runs - slot.uninspected_runs
        # Executions from before its first inspection go to that one's rows.
        self._credited = slot.uninspected_runs if self._inspected > 1 else 0

    def count_as(self, tally: Tally) -> None:
        self._next_tallies.append(tally)

    def settle(self) -> None:
        slot = self._slot
        inspected = slot.runs - slot.uninspected_runs
        if inspected > self._inspected or self._next_tallies:
            self._inspected = inspected
            self._tallies, self._next_tallies = self._next_tallies, []
        owed = slot.uninspected_runs - self._credited
        self._credited = slot.uninspected_runs
        for tally in self._tallies if owed else ():
            tally.add(owed)
