"""The writes to each allocation, and the reads that meet one which came by another way.

A read whose reference would have missed a write, had every fork copied, may be a divergence. Its
**shape** is the probes of the write, the read and the forks where their ways part. The first few
of each shape are inspected, and ever fewer after that. The inspection compares the bytes.
"""

from __future__ import annotations

import sys

from .memory import MAX_BLOCKS, Memory
from .peeking import data_pointer, field, new_list, small_copy
from .records import (
    MODEL,
    NDARRAY,
    NO_BLOCK,
    TENSOR,
    UPDATE,
    Block,
    Call,
    Cell,
    Entry,
    Reference,
    Run,
    Slot,
)

MAX_ENTRIES = 24  # for one allocation
THREADS_RUN_FREE = int(not getattr(sys, "_is_gil_enabled", lambda: True)())
MAX_SHAPES = 200_000
MAX_OUTDATED = 8  # items of one container
ALERT = 2000  # probes after a new kind of write, in which no read is skipped
ALWAYS_TOLD = 2  # divergences of one shape
ALWAYS_COMPARED = 256  # stores by one way, at a plain subscript, that change nothing
HAS_CHANGED = -1
HASH_MASK: int = (1 << 42) - 1


def mixed(hashed: int, number: int) -> int:
    return (hashed * 1_000_003 + number) & HASH_MASK


def has_missed_a_write(reference: Reference) -> bool:
    """The latest, which it has not met yet."""
    log = reference.block.log
    if log is None or reference.fork().checked >= reference.block.changed_at:
        return False
    entry: Entry = log[-1]
    return not reference.sees(entry.reference, entry.happened_at)


def to_shorten(log: list[Entry]) -> list[Entry]:
    """With no GIL, `log[-1]` raises if another thread shortens that list at the same moment."""
    return list(log) if THREADS_RUN_FREE else log


