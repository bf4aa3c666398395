"""The probes of one statement: what each does with the value that it is handed.

Rewritten code calls `begin` before an execution, and `see` or `note` with each value. A `Slot` says
what a probe is for. The probe finds the reference that its value came by, leaves a `Cell` for the
probes after it, and records any fork, write or read. In an inspected execution it then hands the
cell on to the inspection. One that meets something new is inspected from that probe on.

A statement that has run often with no array **sleeps**: it runs as it was written, with only a
`glance` at the names that it binds. It wakes when an array turns up there, or in a name it uses.
"""

from __future__ import annotations

from typing import Any

from .arriving import begin_loop, bind_name, made, make_lasting, named, recalled, result
from .following import Capture, key_of, place_key, wake_users
from .keeping import items_of, keep_value, note_keep
from .log import THREADS_RUN_FREE
from .peeking import array_flags, callers_frame, callers_identity, frame_with, identity, references
from .records import (
    AS_CALL,
    AS_KEEP,
    AS_NAME,
    AS_RETURN,
    AS_VIEW,
    BIND,
    CALL,
    CONTAINER,
    FOREIGN,
    INDEX,
    MODEL,
    NAME,
    NDARRAY,
    NO_BLOCK,
    NUMBER,
    OBJECT,
    PLAIN,
    STORE_ATTRIBUTE,
    TENSOR,
    UPDATE,
    Block,
    Call,
    Cell,
    Reference,
    Routine,
    Run,
    Slot,
    Variable,
    new_cell,
)

PATIENCE = 32  # executions in a round, after which what forks nothing may be skipped
SEASONED = 256  # executions in all, after which the same holds in a round that is not afresh
FIRST_LOOKS = 1  # inspections of a statement that has never run, in any round
REVISIT = 16384  # executions after which a round that is not afresh inspects a statement anyway
MAX_SEARCH = 64  # inspections in a row, to meet a branch that only the capture has seen
MAX_YIELDS = 16
MAX_RUNS = 64  # of one statement, under way at once
IS_WRITABLE = 0x400  # NumPy's flag


def _count_references(value: object) -> int:
    return references(value)


UNSHARED: int = _count_references(object())  # for a value that only a probe holds


