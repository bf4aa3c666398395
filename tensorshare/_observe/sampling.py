"""How often each statement is inspected, and what that left unseen."""

from __future__ import annotations

import time
from collections import defaultdict

from .gate import Gate

WARM_UP = 8  # executions inspected in a row, at first and after each new outcome
WARM_UP_WORK = 1500  # a statement that shows many arrays at once ends its warm-up sooner
# Afterwards the gap grows quickly to EARLY_GAP, and then is a share of the executions since that
# outcome. The share depends on the seconds that inspection has cost beyond RUN_SHARE of the run:
# close up to ALLOWANCE, and wide past LIMIT.
EARLY_GAP, MAX_GAP = 24, 16384
CLOSE_SHARE, GAP_SHARE, WIDE_SHARE = 24, 8, 4
RUN_SHARE, ALLOWANCE, LIMIT = 0.015, 0.02, 0.06
DORMANT_AFTER = 100_000  # executions without an array, after which even counting stops
BURST = 3  # executions of every statement that are inspected when something new happens
BURST_BUDGET = 0.03, 0.01  # seconds, and share of the run, that bursts may take
URGENT_BUDGET = 0.5, 0.03  # and when a rule has a suspicion
REVISIT_SECONDS = 1.0


def _next_chosen(executions: int, gap: int) -> int:
    """One execution is chosen from each block of about `gap`, unevenly so as to miss no period.

    A block's choice is that of one of its halves. So statements that run equally often are
    inspected in the same iteration, whatever their gaps, and their story is seen whole.
    """
    levels = (gap * 3 // 2).bit_length() - 1
    block = executions >> levels
    while True:
        chosen = block
        for level in range(levels):
            chosen = 2 * chosen + (hash((levels - level, chosen)) >> 16 & 1)
        if chosen > executions:
            return chosen
        block += 1


class Sampler:
    def __init__(self, exhaustive: bool) -> None:
        self.exhaustive = exhaustive
        self.clock = 0  # counts what was seen; orders all evidence
        self._alerts = 0  # how often a rule has asked for a closer look
        self.spent = self.spent_on_bursts = 0.0
        self._started = self._last_revisit = time.perf_counter()
        self._gates: list[Gate] = []
        self._resting: set[Gate] = set()
        self._by_name: defaultdict[str, list[Gate]] = defaultdict(list)

    def begin(self, gate: Gate) -> bool:
        """Count an inspected execution and choose the next. True if only a burst asked for it."""
        if not gate.executions:
            self._gates.append(gate)
            for name in gate.names:
                self._by_name[name].append(gate)
        self._credit(gate, gate.gap)
        self._resting.discard(gate)
        gate.executions += 1
        gate.calm += 1
        extra = gate.owed > 0 and not self._warming(gate)
        gate.owed = max(gate.owed - 1, 0)
        gate.skip(0)
        if self.exhaustive or gate.always or gate.owed or self._warming(gate):
            return extra
        self._resting.add(gate)
        if not gate.has_arrays and gate.calm >= DORMANT_AFTER:
            gate.hex = True
            return extra
        now, calm = time.perf_counter(), max(gate.calm, gate.work // 100)
        excess = self.spent - RUN_SHARE * (now - self._started)
        affordable = excess < ALLOWANCE
        share = WIDE_SHARE if excess > LIMIT else GAP_SHARE
        if affordable and calm > 1000:
            share = CLOSE_SHARE
        gap = max(calm // share, min(calm // 2 + 1, EARLY_GAP))
        gap = min(gap, MAX_GAP) * (1 if gate.has_arrays else 4)
        gate.skip(_next_chosen(gate.executions, gap) - gate.executions - 1)
        if affordable and now - self._last_revisit > REVISIT_SECONDS:
            self._last_revisit = now
            self.burst()
        return extra

    def is_thorough(self, gate: Gate) -> bool:
        """Whether this execution also looks at every parameter of a module that it calls."""
        alerted, gate.alerts = gate.alerts != self._alerts, self._alerts
        return alerted or self.exhaustive or gate.executions <= 2

    def _warming(self, gate: Gate) -> bool:
        return gate.calm < WARM_UP and (gate.work < WARM_UP_WORK or gate.calm < BURST)

    def _credit(self, gate: Gate, skipped: int) -> None:
        if skipped:
            gate.executions += skipped
            gate.calm += skipped
            gate.blind_until = self.clock
            for row, copied in gate.rows:
                row.count += skipped
                row.bytes_copied += skipped * copied

    def _settle(self, gate: Gate) -> int:
        """Credit what was skipped so far, and return how many skips are left."""
        if gate.hex:
            gate.blind_until = self.clock
            return 0
        left = min(max(-gate.tick(), 0), gate.gap)
        self._credit(gate, gate.gap - left)
        gate.skip(left)
        return left

    def settle(self) -> None:
        for gate in list(self._resting):
            self._settle(gate)

    def restart(self, gate: Gate) -> None:
        """The statement did something new: warm up again."""
        if gate in self._resting:
            self._wake(gate, BURST)
        self.burst()
        gate.calm = gate.work = 0

    def burst(self, *, urgent: bool = False) -> None:
        """Inspect the next executions of every statement, so that one story is seen whole."""
        allowance, share = URGENT_BUDGET if urgent else BURST_BUDGET
        if self.spent_on_bursts < allowance + share * (time.perf_counter() - self._started):
            self._alerts += urgent
            self.wake_all()

    def wake_all(self, executions: int = BURST) -> None:
        for gate in list(self._resting):
            self._wake(gate, executions)

    def _wake(self, gate: Gate, executions: int) -> None:
        self._settle(gate)
        self._resting.discard(gate)
        gate.hex, gate.owed = False, executions
        gate.skip(0)

    def watched(self, gate: Gate, since: int) -> bool:
        """Whether every execution of the statement was inspected since that time."""
        if gate in self._resting:
            self._settle(gate)
        return gate.blind_until <= since

    def name_watched(self, name: str, since: int, but: Gate | None = None) -> bool:
        gates = self._by_name.get(name, ())
        return all(gate is but or self.watched(gate, since) for gate in gates)

    def writes_watched(self, since: int) -> bool:
        return all(self.watched(gate, since) for gate in self._gates if gate.writes)

    def start_afresh(self) -> None:
        """For a forked child or a new test: what came before belongs to another report."""
        self.wake_all(WARM_UP)
        for gate in self._gates:
            gate.rows = []
