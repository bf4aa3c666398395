"""Turns the live program's accesses into what `Races` needs, and tells the rules.

A call may wait for its stream, before or after its own work. So its accesses are dated from when it
began, and are checked against the order as it stands when it has ended. Both err towards order.

Accesses come from inspections. Besides, every execution of a copy that may not block is noted, and
the capture has any statement inspected that meets memory which such a copy has in flight.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

from ..._backends import allocator, layout_of
from ..._backends.torch import BACKEND
from ..._capture import Block, Cell, Slot
from ..._model.layout import Layout
from ..._model.ordering import WaitKind
from ..._model.source import Site
from ..._system import cuda
from ..._trace.devices import Access
from ..._trace.events import Operation
from ..._trace.values import Value
from ..context import teaching
from ..context.state import State
from . import accesses
from .accesses import Touch
from .hearing import Hearing

MAX_FLIGHTS = 4  # of one block, for the capture
MAX_PARAMETERS = 32  # of one step, that stand for all
_MAY_NOT_READ = "the library may not have read the array that it was given"


class Side(NamedTuple):
    """An array that an operation touches."""

    array: Site | None
    layout: Layout
    block: Block
    time: int


def _device_of(layout: Layout) -> int:
    return int((layout.device or "").partition(":")[2])


def side_of(touch: Touch, time: int) -> Side:
    assert touch.array.allocation is not None
    return Side(touch.array.site, touch.layout, touch.array.allocation.block, time)


class Streams:
    def __init__(self, state: State, hearing: Hearing) -> None:
        self._state = state
        self.hearing = hearing
        self._log = hearing.log
        self._races = hearing.races
        self._serials = itertools.count(1)
        self._has_side_streams = False
        self._latest_step: tuple[Site, list[Side], int, int] | None = None

    def _serial(self, block: Block) -> int:
        block.serial = block.serial or next(self._serials)
        return block.serial

    def guard(self, block: Block) -> None:
        self._races.guard(self._serial(block))

    def touch(
        self,
        site: Site,
        side: Side,
        writes: bool,
        stream: int | None,
        is_exact: bool = True,
        doubt: str = "",
    ) -> None:
        array, layout, block, time = side
        facts = self._serial(block), writes, stream, time, is_exact, self._state.stack()
        access = Access(site, array, layout, *facts)
        if stream:
            self._has_side_streams = True
            self._list_latest_step()
        race = self.hearing.race_with(access)
        if race is not None:
            race = race._replace(doubt=race.doubt or doubt)
            self._state.tell("race", race._replace(doubt=race.doubt or self.hearing.doubt()))
        self._races.add(access, race)
        if stream is not None and (stream != 0 or layout.device == "cpu"):
            block.in_flight = (*(block.in_flight or ()), access)[-MAX_FLIGHTS:]
        if stream is not None and writes and block.allocation is not None:
            block.allocation.is_explained |= layout.device == "cpu"

    def step(self, site: Site, parameters: list[Side]) -> None:
        """An optimizer's writes are listed only once another stream could meet them."""
        time, stream = self._log.now(), self.stream_for(parameters[0].layout)
        self._latest_step = site, parameters, stream, time
        if stream:
            self._list_latest_step()
        for side in parameters if self._has_side_streams else ():
            block = side.block
            if block.in_flight is not None and block.is_alive() and self.may_race(block, True):
                self.touch(site, side._replace(time=time), True, stream)

    def _list_latest_step(self) -> None:
        if self._latest_step is None:
            return
        site, parameters, stream, time = self._latest_step
        self._latest_step = None
        for _, layout, block, _ in parameters[:MAX_PARAMETERS]:
            if block.is_alive():
                written = Access(site, None, layout, self._serial(block), True, stream, time)
                self._races.add(written, None)

    def stream_for(self, layout: Layout) -> int:
        device = _device_of(layout)
        self.hearing.note_device(device)
        return cuda.current_stream(device)

    def _copy(self, site: Site, source: Side, target: Side) -> int:
        """Gives its stream."""
        is_upload = source.layout.device == "cpu"
        stream = self.stream_for(target.layout if is_upload else source.layout)
        is_direct = accesses.is_direct(source.layout, target.layout)
        hosts = stream if is_direct else None
        self.touch(site, source, False, hosts if is_upload else stream)
        if not is_upload and not is_direct:
            self._log.add(WaitKind.STREAM_DONE, stream=stream)
        self.touch(site, target._replace(time=source.time), True, stream if is_upload else hosts)
        return stream

    def operation(self, operation: Operation, touches: list[Touch], time: int) -> None:
        self.hearing.note_operation(operation)
        has_waited = self._log.now() != time
        if not self._has_kept_to_its_stream(operation, has_waited):
            touches = [touch for touch in touches if touch.layout.device == "cpu"]
        for touch in touches if allocator.is_in_backward() else ():
            self.guard(side_of(touch, time).block)  # the engine records streams, in C++
        pairs = accesses.crossings(operation, touches)
        for source, target in pairs:
            used = self._copy(operation.site, side_of(source, time), side_of(target, time))
            if "non_blocking" in operation.keywords or not has_waited:
                teaching.copies_across(operation.site, source.array, target.array, used)
        for touch in () if pairs else touches:
            is_queued = accesses.is_on_a_gpu(touch.layout)
            if is_queued or touch.layout.device == "cpu":
                stream = self.stream_for(touch.layout) if is_queued else None
                side = side_of(touch, time)
                is_sure = is_queued or touch.writes or accesses.is_known_to_read(operation)
                doubt = "" if is_sure else _MAY_NOT_READ
                self.touch(operation.site, side, touch.writes, stream, touch.is_exact, doubt)

    def _has_kept_to_its_stream(self, operation: Operation, has_waited: bool) -> bool:
        """Python code that waits, or calls back into the program, may have moved to another."""
        callee = operation.callee
        if callee is None or (callee.native and callee.package in ("torch", "builtins")):
            return True
        has_called_back = self._state.capture.clock > operation.clock + 1
        is_torchs = callee.package in ("torch", "triton") or callee.is_module
        return is_torchs and not has_waited and not has_called_back

    def read_on_the_host(self, site: Site, array: Value) -> None:
        layout, allocation = array.layout, array.allocation
        if layout is not None and allocation is not None and layout.device == "cpu":
            self.touch(site, Side(array.site, layout, allocation.block, 0), False, None)

    # For executions that are not inspected

    def side(self, cell: Cell, tensor: object) -> Side:
        return Side(cell.slot.site, layout_of(tensor, BACKEND), cell.block, self._log.now())

    def copied(self, call: Slot, source: Side, target: Side) -> None:
        if accesses.crosses(source.layout, target.layout):
            if source.layout.address and target.layout.address:
                self._copy(call.site, source, target)

    def may_race(self, block: Block, writes: bool) -> bool:
        """Whether an access now would be unordered with one that the block has in flight."""
        self.hearing.catch_up()
        has_ended = self._races.has_ended
        flights = tuple(one for one in block.in_flight or () if not has_ended(one, None))
        block.in_flight = flights or None
        for first in flights:
            waiter = None if first.layout.device == "cpu" else self.stream_for(first.layout)
            if (writes or first.writes) and not has_ended(first, waiter):
                return True
        return False
