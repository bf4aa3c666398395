"""The probes of one statement: what each does with the value that it is handed.

Rewritten code calls `begin` before an execution, and `see` or `note` with each value. A `Slot` says
what a probe is for. The probe finds the step that its array came by, leaves a `Cell` for the probes
after it, and has the `Capture` record any fork, write or read. In an inspected execution it then
hands the value on to the analysis.
"""

from __future__ import annotations

import sys
from collections import deque
from typing import Any

from .._model.source import Kind
from .._trace.origins import Link
from .following import (
    AS_CALL,
    AS_KEEP,
    AS_NEW,
    AS_RETURN,
    ATTRIBUTE,
    MAX_BLOCKS,
    MAX_KEEPS,
    MAX_RUNS,
    Capture,
    take_up,
)
from .peeking import (
    callers_identity,
    data_pointer,
    frame_with,
    identity,
    is_instance,
    references,
)
from .records import Block, Cell, Run, Slot, Step, new_cell, new_step

PATIENCE = 32  # executions in a round, after which what forks nothing may be skipped
SEASONED = 256  # executions in all, after which the same holds in a round that is not afresh
FIRST_LOOKS = 1  # inspections of a statement that has never run, in any round
REVISIT = 16384  # executions after which a round that is not afresh inspects a statement anyway
MAX_MUTED = 63  # the probes of a statement that have a bit in its masks
MAX_SEARCH = 64  # inspections in a row, to meet a branch that only the capture has seen

NAME = int(Kind.NAME)
CALL = int(Kind.CALL)
OPERATOR = int(Kind.OPERATOR)
DISPLAY = int(Kind.DISPLAY)
CHOICE = int(Kind.CHOICE)
BIND = int(Kind.BIND)
STORE_ATTRIBUTE = int(Kind.STORE_ATTRIBUTE)
STORE_ITEM = int(Kind.STORE_ITEM)
UPDATE = int(Kind.UPDATE)

AS_NAME = int(Link.NAME)
AS_PARAMETER = int(Link.PARAMETER)
AS_GUESS = int(Link.GUESS)

DEQUE = deque
THREADS_RUN_FREE = not getattr(sys, "_is_gil_enabled", lambda: True)()


def _count_references(value: object) -> int:
    return references(value)


UNSHARED = _count_references(object())  # what a probe counts for a value that nothing else holds