class Tap:
    """The probes of one statement. Rewritten code calls `begin`, `see`, `note` and `glance`."""

    def __init__(self, capture: Capture, gate: Any, slots: list[Slot], routine: Routine) -> None:
        self.capture = capture
        self.gate = gate
        self.slots = slots
        self.routine = routine
        self.mentions: list[Slot] = []  # those of its probes that read a variable or an attribute
        self.round = -1
        self.executions = 0
        self.before_round = 0  # the executions in earlier rounds
        self.skipped = 0  # those that ran with no probes
        self.due = 0  # the next execution to inspect
        self.owed: int = FIRST_LOOKS  # executions to inspect before that in any case
        self.uninspected_at = 0
        self.is_entry = False  # it binds a function's parameters
        self.has_arrays = False  # so it never sleeps
        self.has_branches = False
        self.only_reads = False  # it writes nothing, and observed code uses no fork of its
        self.is_hot = False  # the present execution may skip what only reads
        self.feeds: Tap | None = None  # the statement that only joins what it yields
        self.run: Run | None = None
        self.parked: dict[int, Run] = {}  # those of other frames, as in a recursion

    def wake(self) -> None:
        self.has_arrays = True
        self.gate.hex = self.gate.lower = False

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
        if capture.owed > 0:
            capture.owed -= 1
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
        capture = self.capture
        try:
            is_inspected = self.count()
            is_repeated = not is_inspected and not capture.is_metering and self.has_run_often()
            is_hot = is_repeated and capture.clock > capture.log.alert_until
            if is_hot and self.has_arrays and self.may_meet_news():
                is_hot = False
            self.set_hot(is_hot)
            is_awake = self.has_arrays or (self.is_entry and capture.is_calling)
            is_unheard = self.only_reads or (self.feeds is not None and self.feeds.is_hot)
            if (is_repeated and not is_awake) or (is_hot and is_unheard):
                self.skipped += 1
                return True
            self.start(callers_frame(), is_inspected)
        except RecursionError:
            return True
        return False

    def set_hot(self, is_hot: bool) -> None:
        if is_hot != self.is_hot:
            self.is_hot = is_hot
            self.gate.is_hot = is_hot

    def doubt(self) -> None:
        """Have the execution that is under way inspected, from its next probe on."""
        self.set_hot(False)
        if self.run is not None:
            self.run.has_doubts = True

    def may_meet_news(self) -> bool:
        try:
            for slot in self.mentions:
                variable: Variable = slot.variable  # type: ignore[assignment]
                latest: Reference | None = variable.latest  # which another thread may clear
                if variable.has_arrays and latest is not None:
                    if self.capture.log.may_meet_news(slot, latest):
                        return True
                    if self.may_race(slot, latest.block, 0):
                        return True
        except Exception as error:
            self.capture.analysis.failed(error)
        return False

    def may_race(self, slot: Slot, block: Block, attempt: int) -> bool:
        """Only the first few meetings with work in flight on a GPU are news, and ever fewer."""
        if block.in_flight is None or not self.capture.analysis.may_race(block, slot.is_written):
            return False
        return self.capture.log.is_news(-2 * slot.serial - attempt)

    def begin_first(self, frame: Any) -> None:
        """The first execution, which comes by way of the gate."""
        self.start(frame, self.count())

    def start(self, frame: Any, is_inspected: bool) -> None:
        capture = self.capture
        try:
            run = self.new_run(frame)
        except Exception as error:
            self.abandon()
            capture.analysis.failed(error)
            return
        if is_inspected:
            run.is_inspected = capture.analysis.begin(self.gate, frame, run, None)
        elif capture.is_metering:
            capture.analysis.statement_begins(self.gate, frame)

    def new_run(self, frame: Any) -> Run:
        capture = self.capture
        run: Run = Run.__new__(Run)
        run.frame = identity(frame)
        run.clock = run.probed_at = capture.clock
        call: Call | None = None if self.is_entry else capture.call_in(frame)
        if call is None:
            call = capture.enter(frame, self.routine)
        run.call = call
        capture.call = call
        if self.is_entry:
            run.arguments = capture.arguments_of(run.call)
        capture.is_calling = False
        earlier = self.run
        self.run = run
        if THREADS_RUN_FREE:
            self.park(run)
        elif earlier is not None and earlier.frame != run.frame:
            self.park(earlier)
        return run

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

    def glance(self, *values: object) -> None:
        """After an execution with no probes, at what each of its names has been given."""
        try:
            for value in values:
                if self.capture.memory.kind_of(value) >= FOREIGN:
                    break
            else:
                return
            self.wake()
            self.start(callers_frame(), False)
            names = [slot.number for slot in self.slots if slot.kind == BIND]
            for position in range(len(values)):
                self.probe(callers_identity(), names[position], values[position], False, None)
        except RecursionError:
            self.abandon()

    def abandon(self) -> None:
        self.run = None
        self.gate.pending.clear()

    def probe(self, frame: int, number: int, obj: object, is_temporary: bool, key: object) -> None:
        run: Run | None = self.run
        if run is None or run.frame != frame:
            run = self.parked.get(frame)
            if run is None:
                return
        capture = self.capture
        slot: Slot = self.slots[number]
        if slot.is_branch:
            self.count_branch(run, slot)
        if capture.is_metering and slot.is_last and not run.is_inspected:
            capture.analysis.statement_ends()
        if slot.is_muted and self.is_hot and not run.is_inspected:
            return
        kind = PLAIN if slot.kind == INDEX else capture.memory.kind_of(obj, slot)
        if slot.subscripted >= 0:
            try:
                self.select(run, slot, obj)
            except Exception as error:
                capture.analysis.failed(error)
        if kind <= NUMBER and not run.is_inspected:
            if not slot.is_needed:
                return
            kind = PLAIN
        capture.clock += 1
        if slot.is_last:
            if run is self.run:
                self.run = None
            if self.parked:
                self.parked.pop(frame, None)
        cell = new_cell(slot, identity(obj), kind)
        cell.is_temporary = is_temporary
        try:
            self.record(run, cell, obj, key)
        except Exception as error:
            capture.analysis.failed(error)
        if run.is_inspected:
            capture.analysis.see(self.gate, frame_with(frame), cell, obj)
            if cell.item is not None:
                cell.item.fetched = None
        else:
            self.uninspected_at = capture.clock
        if slot.is_zeroed and (type(obj) is list or type(obj) is tuple):
            capture.analysis.zeroed(obj)
        if run.has_writes and (slot.kind == CALL or slot.kind > BIND):
            try:
                self.finish_writes(run, cell)
            except Exception as error:
                capture.analysis.failed(error)
        run.probed_at = capture.clock
        if slot.is_last:
            run.call.pending = None
            run.end()

    def count_branch(self, run: Run, slot: Slot) -> None:
        """One that no inspection has met is searched for, each time that its count doubles."""
        slot.runs += 1
        if run.is_inspected:
            return
        slot.uninspected_runs += 1
        if self.has_arrays and slot.runs == slot.uninspected_runs and _is_a_power_of_two(slot.runs):
            self.owed = max(self.owed, min(2 * self.executions // slot.runs, MAX_SEARCH))

    def inspect_from(self, run: Run, cell: Cell) -> None:
        if not run.is_inspected:
            frame = frame_with(run.frame)
            run.is_inspected = self.capture.analysis.begin(self.gate, frame, run, cell)

    def record(self, run: Run, cell: Cell, obj: object, key: object) -> None:
        capture = self.capture
        slot = cell.slot
        if cell.kind >= CONTAINER:
            self.note_kind(run, cell, obj)
        if slot.kind > BIND:
            self.store(run, cell, obj)
        elif cell.kind == PLAIN:
            if obj is slot.option and obj is not None:
                capture.permit(run.call, slot, frame_with(run.frame))
                self.has_arrays = True
                self.only_reads = False
        elif slot.kind == BIND:
            bind_name(capture, run, cell, obj)
            self.check_rollback(run, cell, cell.reference)
        else:
            if slot.kind == NAME:
                cell.reference = recalled(capture, run, cell, obj)
            else:
                cell.reference = result(capture, run, cell, obj)
                if cell.kind >= TENSOR:
                    self.note_outcome(run, cell, cell.reference, obj)
            run.add(cell)
            if not run.is_inspected and (slot.is_a_side or cell.block.in_flight is not None):
                self.follow_on_a_gpu(run, cell, obj)
            self.pass_on(run, cell, cell.reference, obj, key)
        if slot.kind == CALL:
            self.end_call(run, cell)
        if run.has_doubts:
            self.inspect_from(run, cell)

    def follow_on_a_gpu(self, run: Run, cell: Cell, obj: object) -> None:
        slot = cell.slot
        if slot.is_a_side and cell.kind == TENSOR:
            if not self.is_out_of_reach(run, cell):
                cell.side = self.capture.analysis.side_of(cell, obj)
        elif (slot.is_read or slot.is_written) and self.may_race(slot, cell.block, 1):
            self.inspect_from(run, cell)

    def is_out_of_reach(self, run: Run, cell: Cell) -> bool:
        """It is a side of a copy that nothing else in the program could race with."""
        slot = cell.slot
        if slot.copies_to != slot.number:
            return slot.is_plain_upload and cell.is_temporary and cell.block.holders == 0
        source = run.cell(slot.copies_from)
        return source is None or source.side is None

    def note_kind(self, run: Run, cell: Cell, obj: object) -> None:
        """The first array of a kind at a probe is news, and so is the first that is read-only."""
        slot = cell.slot
        cell.is_read_only = cell.kind == NDARRAY and not array_flags(obj) & IS_WRITABLE
        bit = 1 << (NDARRAY + 1 if cell.is_read_only else cell.kind)
        if slot.shown & bit:
            return
        slot.shown |= bit
        if cell.kind >= FOREIGN:
            self.has_arrays = True
            if not slot.is_receiver:
                wake_users(slot.variable)
            self.inspect_from(run, cell)

    def pass_on(self, run: Run, cell: Cell, reference: Reference, obj: object, key: object) -> None:
        """Prepare for what the statement is about to do with a value."""
        capture = self.capture
        slot = cell.slot
        if slot.is_read and cell.block is not NO_BLOCK:
            self.read(run, cell, reference)
        elif cell.kind == CONTAINER and capture.log.outdated and not slot.is_written:
            if not run.is_inspected and capture.log.has_news_in(slot, cell.object_id, 0):
                self.inspect_from(run, cell)
        if slot.is_written and cell.kind >= TENSOR:
            capture.log.about_to_write(run, cell, obj)
        elif slot.is_written and slot.is_argument and cell.kind == CONTAINER:
            self.about_to_write_each(run, cell, reference, obj)
        if slot.item is not None and (cell.kind < TENSOR or not slot.is_written):
            self.peek(run, slot.item, cell, reference, obj, key)
        layer = slot.callee_slot
        if layer is not None and layer.variable is not None and layer.variable.has_arrays:
            if cell.kind == MODEL or cell.kind == OBJECT:
                self.call_layer(run, layer, cell)
        if slot.is_argument:
            cell.is_pending = True
            run.call.pending = cell
            run.call.pending_at = capture.clock
            capture.is_calling |= reference.parts is not None or reference.carries
        elif slot.leaves:
            self.leave(run, cell, reference)
        elif slot.loop is not None:
            begin_loop(capture, run, cell)

    def call_layer(self, run: Run, slot: Slot, owner: Cell) -> None:
        """In `self.target(x)` the model has no probe, and is known from the store that named it."""
        place: Reference | None = self.capture.layers.get(place_key(owner.object_id, slot.key, 0))
        if place is None or place.holder != owner.object_id or not place.block.is_alive():
            return
        cell = owner.item = new_cell(slot, place.object_id, MODEL)
        cell.block = place.block
        cell.reference = place
        if run.is_inspected:
            return
        if cell.block.written_at and self.capture.log.meets_news(slot, place):
            self.inspect_from(run, owner)
        else:
            self.capture.note_run(place)

    def select(self, run: Run, slot: Slot, index: object) -> None:
        owner = run.cell(slot.subscripted)
        if owner is None:
            return
        if owner.kind < TENSOR:
            owner.key = key_of(index)
            owner.is_sliced = type(index) is slice
        elif owner.sketch is not None and owner.slot.awaits_index:
            self.capture.log.note_content(owner, _plain_index(index))

    def about_to_write_each(self, run: Run, cell: Cell, holder: Reference, obj: object) -> None:
        """As `torch._foreach_add_` does."""
        capture = self.capture
        cell.members = []
        for key, item in () if run.is_inspected else items_of(obj, 1 << 62):
            if capture.memory.kind_of(item) >= TENSOR:
                member = capture.located(run, cell.slot, item)
                member.reference = capture.fetch(run, holder, member, key_of(key), AS_KEEP)
                capture.log.about_to_write(run, member, item)
                cell.members.append(member)

    def note_outcome(self, run: Run, cell: Cell, came_by: Reference, obj: object) -> None:
        """Count a copy where the last inspection saw sharing, or the reverse."""
        slot = cell.slot
        shares: bool = came_by.link is AS_VIEW or came_by.link is AS_CALL
        if came_by.slot is not slot or not (shares or came_by.parent is None):
            return
        if run.is_inspected:
            slot.shares = shares
        elif shares != slot.shares and slot.is_listed:
            slot.exceptions += 1
            if not shares:
                slot.exceptional_bytes += self.capture.analysis.size_of(obj)
            slot.turns += 1
            if _is_a_power_of_two(slot.turns):  # ever more seldom
                self.owed = max(self.owed, 1)
        elif slot.is_measured and not shares:
            size: int = self.capture.analysis.size_of(obj)
            slot.measured += 1
            slot.measured_bytes += size
            slot.largest = max(slot.largest, size)

    def leave(self, run: Run, cell: Cell, source: Reference) -> None:
        capture = self.capture
        block = cell.block
        is_returned = cell.slot.link is AS_RETURN
        capture.log.note_use(source, True, capture.clock)
        is_a_local = source.link is AS_NAME and source.call is run.call and not source.slot.is_free
        if block.holders == 1 and is_a_local and is_returned:
            block.holders = 0  # the variable ends with its call
        if source.parts is not None:
            for part in source.parts:
                if part.block.root is not None:
                    capture.log.note_use(part, True, capture.clock)
                    part.block.offered = part
                    part.block.offered_at = capture.clock
                    if not is_returned and part.packed and part.clock > run.clock:
                        note_keep(capture, part, None)
        cell.made = block.offered = capture.derive(run, source, cell.slot, AS_RETURN)
        block.offered_at = capture.clock
        capture.settle(cell.made)
        if not is_returned and block is not NO_BLOCK:
            block.holders += 1
            note_keep(capture, cell.made, None)
            if block.written_at:
                capture.yields = [*capture.yields[1 - MAX_YIELDS :], cell.made]

    def end_call(self, run: Run, ending: Cell) -> None:
        capture = self.capture
        slot = ending.slot
        capture.is_calling = False
        if slot.copies_from >= 0 and not run.is_inspected:
            self.end_copy(slot, run.cell(slot.copies_from), run.cell(slot.copies_to))
        receiver = run.cell(slot.target)
        may_keep = ending.kind == OBJECT or (receiver is not None and receiver.kind == OBJECT)
        for number in reversed(slot.inputs):
            cell = run.cell(number)
            if cell is not None:
                cell.is_pending = False
                if may_keep and cell.block is not NO_BLOCK and not cell.slot.is_taken_up:
                    cell.block.handed = cell.reference
        if slot.source >= 0:
            self.keep_in(run, slot, receiver, run.cell(slot.source))

    def end_copy(self, call: Slot, source: Cell | None, target: Cell | None) -> None:
        if source is not None and target is not None:
            if source.side is not None and target.side is not None:
                self.capture.analysis.copied(call, source.side, target.side)

    def keep_in(self, run: Run, slot: Slot, container: Cell | None, kept: Cell | None) -> None:
        if container is None or kept is None or container.reference is None:
            return
        if container.kind == CONTAINER:
            holder = container.reference
            keep_value(self.capture, run, slot, kept, holder, slot.key or container.key)
            if holder.parts is not None:
                wake_users(container.slot.variable)

    def peek(
        self, run: Run, slot: Slot, owner: Cell, holder: Reference, obj: object, key: object
    ) -> None:
        """For `a.b += c` and `a[k] += c`, look at what Python is about to fetch."""
        capture = self.capture
        is_named = slot.variable is not None and slot.variable.has_arrays
        if not (run.is_inspected or slot.shown or is_named or holder.parts is not None):
            return
        item = capture.analysis.peek(slot.site, obj, key)
        cell = new_cell(slot, identity(item), capture.memory.kind_of(item))
        if cell.kind >= CONTAINER:
            self.note_kind(run, cell, item)
        elif cell.kind == PLAIN or not run.is_inspected:
            return
        capture.locate(run, cell, item)
        link = AS_NAME if slot.kind == STORE_ATTRIBUTE else AS_KEEP
        cell.reference = capture.fetch(run, holder, cell, slot.key or key_of(key), link)
        owner.item = cell
        if cell.block is not NO_BLOCK:
            if cell.block.written_at and not run.is_inspected:
                if capture.log.meets_news(slot, cell.reference):
                    self.inspect_from(run, owner)
            capture.log.about_to_write(run, cell, item)
            cell.block.is_being_updated = run.has_writes = True
        cell.fetched = item if run.is_inspected else None

    def store(self, run: Run, cell: Cell, obj: object) -> None:
        """The end of an assignment to an attribute or item, or of an augmented one."""
        slot = cell.slot
        owner = run.cell(slot.target)
        stored = run.cell(slot.source)
        if slot.kind == UPDATE and slot.link is AS_NAME:
            if owner is not None and owner.object_id == cell.object_id:
                self.keep_in(run, slot, owner, stored)
            elif cell.kind != PLAIN:  # the operator has made a new object
                self.capture.locate(run, cell, obj)
                cell.is_temporary = True
                cell.reference = made(self.capture, run, cell, obj)
                named(self.capture, run, cell, cell.reference)
        elif owner is None or owner.reference is None:
            return
        elif slot.kind == UPDATE:
            self.keep_in(run, slot, owner.item, stored)
        elif slot.kind != STORE_ATTRIBUTE:
            slot.is_spreading = owner.is_sliced
            self.keep_in(run, slot, owner, None if slot.is_unpacked else stored)
        elif stored is not None and stored.reference is not None:
            if not slot.is_unpacked:
                self.store_attribute(run, cell, owner, stored.reference, stored.slot)
            elif stored.reference.parts is not None:  # the item has no probe of its own
                for part in stored.reference.parts:
                    if part.key == slot.position and part.holder == stored.object_id:
                        self.store_attribute(run, cell, owner, part, None)

    def store_attribute(
        self, run: Run, cell: Cell, owner: Cell, source: Reference, given: Slot | None
    ) -> None:
        capture = self.capture
        slot = cell.slot
        if owner.kind >= TENSOR and slot.is_view:  # `tensor.data = other`
            return
        place = cell.made = capture.derive(run, source, slot, AS_NAME)
        place.source = given
        place.is_given_whole = True
        make_lasting(place)
        replaced: Reference | None = capture.put(place, owner.object_id, slot.key)
        if replaced is not None and owner.reference is not None:
            replaced = replaced if replaced.clock >= owner.reference.made_at else None
        if source.block is not NO_BLOCK or source.parts is not None:
            wake_users(slot.variable)
            capture.note_latest(slot.variable, place)  # type: ignore[arg-type]
        if source.block is not NO_BLOCK:
            capture.log.note_use(source, True, capture.clock)
            note_keep(capture, place, replaced)
            cell.replaced = replaced
            self.check_rollback(run, cell, source)

    def check_rollback(self, run: Run, cell: Cell, source: Reference | None) -> None:
        """A name that is given the bytes that it has may be meant to get earlier values back."""
        if cell.replaced is None or source is None or run.is_inspected:
            return
        if cell.slot.link is not AS_NAME or not source.block.written_at:
            return
        if cell.replaced.holder or source.stems_from(cell.replaced):
            checked = source.fork().checked
            if self.capture.log.meets_news(cell.slot, source):
                self.inspect_from(run, cell)
            source.fork().checked = checked

    def finish_writes(self, run: Run, ending: Cell) -> None:
        log = self.capture.log
        clock = self.capture.clock
        slot = ending.slot
        for number in slot.inputs:
            cell = run.cell(number)
            if cell is None:
                continue
            if cell.item is not None and slot.kind != CALL:
                log.finish_write(run, slot, cell.item, None, clock)
            elif cell.members is not None:
                for member in cell.members:
                    log.finish_write(run, slot, member, None, clock)
            elif cell.sketch is not None and ending.reference is None:
                log.finish_write(run, slot, cell, None, clock)
            elif cell.sketch is not None and slot.kind == CALL:
                # `y = f(x, copy=False)` reads as if it left `x` alone, so the write belongs to `y`.
                is_results = ending.block is cell.block and not slot.is_discarded
                log.finish_write(run, slot, cell, ending.reference if is_results else None, clock)

    def read(self, run: Run, cell: Cell, reference: Reference) -> None:
        capture = self.capture
        slot = cell.slot
        if run.is_inspected:
            return
        has_new_writer = cell.kind == MODEL and slot.weights_met != capture.log.weight_writes
        if has_new_writer or (cell.block.written_at and capture.log.meets_news(slot, reference)):
            if self.feeds is None:
                self.inspect_from(run, cell)
            else:
                self.feeds.doubt()  # the join is what reads it
        elif cell.kind == MODEL and slot.is_argument:
            capture.note_run(reference)
        elif slot.is_looked_at:
            capture.log.note_use(reference, slot.is_used, capture.clock)


def _is_a_power_of_two(count: int) -> bool:
    return count & (count - 1) == 0


def _plain_index(index: Any) -> Any:
    """A basic index as a tuple that is harmless to hold, or else False."""
    parts: tuple[Any, ...] = index if type(index) is tuple else (index,)
    for part in parts:
        if type(part) is slice:
            if not (_is_plain(part.start) and _is_plain(part.stop) and _is_plain(part.step)):
                return False
        elif not _is_plain(part) and part is not Ellipsis:
            return False
    return parts


def _is_plain(end: object) -> bool:
    return end is None or type(end) is int
