"""How often each statement is inspected, and what that left unseen.

Every decision counts executions and work, and none reads a clock, so two runs agree. A **round** is
a run, a test or a notebook cell: the schedule starts again in each.
"""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import NamedTuple, cast

from .._instrument.gate import Gate
from .._model.source import Kind, Site

MAX_GAP = 16384
DORMANT_AFTER = 100_000  # executions without an array, after which even counting stops
BURST = 3  # executions of every statement that are inspected when something new happens
REVISIT = 512  # inspections after which there is a burst in any case
MAX_CLOSER_LOOKS = 3
MAX_WOKEN_NEARBY = 600  # statements, in one round


class Schedule(NamedTuple):
    warm_up: int  # executions inspected in a row, at first and after each new outcome
    warm_up_work: int  # a statement that shows this many arrays ends its warm-up sooner
    growth: float  # afterwards a gap is the executions so far, times this
    early_gap: int  # but it grows quickly up to here
    favoured: int  # executions of a statement that keeps the same bytes again and again
    arrays_only: bool  # bursts wake only the statements that have shown an array
    bursts: int  # statements that bursts may wake, besides one for every other inspection


RUN = Schedule(
    warm_up=12,
    warm_up_work=1500,
    growth=1 / 8,
    early_gap=12,
    favoured=256,
    arrays_only=False,
    bursts=400,
)
TEST = Schedule(
    warm_up=3, warm_up_work=200, growth=4, early_gap=0, favoured=256, arrays_only=True, bursts=60
)


@functools.lru_cache(maxsize=1024)
def _next_chosen(executions: int, levels: int) -> int:
    """One execution is chosen from each block of 2 ** levels, unevenly so as to miss no period.

    A block's choice is that of one of its halves. So statements that run equally often are
    inspected in the same iteration, whatever their gaps, and their story is seen whole.
    """
    block = executions >> levels
    while True:
        chosen = block
        for level in range(levels):
            chosen = 2 * chosen + (hash((levels - level, chosen)) >> 16 & 1)
        if chosen > executions:
            return chosen
        block += 1


def _binder_key(site: Site) -> object:
    if site.kind in (Kind.ATTRIBUTE, Kind.STORE_ATTRIBUTE):
        return site.name
    if site.kind in (Kind.NAME, Kind.BIND):
        return site.source if site.local else None, site.home, site.variable
    return None