class Tap:
    """The probes of one statement. Rewritten code calls `begin`, `see` and `note`."""

    def __init__(self, capture: Capture, gate: Any, slots: list[Slot]) -> None:
        self.capture = capture
        self.gate = gate
        self.slots = slots
        self.round = -1
        self.executions = 0
        self.before_round = 0  # the executions in earlier rounds
        self.skipped = 0  # those that ran with no probes
        self.due = 0  # the next execution to inspect
        self.owed = FIRST_LOOKS  # executions to inspect before that in any case
        self.uninspected_at = 0
        self.has_arrays = False
        self.has_branches = False
        self.only_reads = False  # it writes nothing, and observed code uses no fork of its
        self.arrays_only = 0  # a bit for each probe that does nothing with any other value
        self.mere_reads = 0  # and for each whose array has only ever been computed with
        self.is_hot = False  # the present execution may skip those
        self.run: Run | None = None
        self.parked: dict[int, Run] = {}  # those of other frames, as in a recursion

    def mute_unless_array(self, number: int) -> None:
        if number < MAX_MUTED:
            self.arrays_only |= _bit(number)

    def unmute(self, number: int) -> None:
        if number < MAX_MUTED:
            self.arrays_only &= ~_bit(number)

    def mute_when_hot(self, number: int, is_muted: bool) -> None:
        if number < MAX_MUTED:
            self.mere_reads |= _bit(number)
            self.mere_reads ^= 0 if is_muted else _bit(number)

    def count(self) -> bool:
        """Count an execution, and say whether to inspect it."""
        capture = self.capture
        if self.round != capture.round:
            self.round = capture.round
            self.before_round = self.executions
            self.due = 0 if capture.is_afresh else self.executions + REVISIT
        self.executions += 1
        if self.owed > 0:
            self.owed -= 1
            return True
        if self.executions >= self.due:
            return True
        self.uninspected_at = capture.clock
        return False

    def has_run_often(self) -> bool:
        if self.executions - self.before_round > PATIENCE:
            return True
        return self.executions > SEASONED and not self.capture.is_afresh

    def begin(self) -> bool:
        """True to run the statement as it was written, with no probes."""
        try:
            is_inspected = self.count()
            is_repeated = not is_inspected and self.has_run_often()
            is_hot = is_repeated and self.capture.clock > self.capture.alert_until
            if is_hot != self.is_hot:
                self.is_hot = is_hot
                self.gate.is_hot = is_hot
            if (is_repeated and not self.has_arrays) or (self.is_hot and self.only_reads):
                self.skipped += 1
                return True
            self.start(callers_identity(), is_inspected)
        except RecursionError:
            return True
        return False

    def begin_first(self, frame: Any) -> None:
        """The first execution, which comes by way of the gate."""
        self.start(identity(frame), False)
        if self.count() and self.run is not None and self.run.frame == identity(frame):
            self.run.is_inspected = True
            self.capture.analysis.begin(self.gate, frame)

    def start(self, frame: int, is_inspected: bool) -> None:
        run = Run.__new__(Run)
        run.frame = frame
        run.clock = self.capture.clock
        run.is_inspected = is_inspected
        earlier = self.run
        self.run = run
        if THREADS_RUN_FREE:
            self.park(run)
        elif earlier is not None and earlier.frame != frame:
            self.park(earlier)
        if is_inspected:
            self.capture.analysis.begin(self.gate, frame_with(frame))

    def park(self, run: Run) -> None:
        if len(self.parked) >= MAX_RUNS:  # left behind by exceptions and short circuits
            for frame in list(self.parked)[: MAX_RUNS // 2]:
                self.parked.pop(frame, None)
        self.parked.pop(run.frame, None)
        self.parked[run.frame] = run

    def see(self, number: int, value: Any, key: object = None) -> Any:
        """`key` is the subscript that an augmented assignment is about to look up in `value`."""
        is_temporary = references(value) == UNSHARED
        try:
            self.probe(callers_identity(), number, value, is_temporary, key)
        except RecursionError:
            self.abandon()
        return value

    def note(self, number: int, value: object) -> None:
        """As a statement of its own; an interactive shell would print anything but None."""
        try:
            self.probe(callers_identity(), number, value, False, None)
        except RecursionError:
            self.abandon()

    def abandon(self) -> None:
        self.run = None
        self.gate.pending.clear()

    def probe(self, frame: int, number: int, obj: object, is_temporary: bool, key: object) -> None:
        run = self.run
        if run is None or run.frame != frame:
            run = self.parked.get(frame)
            if run is None:
                return
        capture = self.capture
        if self.has_branches:
            self.count_branch(run, self.slots[number])
        if not run.is_inspected and number < MAX_MUTED:
            if self.is_hot and (self.mere_reads >> number) & 1:
                return
            if (self.arrays_only >> number) & 1 and not capture.is_array(obj):
                return
        capture.clock += 1
        slot = self.slots[number]
        if slot.is_last:
            if run is self.run:
                self.run = None
            if self.parked:
                self.parked.pop(frame, None)
        if run.is_inspected:
            capture.made = []
        else:
            self.uninspected_at = capture.clock
        step = None
        try:
            step = self.record(run, slot, obj, is_temporary, key)
        except Exception as error:
            capture.analysis.failed(error)
        run.probed_at = capture.clock
        if slot.is_last:
            run.end()
        if run.is_inspected:
            capture.analysis.see(self.gate, frame_with(frame), number, is_temporary, obj, key, step)

    def count_branch(self, run: Run, slot: Slot) -> None:
        """One that no inspection has met is searched for, each time that its count doubles."""
        if not slot.is_branch:
            return
        slot.runs += 1
        if run.is_inspected:
            return
        slot.uninspected_runs += 1
        if self.has_arrays and slot.runs == slot.uninspected_runs and _is_a_power_of_two(slot.runs):
            self.owed = max(self.owed, min(2 * self.executions // slot.runs, MAX_SEARCH))

    def record(
        self, run: Run, slot: Slot, obj: object, is_temporary: bool, key: object
    ) -> Step | None:
        """Gives the step that an array arrived through."""
        capture = self.capture
        kind = slot.kind
        if kind > BIND:
            self.store(run, slot, obj)
            return None
        step = None
        if capture.is_array(obj):
            step = self.array(run, slot, obj, is_temporary)
        else:
            self.other(run, slot, obj, is_temporary, key)
        if kind == CALL:
            self.end_call(run, slot)
        return step

    def shows_array(self, run: Run, slot: Slot) -> None:
        """The first at a probe is news, so the next execution is inspected."""
        if not slot.has_shown_array:
            slot.has_shown_array = True
            self.has_arrays = True
            if not run.is_inspected:
                self.owed = max(self.owed, 1)

    def array(self, run: Run, slot: Slot, obj: object, is_temporary: bool) -> Step | None:
        capture = self.capture
        object_id = identity(obj)
        self.shows_array(run, slot)
        if slot.kind == BIND:
            return self.binding(run, slot, obj)
        if slot.kind == NAME:
            step = self.recalled(run, slot, obj)
        else:
            step = self.result(run, slot, obj, is_temporary)
        cell = new_cell(slot, object_id)
        cell.step = step
        cell.is_temporary = is_temporary
        cell.is_ndarray = capture.is_ndarray(obj)
        run.add(cell)
        if slot.is_index:
            self.select(run, slot, cell, obj)
        if step is None:
            return None
        block = step.block
        if type(obj) is capture.parameter:
            block.is_trained = True
        if slot.is_read and block.written_at:
            self.read(run, slot, step, obj)
        if slot.is_written:
            capture.about_to_write(cell, step, obj)
        if slot.is_argument:
            if cell.is_ndarray:
                cell.start = data_pointer(obj)
            capture.take_off(run, cell, block)
        elif slot.leaves:
            self.leave(run, slot, step, object_id)
        elif slot.loop is not None:
            self.loop_over(run, slot, step, 0)
        return step

    def other(self, run: Run, slot: Slot, obj: Any, is_temporary: bool, key: object) -> None:
        """A value that is no array may hold some, select from one, or permit a write."""
        if obj is slot.option and obj is not None:
            self.capture.permit(run.frame, slot)
            self.has_arrays = True
            self.only_reads = False
            return
        is_sequence = type(obj) is tuple or type(obj) is list
        if slot.kind == BIND:
            return
        if is_sequence and is_temporary and slot.kind == CALL:
            self.forget_dead_items(run, obj)
        if not slot.is_needed and slot.kind != DISPLAY:
            return
        cell = new_cell(slot, identity(obj))
        cell.is_temporary = is_temporary
        is_list = is_sequence or is_instance(obj, list)
        cell.is_container = is_list or is_instance(obj, dict) or is_instance(obj, DEQUE)
        run.add(cell)
        if slot.kind == DISPLAY:
            self.pack(run, slot, cell)
        if slot.is_written and slot.is_argument:
            if is_sequence:
                self.about_to_write_each(run, slot, cell, obj)
            elif is_list:  # a subclass, whose own `__iter__` must not run
                self.about_to_write_each(run, slot, cell, list.copy(obj))
        if slot.is_index:
            cell.plain = _plain_index(obj)
        elif slot.item is not None:
            self.peek(run, slot.item, cell, obj, key)
        elif slot.loop is not None:
            if is_sequence and obj and self.capture.is_array(obj[0]):
                self.shows_array(run, slot)
            self.loop_over(run, slot, None, cell.object_id)

    def select(self, run: Run, slot: Slot, cell: Cell, index: object) -> None:
        """An array is the subscript of a store. One that selects nothing makes no write."""
        cell.plain = False
        target = run.cell(slot.subscripted)
        if target is None or target.plain is None or run.is_inspected:
            return
        selects = self.capture.analysis.selects_anything(index)
        if selects is False:
            target.plain = None
        elif selects is True:
            cell.plain = True

    def about_to_write_each(self, run: Run, slot: Slot, cell: Cell, sequence: Any) -> None:
        """As `torch._foreach_add_` does."""
        capture = self.capture
        cell.members = []
        for item in sequence:
            address = capture.address_of(item) if capture.is_array(item) else 0
            if address:
                member = new_cell(slot, identity(item))
                block = capture.block_at(address)
                step = capture.place(block, cell.object_id, 0, member.object_id)
                if step is None:
                    step = capture.turned_up(run, block, slot, AS_KEEP, member.object_id)
                    capture.put(cell.object_id, step)
                member.step = step
                capture.about_to_write(member, step, item)
                cell.members.append(member)

    def forget_dead_items(self, run: Run, sequence: Any) -> None:
        """A library's new arrays, as from `q, r = qr(a)`, may have the addresses of dead ones."""
        capture = self.capture
        for position in range(min(len(sequence), MAX_KEEPS)):
            item = sequence[position]
            if capture.is_array(item) and references(item) == UNSHARED + 1:
                block = capture.blocks.get(capture.address_of(item))
                if block is not None and block.touched <= run.clock:
                    block.forget()

    def recalled(self, run: Run, slot: Slot, obj: object) -> Step | None:
        capture = self.capture
        object_id = identity(obj)
        assert slot.variable is not None
        step = capture.bound(slot.variable, 0 if slot.is_free else run.frame)
        if step is not None and capture.is_current(step, object_id):
            step.block.touched = capture.clock
            passed = step.block.passed
            is_a_new_call = slot.is_inner and passed is not None and passed.passed_at > step.clock
            if not is_a_new_call or step.link != AS_PARAMETER:
                return step
        # It was bound by a lambda, a `with`, an import, or a statement that had shown no array.
        address = capture.address_of(obj)
        if not address:
            return None
        block = capture.block_at(address)
        step = self.received(run, slot, block, object_id) if slot.is_inner else None
        if step is None:
            step = capture.turned_up(run, block, slot, AS_NAME, object_id)
        capture.bind(slot.variable, run.frame, step)
        return step

    def received(self, run: Run, slot: Slot, block: Block, object_id: int) -> Step | None:
        argument = self.capture.argument(block, object_id)
        if argument is None or argument.step is None:
            return None
        argument.is_received = True
        argument.slot.is_passed_on = True
        take_up(argument.slot)
        step = self.capture.fork(run, argument.step, slot, AS_PARAMETER, object_id)
        step.argument = argument
        return step

    def result(self, run: Run, slot: Slot, obj: object, is_temporary: bool) -> Step | None:
        """Of a call, operator, subscript, attribute or choice."""
        capture = self.capture
        object_id = identity(obj)
        address = capture.address_of(obj)
        if not address:
            return None
        own = capture.own_block_at(address)
        if slot.kind == OPERATOR and is_temporary:  # NumPy reuses a dying operand
            return capture.birth(run, own, slot, object_id, True)
        block = capture.outermost(own)
        offered = block.offered
        if offered is not None and offered.clock > run.clock and offered.object_id == object_id:
            take_up(offered.slot)
            return offered
        for number in slot.inputs:
            given = run.cell(number)
            if given is None or given.step is None or given.step.clock < given.step.block.born:
                continue
            if given.step.block is not block and given.start == address:
                own.forget()
                own.within = given.step
                block = given.step.block
            if given.step.block is block:
                block.is_lent |= given.is_ndarray != capture.is_ndarray(obj)
                if run.is_inspected or not given.is_temporary:  # or its address may be reused
                    self.note_outcome(run, slot, obj, True)
                return self.shared(run, slot, given, given.step, object_id)
        owner = run.cell(slot.target)
        is_fetched = slot.kind == ATTRIBUTE or (owner is not None and owner.is_container)
        if owner is not None and is_fetched and not is_temporary:
            return self.fetched(run, slot, block, owner.object_id, object_id)
        if is_temporary:
            self.note_outcome(run, slot, obj, False)
            return capture.birth(run, own, slot, object_id, True)
        return capture.turned_up(run, block, slot, AS_GUESS, object_id)

    def note_outcome(self, run: Run, slot: Slot, result: object, shares: bool) -> None:
        """Count a copy where the last inspection saw sharing, or the reverse."""
        if run.is_inspected:
            slot.shares = shares
        elif shares != slot.shares and slot.is_listed:
            slot.exceptions += 1
            if not shares:
                slot.exceptional_bytes += self.capture.analysis.size_of(result)
            slot.turns += 1
            if _is_a_power_of_two(slot.turns):  # ever more seldom
                self.owed = max(self.owed, 1)
        elif slot.is_measured and not shares:
            size = self.capture.analysis.size_of(result)
            slot.measured += 1
            slot.measured_bytes += size
            slot.largest = max(slot.largest, size)

    def shared(self, run: Run, slot: Slot, given: Cell, source: Step, object_id: int) -> Step:
        if given.slot.is_written or slot.kind == CHOICE:  # `x.add_(1)` gives `x` back
            return source
        if not given.slot.is_indexed:
            given.slot.is_passed_on = True
        if slot.is_view:
            return source
        return self.capture.fork(run, source, slot, AS_CALL, object_id)

    def fetched(self, run: Run, slot: Slot, block: Block, holder: int, object_id: int) -> Step:
        capture = self.capture
        step = capture.place(block, holder, slot.name, object_id)
        if step is None:
            step = capture.turned_up(run, block, slot, AS_NAME if slot.name else AS_KEEP, object_id)
            capture.put(holder, step)
        return step

    def binding(self, run: Run, slot: Slot, obj: object) -> Step | None:
        """Gives the step that the array came from."""
        capture = self.capture
        object_id = identity(obj)
        source = run.cell(slot.source)
        step = None
        if source is not None and source.step is not None and source.object_id == object_id:
            step = capture.fork(run, source.step, slot, slot.link, object_id)
        else:
            address = capture.address_of(obj)
            if not address:
                return None
            block = capture.block_at(address)
            if slot.link == AS_PARAMETER:
                step = self.received(run, slot, block, object_id)
            else:
                parent = self.item_source(run, slot, source, block, object_id)
                if parent is not None:
                    step = capture.fork(run, parent, slot, slot.link, object_id)
            if step is None:
                parent = capture.turned_up(run, block, slot, AS_GUESS, object_id)
                step = capture.fork(run, parent, slot, slot.link, object_id)
        assert slot.variable is not None
        capture.bind(slot.variable, run.frame, step)
        return step.parent

    def item_source(
        self, run: Run, slot: Slot, source: Cell | None, block: Block, object_id: int
    ) -> Step | None:
        """Where a loop's item, or one that was unpacked, came from."""
        capture = self.capture
        whole = None  # an array whose rows these are
        holder = 0
        since = 0
        if source is not None:
            whole = source.step
            holder = source.object_id
            since = run.clock if source.is_temporary else 0  # a new tuple may have an old id
        elif slot.loop is not None:
            loop = capture.bound(slot.loop, run.frame)
            if loop is not None:
                whole = loop.parent
                holder = loop.object_id
                offered = block.offered
                if offered is not None and offered.object_id == object_id:
                    if offered.clock > loop.checked:  # yielded since the last pass began
                        take_up(offered.slot)
                        return offered
                if slot.is_last:
                    loop.checked = capture.clock
        if whole is not None:
            return whole if whole.block is block and whole.clock >= block.born else None
        place = capture.place(block, holder, 0, object_id)
        return place if place is not None and place.clock >= since else None

    def loop_over(self, run: Run, slot: Slot, whole: Step | None, holder: int) -> None:
        """A step that is no fork: it only remembers what the loop runs over."""
        loop = new_step(NO_BLOCK, whole, slot, AS_NEW, self.capture.clock)
        loop.object_id = holder
        loop.checked = run.clock
        assert slot.loop is not None
        self.capture.bind(slot.loop, run.frame, loop)

    def leave(self, run: Run, slot: Slot, step: Step, object_id: int) -> None:
        capture = self.capture
        block = step.block
        if block.written_at:
            capture.note_use(step, block.written_at, True)
        is_a_local = step.link == AS_NAME and step.holder == run.frame and not step.slot.is_free
        if block.holders == 1 and is_a_local and slot.link == AS_RETURN:
            block.holders = 0  # the variable ends with its call
        block.offered = capture.fork(run, step, slot, AS_RETURN, object_id)

    def pack(self, run: Run, slot: Slot, display: Cell) -> None:
        parts = [run.cell(number) for number in reversed(slot.inputs)]
        for part in reversed(parts):
            if part is not None and part.step is not None:
                step = self.keep(run, slot, part, part.step, display.object_id)
                if slot.leaves:
                    step.block.offered = step
                if display.parts is None:
                    display.parts = []
                display.parts.append(step)

    def keep(self, run: Run, slot: Slot, cell: Cell, source: Step, holder: int) -> Step:
        capture = self.capture
        block = source.block
        if block.written_at and (slot.is_lasting or slot.leaves):
            capture.note_use(source, block.written_at, True)
        step = capture.fork(run, source, slot, AS_KEEP, cell.object_id)
        if slot.is_lasting:
            block.kept_at = capture.clock
            if block.written_at and slot.kept_again_in != capture.round:
                self.notice_a_history(slot, block)
        capture.put(holder, step)
        return step

    def notice_a_history(self, slot: Slot, block: Block) -> None:
        """If it has kept these bytes before, with other content, the analysis is to look."""
        for earlier in block.places or ():
            if earlier.slot is slot and earlier.clock < block.written_at:
                slot.kept_again_in = self.capture.round
                self.owed = max(self.owed, 2)
                return

    def keep_in(self, run: Run, slot: Slot, container: Cell | None, kept: Cell | None) -> None:
        if container is None or kept is None or not container.is_container:
            return
        if kept.step is not None:
            self.keep(run, slot, kept, kept.step, container.object_id)
        for step in kept.parts or ():
            step.outer = container.object_id

    def end_call(self, run: Run, slot: Slot) -> None:
        capture = self.capture
        for number in reversed(slot.inputs):
            cell = run.cell(number)
            if cell is not None and cell.step is not None and cell.passed_at:
                capture.land(cell, cell.step.block)
        for number in slot.writes:
            cell = run.cell(number)
            capture.write(run, slot, cell, None)
            if cell is not None and cell.members is not None:
                for member in cell.members:
                    capture.write(run, slot, member, None)
        if slot.source >= 0:
            self.keep_in(run, slot, run.cell(slot.target), run.cell(slot.source))

    def peek(self, run: Run, slot: Slot, owner: Cell, obj: object, key: object) -> None:
        """For `a.b += c` and `a[k] += c`, look at what Python is about to fetch."""
        capture = self.capture
        item = capture.analysis.peek(slot.site, obj, key)
        address = capture.address_of(item) if capture.is_array(item) else 0
        if not address:
            return
        self.has_arrays = True
        cell = new_cell(slot, identity(item))
        step = self.fetched(run, slot, capture.block_at(address), owner.object_id, cell.object_id)
        cell.step = step
        owner.item = cell
        if step.block.written_at:
            self.read(run, slot, step, item)
        capture.about_to_write(cell, step, item)
        step.block.is_being_updated = not run.is_inspected

    def store(self, run: Run, slot: Slot, obj: object) -> None:
        """The end of an assignment to an attribute or item, or of an augmented one."""
        capture = self.capture
        owner = run.cell(slot.target)
        stored = run.cell(slot.source)
        if slot.kind == UPDATE and slot.variable is not None:
            self.updated(run, slot, owner, obj)
        elif owner is None:
            return
        elif slot.kind == STORE_ATTRIBUTE:
            self.store_attribute(run, slot, owner, stored)
        elif owner.item is not None:
            capture.write(run, slot, owner.item, None)
        elif owner.step is not None:
            capture.write(run, slot, owner, run.cell(slot.index))
        elif slot.kind == STORE_ITEM:
            self.keep_in(run, slot, owner, stored)

    def store_attribute(self, run: Run, slot: Slot, owner: Cell, stored: Cell | None) -> None:
        capture = self.capture
        if owner.step is not None:  # as `tensor.data = other`, after which it lies elsewhere
            if stored is not None and stored.step is not None and slot.is_view:
                if stored.step.block is not owner.step.block:
                    owner.step.object_id = 0
        elif stored is not None and stored.step is not None:
            block = stored.step.block
            if block.written_at:
                capture.note_use(stored.step, block.written_at, True)
            step = capture.fork(run, stored.step, slot, AS_NAME, stored.object_id)
            capture.put(owner.object_id, step)
        elif slot.is_unpacked:  # the item has no probe, and may be the array that it had
            if len(capture.unpacked) >= MAX_BLOCKS:
                capture.unpacked = {}
            capture.unpacked[owner.object_id, slot.name] = capture.clock

    def updated(self, run: Run, slot: Slot, before: Cell | None, obj: object) -> None:
        """After `x += y`, with the new `x`."""
        capture = self.capture
        if not capture.is_array(obj):
            return
        self.shows_array(run, slot)
        object_id = identity(obj)
        if before is not None and before.step is not None and before.object_id == object_id:
            capture.write(run, slot, before, None)
            return
        address = capture.address_of(obj)
        if address:
            made = capture.birth(run, capture.own_block_at(address), slot, object_id, True)
            assert slot.variable is not None
            step = capture.fork(run, made, slot, AS_NAME, object_id)
            capture.bind(slot.variable, run.frame, step)

    def read(self, run: Run, slot: Slot, step: Step, obj: object) -> None:
        capture = self.capture
        block = step.block
        if slot.is_passed_on:
            return
        if step.checked < block.written_at:
            if run.is_inspected:
                step.checked = block.written_at
            else:
                strokes = capture.new_divergences(slot, step)
                if strokes is not None:
                    capture.analysis.diverged(frame_with(run.frame), slot, obj, step, strokes)
        if slot.is_looked_at:
            capture.note_use(step, block.written_at, slot.is_used)


def _bit(number: int) -> int:
    bit = 1
    return bit << number


def _is_a_power_of_two(count: int) -> bool:
    return count & (count - 1) == 0


def _plain_index(index: Any) -> Any:
    """A basic index as a tuple that is harmless to hold, or else False."""
    parts = index if type(index) is tuple else (index,)
    for part in parts:
        if type(part) is slice:
            if not (_is_plain(part.start) and _is_plain(part.stop) and _is_plain(part.step)):
                return False
        elif not _is_plain(part) and part is not Ellipsis:
            return False
    return parts


def _is_plain(end: object) -> bool:
    return end is None or type(end) is int


NO_BLOCK = Block(0)
