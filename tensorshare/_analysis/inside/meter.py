"""Puts what the gauges measure down to the user's lines, from a sample of the run.

The run is cut into **stretches** at these events: an inspected operation ends, a library calls a
function of the program's, a `for` gets its next item, and an optimizer steps. A stretch counts if
no statement was running unseen when it began. Otherwise it may hold that statement's own results.

The gauges run only in a **window**. An inspected statement opens one until it ends, and an
inspected turn of a `for` until the next turn. In a library's own training loop, some steps open one
until the next step. Each such reason lapses after many events, so that a long call does not keep
the window open.
"""

from __future__ import annotations

from _thread import get_ident
from collections import Counter
from collections.abc import Callable
from types import FrameType
from typing import cast

from ..._instrument.gate import Gate
from ..._model.copies import Copy, Way
from ..._model.source import Kind, Role, Site
from ..._trace.events import Operation
from ..._trace.values import Sort
from ..context.execution import Execution
from ..context.locating import running_site
from ..context.state import State
from . import causes
from .gauges import Gauges, Reading
from .totals import Line, Source, Stretch, Total, totals

LONGEST_REASON = 8192  # events
STEP_WEIGHT = LONGEST_REASON // 2  # so a reason outlasts two steps at most
FIRST_STEPS, STEPS_APART = 3, 256  # and between those, each step whose number is a power of two
MAX_REASONS = 256
_OPERATIONS = frozenset(Kind) - {Kind.NAME, Kind.LITERAL, Kind.INDEX, Kind.BIND, Kind.CHOICE}


def _gate_of(site: Site) -> Gate:
    return cast(Gate, site.gate)


def _is_a_turn(gate: Gate) -> bool:
    return bool(gate.sites) and gate.sites[0].role is Role.LOOP_VARIABLE