class Log:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.analysis = memory.analysis
        self.alert_until = 0
        self.epoch = 0  # it moves on when ways are forgotten
        self.weight_writes = 0  # the ways by which observed code has written to parameters
        self.dropped = 0  # statements whose every write to some allocation has left its log
        self.shapes: dict[int, int] = {}  # how often each was met
        self.ways: dict[int, int] = {}  # the writes by each that changed nothing, or HAS_CHANGED
        self.told: list[int] = []  # the shapes and ways that were new in this round
        # By container: the ids of the items that were written since their keep, with its probe.
        self.outdated: dict[int, dict[int, int]] = {}

    def start_round(self, is_afresh: bool) -> None:
        self.told = []
        if is_afresh:
            self.shapes = {}
            self.ways = {}
            self.epoch += 1

    def tell_again(self) -> None:
        """What was new in this round led to a finding, so the next is to hear of it too."""
        self.epoch += 1
        for key in self.told:
            self.shapes.pop(key, None)
            self.ways.pop(key, None)

    # Writes

    def about_to_write(self, run: Run, cell: Cell, array: object) -> None:
        """Memory with one holder needs no entry, since every later fork stems from the writer."""
        reference = cell.reference
        block = cell.block
        if run.is_inspected or reference is None or cell.kind < TENSOR or block is NO_BLOCK:
            return
        if block.holders <= 1 and not block.is_foreign and not cell.slot.may_be_spared:
            return
        cell.sketch = reference.sketch
        if cell.sketch is None:
            cell.sketch = self.sketch(array, cell.kind)
            above: Reference | None = reference
            while above is not None and above.object_id == cell.object_id and above.sketch is None:
                above.sketch = cell.sketch
                above = above.parent
        run.has_writes = True
        if not cell.slot.awaits_index:
            self.note_content(cell, cell.slot.subscript)

    def sketch(self, array: object, kind: int) -> object:
        if kind != NDARRAY:
            return self.analysis.sketch(array)
        memory = self.memory
        shape = field(memory.shape, array)
        strides = field(memory.strides, array)
        return data_pointer(array), shape, strides, field(memory.itemsize, array), True

    def has_changed_bytes(self, reference: Reference, target: Slot) -> bool:
        """Whether a write by this way is known to have. Until then each one's are compared."""
        way = mixed(reference.way, target.serial)
        if way + self.epoch != target.changing_way and self.ways.get(way) == HAS_CHANGED:
            target.changing_way = way + self.epoch
        return way + self.epoch == target.changing_way

    def note_content(self, cell: Cell, index: object) -> None:
        cell.index = index
        if cell.sketch is None or cell.reference is None:
            return
        if self.has_changed_bytes(cell.reference, cell.slot) and not cell.slot.may_be_spared:
            return
        idle: int = self.ways.get(mixed(cell.reference.way, cell.slot.serial), 0)
        cell.is_idle = bool(index) and idle > ALWAYS_COMPARED  # as a boundary that is set anew
        if not cell.is_idle:
            cell.before = self.content_of(cell)

    def content_of(self, cell: Cell) -> object:
        """Something that differs once the bytes that it is about to write do."""
        block = cell.block
        is_ours = block.is_marked and block.is_alive()
        copied = small_copy(block.owner, self.memory.nbytes) if is_ours else None
        return copied or self.analysis.checksum(cell.sketch, cell.index)

    def finish_write(
        self, run: Run, slot: Slot, cell: Cell, writer: Reference | None, clock: int
    ) -> None:
        reference = cell.reference
        block = cell.block
        block.is_being_updated = False
        if cell.sketch is None or reference is None or block.root is None:
            return
        is_logged = run.is_inspected and block.written_at == clock
        if is_logged or not block.is_alive():
            return
        has_changed = not cell.is_idle
        if cell.before is not None:
            has_changed = cell.before != self.content_of(cell)
        self.note_way(reference, cell.slot, has_changed, clock)
        # A store of what is there already still replaces what another owner has written.
        if not has_changed and not has_missed_a_write(reference):
            return
        entry = self.add(writer or reference, slot, run.call, clock, has_changed)
        entry.sketch = cell.sketch
        entry.index = cell.index
        if slot.kind == UPDATE:
            entry.happened_at = run.probed_at + 1

    def note_way(self, writer: Reference, target: Slot, has_changed: bool, clock: int) -> None:
        """After a new kind of change no read is skipped, since the array may not live long."""
        if self.has_changed_bytes(writer, target):
            return
        way = mixed(writer.way, target.serial)
        if len(self.ways) >= MAX_SHAPES:
            self.ways = {}
        if has_changed:
            self.ways[way] = HAS_CHANGED
            self.told.append(way)
            self.alert_until = clock + ALERT
            self.weight_writes += writer.block.is_trained
        else:
            self.ways[way] = self.ways.get(way, 0) + 1

    def add(
        self, writer: Reference, slot: Slot, call: Call | None, clock: int, may_change: bool
    ) -> Entry:
        block = writer.block
        entry: Entry = Entry.__new__(Entry)
        entry.reference = writer
        entry.slot = slot
        entry.call = call
        entry.may_change = may_change
        entry.clock = entry.happened_at = clock
        tag = writer.fork()
        if tag.checked >= block.written_at:
            tag.checked = clock
        step: Reference | None = writer
        while step is not None:
            if not step.wrote_at:
                step.first_wrote_at = clock
                step.slot.writers += 1
            if not step.is_idle:
                step.is_idle = True
                step.slot.idle_writers += 1
            step.wrote_at = clock
            step = step.parent
        block.written_at = clock
        if may_change:
            block.changed_at = clock
            self.outdate(block, writer)
        log = block.log
        if log is None:
            log = new_list()
        elif len(log) >= MAX_ENTRIES:
            log = to_shorten(log)
            self.make_room(log, slot)
        log.append(entry)
        block.log = log  # only now, so that no other thread finds it empty
        return entry

    def add_step(self, blocks: list[Block], slot: Slot, clock: int) -> None:
        """An optimizer has written these, in code that is not observed."""
        for block in blocks:
            writer: Reference | None = block.trainer or block.home
            is_seen = block.holders > 1 if block.kind == MODEL else block.holders > 0
            if writer is None or not is_seen or block.written_at == clock:
                continue
            if self.is_in_a_row(block, writer, slot):
                log = to_shorten(block.log)  # type: ignore[arg-type]
                log.pop()
                block.log = log
            self.add(writer, slot, None, clock, True)

    def is_in_a_row(self, block: Block, writer: Reference, slot: Slot) -> bool:
        """Of steps with no probe of the memory between them, only the first and last tell."""
        log = block.log
        if log is None or len(log) < 2:
            return False
        first: Entry = log[-2]
        latest: Entry = log[-1]
        is_alike = first.slot is slot and latest.slot is slot and latest.reference is writer
        return is_alike and latest.past is None and block.touched < first.clock

    def make_room(self, log: list[Entry], slot: Slot) -> None:
        """A busy statement must not push out the one write of another."""
        entry: Entry
        for position, entry in enumerate(log):
            if entry.slot is slot:
                del log[position : position + 1]  # another thread may have shortened it
                return
        slots = [entry.slot for entry in log]
        repeated = [n for n in range(len(slots)) if slots.count(slots[n]) > 1]
        self.dropped += not repeated
        position = repeated[0] if repeated else 0
        del log[position : position + 1]

    def outdate(self, block: Block, writer: Reference) -> None:
        """Note the places in containers that this write is the first to change from outside."""
        kept = block.kept
        if kept is None:
            return
        block.kept = None
        for keep in kept:
            if not writer.stems_from(keep):
                self.mark_outdated(keep, keep)

    def mark_outdated(self, keep: Reference, place: Reference) -> None:
        if len(self.outdated) >= MAX_BLOCKS:
            self.outdated = {}
        items = self.outdated.setdefault(place.outer or place.holder, {})
        if len(items) < MAX_OUTDATED:
            items.setdefault(place.holder if place.outer else place.object_id, keep.slot.serial)

    def has_outdated(self, container: int, keep: Reference) -> bool:
        """An item that this keep's statement has put in it, or in one that it was made from."""
        items = self.outdated.get(container)
        return items is not None and keep.slot.serial in items.values()

    def pass_on_outdated(self, sources: list[Reference], container: int) -> None:
        """A new container has the outdated items of those that it was made from, and no others."""
        self.outdated.pop(container, None)
        for source in sources:
            if source.object_id in self.outdated:
                self.outdated[container] = self.outdated[source.object_id].copy()

    # Reads

    def note_use(self, reference: Reference, is_whole: bool, clock: int) -> None:
        """`is_whole` says that it went into more than a summary, or was returned or kept."""
        written_at = reference.block.written_at
        step: Reference | None = reference if written_at else None
        while step is not None and (step.used_at if is_whole else step.read_at) <= written_at:
            step.read_at = clock
            if is_whole:
                step.used_at = clock
            if step.is_idle:
                step.is_idle = False
                step.slot.idle_writers -= 1
                step.slot.uses_writes = True
            step = step.parent

    def may_meet_news(self, slot: Slot, reference: Reference) -> bool:
        """Asked before a hot statement skips its reads, of what its variable was last given."""
        block = reference.block
        if block is NO_BLOCK:
            return bool(self.outdated) and self.has_news_in(slot, reference.object_id, 1)
        tag = reference.fork()
        if tag.checked >= block.changed_at:
            return False
        if tag.foreseen >= block.changed_at and tag.foreseen_by == slot.serial:
            return False
        log = block.log
        if log is not None and has_missed_a_write(reference):
            entry: Entry = log[-1]
            if self.is_news(self.shape_of(entry, slot, tag) + 1):
                return True
        tag.foreseen = block.changed_at
        tag.foreseen_by = slot.serial
        return False

    def meets_news(self, slot: Slot, reader: Reference) -> bool:
        """Whether a read meets a divergence that is worth inspecting. If not, it has met all."""
        block = reader.block
        tag = reader.fork()
        is_partial = slot.is_indexed or reader.object_id != tag.object_id
        since = max(tag.checked, tag.glanced if tag.glanced_by == slot.serial else 0)
        log = block.log  # which another thread may shorten or drop
        if log is None or block.changed_at <= since:
            return False
        has_news = False
        latest: Entry | None = None
        entry: Entry
        for entry in reversed(log):
            if entry.clock <= since:
                break
            if latest is not None and entry.slot is latest.slot:
                if entry.reference.way == latest.reference.way:
                    continue
            if not reader.sees(entry.reference, entry.happened_at):
                latest = entry
                has_news |= self.is_news(self.shape_of(entry, slot, tag))
        if is_partial:
            tag.glanced = block.written_at
            tag.glanced_by = slot.serial
        elif not has_news:
            tag.checked = block.written_at
        return has_news

    def has_news_in(self, slot: Slot, container: int, attempt: int) -> bool:
        items = self.outdated.get(container)
        return items is not None and self.is_news(mixed(max(items.values()), slot.serial) + attempt)

    def shape_of(self, entry: Entry, slot: Slot, reader: Reference) -> int:
        """Both sides climb to the reference that they share."""
        left: Reference | None = entry.reference
        right: Reference | None = reader
        writers_top = readers_top = 0
        while left is not right and left is not None and right is not None:
            if left.depth > right.depth:
                writers_top = left.slot.serial
                left = left.parent
            else:
                readers_top = right.slot.serial
                right = right.parent
        shape = mixed(mixed(entry.slot.serial, entry.reference.slot.serial), writers_top)
        return mixed(mixed(mixed(shape, readers_top), reader.slot.serial), slot.serial)

    def is_news(self, shape: int) -> bool:
        """The first few of a shape, and then each power of 16. Their bytes may differ."""
        count: int = self.shapes.get(shape, 0) + 1
        if count == 1:
            if len(self.shapes) >= MAX_SHAPES:
                self.shapes = {}
                self.told = []
            self.told.append(shape)
        self.shapes[shape] = count
        rest = count
        while rest % 16 == 0:
            rest //= 16
        return count <= ALWAYS_TOLD or rest == 1
