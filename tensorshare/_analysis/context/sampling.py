"""Which executions of each statement the analysis inspects, and what that left uninspected.

The capture sees the others. Every decision counts executions and work, and none reads a clock, so
two runs agree. A **round** is a run, a test or a notebook cell.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, cast

from ..._capture import Capture, Slot
from ..._instrument.gate import Gate
from ..._model.source import Site
from .branches import Branch, Tally, branch_of

MAX_GAP = 16384
DORMANT_AFTER = 100_000  # executions without an array, after which even counting stops
REVISIT = 512  # inspections after which there is a burst in any case
MAX_CLOSER_LOOKS = 3
EVERY_CALL = 1 << 30


class Schedule(NamedTuple):
    is_afresh: bool  # statements that earlier rounds have inspected are inspected again
    warm_up: int  # executions inspected in a row, at first and after each new outcome
    warm_up_work: int  # a statement that shows this many arrays ends its warm-up sooner
    growth: float  # afterwards a gap is the executions so far, times this
    early_gap: int  # but it grows quickly up to here
    arrays_only: bool  # bursts wake only the statements that have shown an array
    bursts: int  # statements that bursts may wake, besides one for every other inspection
    burst_length: int  # executions of each that are then inspected
    earns: float  # what an inspection counts for, towards further bursts
    audited: int  # calls of each case that an audit looks at in a row


RUN = Schedule(
    is_afresh=True,
    warm_up=8,
    warm_up_work=1500,
    growth=1 / 2,
    early_gap=12,
    arrays_only=False,
    bursts=400,
    burst_length=3,
    earns=1,
    audited=8,
)
TEST = RUN._replace(
    warm_up=3, warm_up_work=200, growth=4, early_gap=0, arrays_only=True, bursts=60, audited=1
)
# For a test of a large suite. The analysis inspects only what the capture finds new.
LATER_TEST = TEST._replace(is_afresh=False, warm_up=0, bursts=20)
# For a package that is included in a run. It has many times the statements of a user's program.
LIBRARY = RUN._replace(warm_up=4, warm_up_work=200, growth=2, early_gap=0, earns=1 / 8)
# Most of a library's statements never show an array, and the capture tells when one does.
PLAIN_IN_A_LIBRARY = LIBRARY._replace(warm_up=1, growth=4, arrays_only=True, earns=0)
# For the imports of a test suite, whose statements seldom have arrays.
COLLECTING = TEST._replace(warm_up=1)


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


class Sampler:
    def __init__(self, capture: Capture, exhaustive: bool) -> None:
        self.exhaustive = exhaustive
        self.clock = 1  # the capture's, as it stood when the analysis was last called
        self.inspected = 0  # probes, in the whole process
        self._capture = capture
        self._resting: dict[Gate, None] = {}
        self._for_bursts: dict[Gate, None] = {}  # those of them that a burst would wake
        self._with_rows: set[Gate] = set()
        self._branches: dict[Gate, dict[Slot, Branch]] = {}
        self._dormant: list[Gate] = []
        self.start_round(RUN)

    def start_round(self, schedule: Schedule) -> None:
        self.rouse()
        self._resting.clear()
        self._for_bursts.clear()
        self._capture.start_round(schedule.is_afresh or self.exhaustive)
        self._capture.audited_at_first = EVERY_CALL if self.exhaustive else schedule.audited
        self.has_inspected = False
        self.schedule = schedule
        self._writers: list[Gate] = []
        self._closer_looks: Counter[Site] = Counter()
        self._alerts = self._woken = 0
        self._inspections = 0.0

    def tick(self) -> None:
        """For an event that is no probe."""
        self._capture.clock += 1
        self.clock = self._capture.clock

    def _enrol(self, gate: Gate) -> None:
        gate.is_new = gate.round < 0
        gate.round = self._capture.round
        self.has_inspected = True
        gate.calm = gate.work = gate.alerts = 0
        gate.has_arrays = gate.has_arrays and not self.schedule.is_afresh
        gate.writes = False
        gate.pending.clear()
        self._credit(gate, gate.tap.before_round)

    def begin(self, gate: Gate) -> None:
        """Count an inspected execution, and choose the next."""
        tap = gate.tap
        self.clock = self._capture.clock
        if gate.round != self._capture.round:
            self._enrol(gate)
        self._end_rest(gate)
        if gate.counted == tap.executions:  # a signal handler has settled this very execution
            self._add(gate, -1)
        self._credit(gate, tap.executions - 1)
        gate.counted = tap.executions
        gate.calm += 1
        tap.due = 0
        # A statement that is new to a large suite is inspected as it would be in a small one.
        is_new = self.schedule is LATER_TEST and gate.is_new and gate.has_arrays
        schedule = TEST if is_new else self.schedule
        if schedule is RUN and gate.unit.source.is_installed:
            schedule = LIBRARY if gate.has_arrays else PLAIN_IN_A_LIBRARY
        if gate.always:
            tap.owed = 1
        if gate.calm < max(schedule.warm_up, 2 * gate.is_new) and (
            gate.work < schedule.warm_up_work or gate.calm < 2
        ):
            return
        if not (self.exhaustive or tap.owed):
            self._rest(gate, schedule)

    def _rest(self, gate: Gate, schedule: Schedule) -> None:
        tap = gate.tap
        revisits = self._inspections // REVISIT
        self._inspections += schedule.earns
        if self._inspections // REVISIT > revisits:
            self.burst()
        self._resting[gate] = None
        if gate.has_arrays or not schedule.arrays_only:
            self._for_bursts[gate] = None
        if not (gate.has_arrays or tap.has_arrays) and gate.calm >= DORMANT_AFTER:
            gate.hex = gate.lower = True
            self._dormant.append(gate)
            return
        calm = max(gate.calm, gate.work // 50)
        gap = max(int(calm * schedule.growth), min(calm // 2, schedule.early_gap), 1)
        gap = min(gap, MAX_GAP) if schedule.is_afresh else MAX_GAP
        gap *= 1 if gate.has_arrays else 4
        executions = tap.executions - tap.before_round
        chosen = _next_chosen(executions, (gap * 3 // 2).bit_length() - 1)
        tap.due = tap.before_round + chosen

    def _end_rest(self, gate: Gate) -> None:
        self._resting.pop(gate, None)
        self._for_bursts.pop(gate, None)

    def is_thorough(self, gate: Gate) -> bool:
        """Whether this execution also looks at every parameter of a module that it calls."""
        alerted = gate.alerts != self._alerts
        gate.alerts = self._alerts
        return alerted or self.exhaustive or self.runs_of(gate) <= 2

    def count_as(self, site: Site, tally: Tally) -> None:
        """Until its next inspection, the site's executions are counted there."""
        gate, slot = cast(Gate, site.gate), branch_of(site)
        self._with_rows.add(gate)
        if slot is None:
            gate.rows += (tally,)
            return
        gate.tap.has_arrays = True  # or the capture would stop counting
        gate.tap.only_reads = False
        branches = self._branches.setdefault(gate, {})
        if slot not in branches:
            branches[slot] = Branch(slot)
        branches[slot].count_as(tally)

    def _credit(self, gate: Gate, executions: int) -> None:
        if gate.tap.has_branches:
            for branch in self._branches.get(gate, {}).values():
                branch.settle()
        uninspected = executions - gate.counted
        if uninspected > 0:
            gate.counted = executions
            self._add(gate, uninspected)

    def _add(self, gate: Gate, executions: int) -> None:
        gate.calm += executions
        for tally in gate.rows:
            tally.add(executions)

    def settle(self, sites: Iterable[Site] | None = None) -> None:
        """Credit the executions so far: those of some statements, or of all."""
        self.clock = self._capture.clock
        gates = self._with_rows if sites is None else [cast(Gate, site.gate) for site in sites]
        for gate in list(gates):
            self._credit(gate, gate.tap.executions)

    def restart(self, gate: Gate) -> None:
        """The statement did something new: warm up again, and see what goes with it."""
        if gate in self._resting:
            self.wake(gate, self.schedule.burst_length)
        gate.calm = gate.work = 0
        self.burst()

    def burst(self, *, urgent: bool = False) -> None:
        """Inspect the next executions of every statement, so that one story is seen whole."""
        allowance = self.schedule.bursts * (3 if urgent else 1) + self._inspections // 2
        if self._woken + len(self._for_bursts) > allowance or not (
            self.schedule.is_afresh or urgent
        ):
            return
        self._woken += len(self._for_bursts)
        self._alerts += urgent
        for gate in list(self._for_bursts):
            self.wake(gate, self.schedule.burst_length)

    def rouse(self) -> None:
        """An array has turned up somewhere new, so it may be on its way to a dormant statement."""
        while self._dormant:
            self.wake(self._dormant.pop(), 0)

    def wake(self, gate: Gate, executions: int) -> None:
        self._end_rest(gate)
        if gate.hex:
            gate.hex = gate.lower = False
            gate.tap.uninspected_at = self.clock
        gate.tap.owed = max(gate.tap.owed, executions)

    def saw_write(self, gate: Gate) -> None:
        if not gate.writes:
            gate.writes = True
            self._writers.append(gate)

    def gate_watched(self, gate: Gate, since: int) -> bool:
        return not gate.hex and gate.tap.uninspected_at < since

    def writes_watched(self, since: int) -> bool:
        is_afresh = self.schedule.is_afresh  # or else not every writer is known
        return is_afresh and all(self.gate_watched(gate, since) for gate in self._writers)

    def look_closer(self, site: Site) -> None:
        self._closer_looks[site] += 1
        if self._closer_looks[site] <= MAX_CLOSER_LOOKS:
            self.burst(urgent=True)

    def runs_of(self, gate: Gate) -> int:
        """In this round."""
        tap = gate.tap
        return tap.executions - tap.before_round if tap.round == self._capture.round else 0

    def has_sampled(self, site: Site) -> bool:
        """It has run so often in this round that some executions may not have been inspected."""
        runs = 0 if site.gate is None else self.runs_of(cast(Gate, site.gate))
        return runs > self.schedule.warm_up and not self.exhaustive

    def executions(self, site: Site) -> int:
        gate, branch = cast(Gate, site.gate), branch_of(site)
        if branch is None or gate.tap.skipped:
            return self.runs_of(gate)
        return min(self.runs_of(gate), max(branch.runs, 1))