class Meter:
    def __init__(self, state: State, gauges: Gauges) -> None:
        self._state = state
        self._gauges = gauges
        self._thread = get_ident()
        self._stretches: dict[object, Stretch] = {}
        self._reasons: dict[object, int] = {}  # for the window to be open, and when each lapses
        self._events = 0
        self._is_measuring = False
        self._call: Site | None = None  # the stretch is the start of this inspected operation
        self._ended: Reading | None = None  # of the operation whose probe is running
        self._operation: Operation | None = None
        self._options: dict[Site, str] = {}
        self._steps: Counter[Site] = Counter()
        self._latest_step: tuple[Site, int] | None = None  # with its statement's execution

    def totals(self) -> list[Total]:
        if not self._is_idle():
            self._close()
        return totals(list(self._stretches.values()))

    def start_afresh(self) -> None:
        """For a forked child."""
        if self._thread == get_ident():
            self._gauges.after_fork()
        self._is_measuring = False
        self._close()
        self._stretches.clear()

    def give_way(self) -> None:
        if not self._is_idle():
            self._gauges.give_way()

    def _is_idle(self) -> bool:
        return get_ident() != self._thread or self._gauges.is_out_of_reach

    # The window

    def _open_for(self, reason: object) -> None:
        self._reasons.pop(reason, None)
        self._reasons[reason] = self._events + LONGEST_REASON
        if len(self._reasons) > MAX_REASONS:  # left behind by exceptions and short circuits
            del self._reasons[next(iter(self._reasons))]
        self._state.capture.is_metering = True

    def _close(self) -> None:
        self._reasons.clear()
        self._state.capture.is_metering = False
        self._stop(is_wanted=False)

    def _go_on(self) -> None:
        """Begin the next stretch, if there is still a reason. The latest lapses last."""
        if self._reasons and next(reversed(self._reasons.values())) > self._events:
            self._is_measuring = True
            self._gauges.start()
        else:
            self._close()

    def _stop(self, *, is_wanted: bool) -> Reading | None:
        was_measuring, self._is_measuring = self._is_measuring, False
        reading = self._gauges.stop(is_wanted=is_wanted) if was_measuring else None
        return reading if is_wanted else None

    # Events

    def statement(self, gate: Gate, frame: FrameType, is_inspected: bool) -> None:
        """It begins."""
        if self._is_idle():
            return
        self._events += 1
        call, self._call = self._call, None
        is_a_turn = _is_a_turn(gate)
        reading = self._stop(is_wanted=is_a_turn or gate.tap.is_entry)
        if is_a_turn:
            self._turn(gate, frame, reading, is_inspected)
        elif reading is not None:
            self._entered(gate, frame, reading, call)
        if is_inspected and gate.sites:
            self._open_for((gate, id(frame)))
            self._go_on()

    def _turn(
        self, gate: Gate, frame: FrameType, reading: Reading | None, is_inspected: bool
    ) -> None:
        site = gate.sites[0]
        loop = site.source, site.statement
        sources = self._state.loops.get(loop, ())
        self._reasons.pop(loop, None)
        if reading is not None:
            text = (
                sources[0].site.text if len(sources) == 1 else site.statement_text.partition(":")[0]
            )
            self._add(gate, _executions(gate), reading, self._line(site, frame), text)
        if is_inspected and any(one.sort is Sort.OTHER and one.type != "range" for one in sources):
            self._open_for(loop)

    def _entered(self, gate: Gate, frame: FrameType, reading: Reading, call: Site | None) -> None:
        """What a library does before its first call back comes once, however many follow."""
        caller = frame.f_back
        while caller is not None and caller.f_code.co_filename not in self._state.units:
            caller = caller.f_back
        if caller is None:
            return
        site = running_site(caller)
        text = site.text if site else ""
        line = self._line(site, caller)
        if call is not None:
            self._add((call, "start"), _executions(_gate_of(call)), reading, line, text)
        else:
            is_direct = caller is frame.f_back
            self._add(
                gate,
                _executions(gate),
                reading._replace(copies=[]) if is_direct else reading,
                line,
                text,
            )

    def statement_ends(self) -> None:
        """One that is not inspected."""
        if not self._is_idle():
            self._events += 1
            self._stop(is_wanted=False)
            self._go_on()

    def before_probe(self, site: Site) -> None:
        """Of an inspected statement."""
        self._ended = self._operation = None
        if site.kind in _OPERATIONS and not self._is_idle():
            self._ended = self._stop(is_wanted=True)

    def note_callee(self, call: Site, target: object) -> None:
        if call not in self._options:
            self._options[call] = causes.option_against_copying(call, target)

    def note_operation(self, operation: Operation) -> None:
        self._operation = operation

    def after_probe(self, execution: Execution, site: Site, frame: FrameType) -> None:
        if self._is_idle():
            return
        gate, reading, operation = execution.gate, self._ended, self._operation
        self._ended = self._operation = None
        if reading is not None and not execution.is_joined:
            if operation is not None and operation.site is site:
                reading = reading._replace(copies=causes.unexplained(reading.copies, operation))
            line = self._line(site, frame)
            self._add(
                site,
                lambda: self._state.sampler.executions(site),
                reading,
                line,
                site.text,
                operation,
            )
        self._call = site.completes
        if site.role is Role.ITERATED and site.parent is None:
            self._open_for((site.source, site.statement))
        if site is gate.sites[-1]:
            self._reasons.pop((gate, id(frame)), None)
        self._go_on()

    def step(self, site: Site, frame: FrameType) -> None:
        """An optimizer is about to make one, for the program's operation at that site."""
        if self._is_idle():
            return
        this = site, _gate_of(site).tap.executions
        is_in_a_library = this == self._latest_step
        self._latest_step = this
        if not is_in_a_library:
            return
        self._steps[site] += 1
        self._events += STEP_WEIGHT
        number, call, self._call = self._steps[site], self._call, None
        reading = self._stop(is_wanted=True)
        line = self._line(site, frame)
        if reading is not None and call is not None:
            self._add((call, "start"), _executions(_gate_of(call)), reading, line, site.text)
        elif reading is not None:
            others = _gate_of(site).tap.executions  # whose first steps are in their starts
            self._add((site, "step"), lambda: self._steps[site] - others, reading, line, site.text)
        self._reasons.pop((site, "step"), None)
        if number <= FIRST_STEPS or number & (number - 1) == 0 or number % STEPS_APART == 0:
            self._open_for((site, "step"))
        self._go_on()

    # Bytes

    def _line(self, site: Site | None, frame: FrameType) -> Line:
        own = self._state.units[frame.f_code.co_filename].source
        behind = self._state.users_line(frame) if own.is_installed else None
        return Line(*behind) if behind else Line(own.label, site.line if site else frame.f_lineno)

    def _add(
        self,
        key: object,
        executions: Callable[[], int],
        reading: Reading,
        line: Line,
        expression: str,
        operation: Operation | None = None,
    ) -> None:
        sizes: Counter[Source] = Counter()
        for copy in reading.copies:
            sizes[self._source(copy, line, expression, operation)] += copy.size
        if key not in self._stretches:
            self._stretches[key] = Stretch(executions)
        if reading.is_whole or sizes:
            self._stretches[key].add(sizes)

    def _source(
        self, copy: Copy, line: Line, expression: str, operation: Operation | None
    ) -> Source:
        if operation is None:
            return Source(line, expression, copy.way, copy.operator)
        name = operation.name if operation.site.kind is Kind.CALL else ""
        source = Source(line, expression, copy.way, copy.operator or name)
        if copy.way is not Way.ALLOCATED:
            return source._replace(argument=causes.argument_behind(copy, operation))
        is_pandas = operation.callee is not None and operation.callee.package == "pandas"
        return source._replace(option="" if is_pandas else self._options.get(operation.site, ""))


def _executions(gate: Gate) -> Callable[[], int]:
    return lambda: gate.tap.executions - gate.tap.before_round