class Sampler:
    def __init__(self, exhaustive: bool) -> None:
        self.exhaustive = exhaustive
        self.clock = 1
        self._round = 0
        self._resting: dict[Gate, None] = {}
        self._binders: defaultdict[object, list[Gate]] = defaultdict(list)
        self.start_round(RUN)

    def start_round(self, schedule: Schedule) -> None:
        """What came before has no bearing on what is inspected from here on."""
        for gate in self._resting:
            self._settle(gate)
            gate.hex = False
            gate.tick = int
            gate.gap = 0
        self._resting.clear()
        self._round += 1
        self.has_inspected = False
        self._schedule = schedule
        self._writers: list[Gate] = []
        self._closer_looks: Counter[Site] = Counter()
        self._favoured: set[Gate] = set()
        self._alerts = self._inspections = self._woken = self._woken_nearby = 0

    def _enrol(self, gate: Gate) -> None:
        if gate.round < 0:
            for site in gate.build():
                if site.kind in (Kind.BIND, Kind.STORE_ATTRIBUTE):
                    self._binders[_binder_key(site)].append(gate)
        gate.round = self._round
        self.has_inspected = True
        gate.executions = gate.calm = gate.work = gate.owed = gate.alerts = 0
        gate.has_arrays = gate.writes = False
        gate.rows = []
        gate.pending.clear()

    def begin(self, gate: Gate) -> None:
        """Count an inspected execution, and choose the next."""
        if gate.round != self._round:
            self._enrol(gate)
        elif gate in self._resting:
            del self._resting[gate]
            self._credit(gate, gate.gap)
            gate.tick = int
            gate.gap = 0
        gate.executions += 1
        gate.calm += 1
        schedule = self._schedule
        if gate.owed > 0:
            gate.owed -= 1
        if gate.calm < schedule.warm_up and (gate.work < schedule.warm_up_work or gate.calm < 2):
            return
        if not (self.exhaustive or gate.always or gate.owed):
            self._rest(gate, schedule)

    def _rest(self, gate: Gate, schedule: Schedule) -> None:
        self._inspections += 1
        if self._inspections % REVISIT == 0:
            self.burst()
        self._resting[gate] = None
        if not gate.has_arrays and gate.calm >= DORMANT_AFTER:
            gate.hex = True
            return
        calm = max(gate.calm, gate.work // 50)
        gap = max(int(calm * schedule.growth), min(calm // 2, schedule.early_gap), 1)
        gap = min(gap, MAX_GAP) * (1 if gate.has_arrays else 4)
        chosen = _next_chosen(gate.executions, (gap * 3 // 2).bit_length() - 1)
        gate.skip(chosen - gate.executions - 1)

    @property
    def is_thin(self) -> bool:
        """Gaps grow faster than executions, so two statements are seldom inspected together."""
        return self._schedule.growth > 1

    def is_thorough(self, gate: Gate) -> bool:
        """Whether this execution also looks at every parameter of a module that it calls."""
        alerted = gate.alerts != self._alerts
        gate.alerts = self._alerts
        return alerted or self.exhaustive or gate.executions <= 2

    def _credit(self, gate: Gate, skipped: int) -> None:
        if skipped:
            gate.executions += skipped
            gate.calm += skipped
            gate.blind_until = self.clock
            for row, copied in gate.rows:
                row.count += skipped
                row.bytes_copied += skipped * copied

    def _settle(self, gate: Gate) -> None:
        """Credit what was skipped so far."""
        if gate.hex:
            gate.blind_until = self.clock
            return
        left = min(max(-gate.tick(), 0), gate.gap)
        self._credit(gate, gate.gap - left)
        gate.skip(left)

    def settle(self) -> None:
        for gate in self._resting:
            self._settle(gate)

    def restart(self, gate: Gate) -> None:
        """The statement did something new: warm up again, and see what goes with it."""
        if gate in self._resting:
            self._wake(gate, BURST)
        gate.calm = gate.work = 0
        self.burst()

    def burst(self, *, urgent: bool = False) -> None:
        """Inspect the next executions of every statement, so that one story is seen whole."""
        allowance = self._schedule.bursts * (3 if urgent else 1) + self._inspections // 2
        if self._woken > allowance:
            return
        gates = [g for g in self._resting if g.has_arrays or not self._schedule.arrays_only]
        if self._woken + len(gates) <= allowance:
            self._woken += len(gates)
            self._alerts += urgent
            for gate in gates:
                self._wake(gate, BURST)

    def _wake(self, gate: Gate, executions: int) -> None:
        if gate in self._resting:
            self._settle(gate)
            del self._resting[gate]
        gate.hex = False
        gate.tick = int
        gate.gap = 0
        gate.owed = max(gate.owed, executions)

    def saw_write(self, gate: Gate) -> None:
        if not gate.writes:
            gate.writes = True
            self._writers.append(gate)

    def gate_watched(self, gate: Gate, since: int) -> bool:
        if gate in self._resting:
            self._settle(gate)
        return gate.round != self._round or gate.blind_until <= since

    def watched(self, site: Site, since: int) -> bool:
        return self.gate_watched(cast(Gate, site.gate), since)

    def binders_watched(self, site: Site, since: int) -> bool:
        key = _binder_key(site)
        if key is None:
            return self.watched(site, since)
        return all(self.gate_watched(gate, since) for gate in self._binders.get(key, ()))

    def writes_watched(self, since: int) -> bool:
        return all(self.gate_watched(gate, since) for gate in self._writers)

    def look_closer(self, site: Site) -> None:
        self._closer_looks[site] += 1
        if self._closer_looks[site] <= MAX_CLOSER_LOOKS:
            self.burst(urgent=True)

    def look_around(self, files: Collection[str]) -> None:
        """Inspect the next execution of these files' statements, when a burst costs too much."""
        for gate in [g for g in self._resting if g.has_arrays and g.unit.source.label in files]:
            if self._woken_nearby < MAX_WOKEN_NEARBY:
                self._woken_nearby += 1
                self._wake(gate, 1)

    def favour(self, site: Site) -> None:
        gate = cast(Gate, site.gate)
        if gate not in self._favoured:
            self._favoured.add(gate)
            self._wake(gate, self._schedule.favoured)

    def executions(self, site: Site) -> int:
        gate = cast(Gate, site.gate)
        self.gate_watched(gate, 0)
        return gate.executions if gate.round == self._round else 0
