"""Arrays that go into containers: one by one, or all at once in a container that a call has made.

A statement that keeps the same bytes again, after they have changed, **supersedes** its earlier
keep. That is how a history looks whose entries are all one array.
"""

from __future__ import annotations

from collections import deque
from itertools import islice
from typing import Any

from .following import MAX_RECORDS, Capture, add_part, key_of, place_key, take_up
from .log import has_missed_a_write
from .peeking import is_instance, new_list, referents
from .records import (
    AS_ITEM,
    AS_KEEP,
    AS_RETURN,
    COMPREHENSION,
    CONTAINER,
    DISPLAY,
    FOREIGN,
    NO_BLOCK,
    OBJECT,
    TENSOR,
    Cell,
    Reference,
    Run,
    Slot,
)

MAX_OPENED = 64  # items of one container, and containers within it
MAX_NESTING = 3
DEQUE = deque


def keep(
    capture: Capture, run: Run, slot: Slot, source: Reference, holder: Reference, key: int
) -> Reference:
    place = capture.derive(run, source, slot, AS_ITEM if slot.is_view else AS_KEEP)
    place.packed = not slot.is_lasting
    place.passing = holder.passing
    place.source = slot
    replaced = capture.put(place, holder.object_id, key)
    add_part(holder, place)
    if place.block.records is not None and not slot.is_view:
        capture.log.mark_outdated(place, place)  # it may be gathered from a history
    if slot.is_lasting or slot.leaves or slot.loop is not None:
        capture.log.note_use(source, True, capture.clock)
    if slot.is_lasting and not slot.is_view:
        note_keep(capture, place, replaced)
        if place.block.is_foreign and not run.is_inspected and capture.log.is_news(place.way):
            capture.log.mark_outdated(place, place)  # only a checksum would show such a write
            run.has_doubts = True
    return place


def keep_value(
    capture: Capture, run: Run, slot: Slot, value: Cell, holder: Reference, key: int
) -> None:
    """An array gets a place in the container, and so does each array of a record."""
    source = value.reference
    if source is None:
        return
    if value.block is not NO_BLOCK:
        place = keep(capture, run, slot, source, holder, key)
        place.source = value.slot
        place.is_given_whole = True
    elif slot.is_spreading and value.kind == OBJECT and source.parts is None:
        keep_yields(capture, run, slot, holder)
    elif source.parts is not None and source.parts is not holder.parts:
        if slot.kind == DISPLAY:  # as the `info` of `return reward, info`
            capture.put(capture.derive(run, source, slot, AS_ITEM), holder.object_id, key)
        for part in source.parts:
            if part.block.root is None:
                continue
            if slot.is_spreading and not part.outer:
                place = keep(capture, run, slot, part, holder, part.key if part.key & 1 else 0)
            else:
                place = keep_part(capture, run, slot, part, holder)
            is_spelt_out = part.slot.statement == slot.statement
            place.source = part.source if is_spelt_out else value.slot
            place.is_given_whole = is_spelt_out and part.is_given_whole


def keep_yields(capture: Capture, run: Run, slot: Slot, holder: Reference) -> None:
    """A container has taken in a generator, which may be too long to look through."""
    for source in capture.yields:
        is_new = source.clock > run.clock and source.block.root is not None
        if is_new and not is_in(capture, source, holder, run.clock):
            place = keep(capture, run, slot, source, holder, 0)
            if has_missed_a_write(source):
                capture.log.mark_outdated(place, place)


def is_in(capture: Capture, array: Reference, holder: Reference, since: int) -> bool:
    place = capture.place(array.block, holder.object_id, array.object_id, 0)
    return place is not None and place.clock > since


def keep_part(
    capture: Capture, run: Run, slot: Slot, part: Reference, holder: Reference
) -> Reference:
    """An array of a record is filed under the outer container too. A record that the same
    statement has made needs no second fork."""
    place = part
    is_forked = part.slot.statement != slot.statement or part.packed == slot.is_lasting
    if is_forked:
        place = capture.derive(run, part, slot, AS_KEEP)
        place.holder = part.holder
        place.key = part.key
        place.packed = not slot.is_lasting
        place.source = slot
        capture.settle(place)
    place.outer = holder.object_id
    place.passing = holder.passing
    part.passing &= holder.passing
    capture.file(part.block, place_key(place.outer, part.object_id, 0), place)
    add_part(holder, place)
    if is_forked and slot.is_lasting:
        if part.packed:  # it has been on its way here
            capture.file(part.block, place_key(part.holder, part.object_id, 0), place)
        capture.log.note_use(part, True, capture.clock)
        note_keep(capture, place, None)
    note_history(capture, place)
    return place


def note_keep(capture: Capture, place: Reference, replaced: Reference | None) -> None:
    """For a store, a keep or a yield. `replaced` is what was there under the same key."""
    block = place.block
    if replaced is not None:
        note_again(replaced, place)
    if place.link is AS_KEEP:
        if block.kept is None:
            block.kept = new_list()
        if len(block.kept) < MAX_RECORDS:
            block.kept.append(place)
    is_a_field = place.slot.kind == DISPLAY or place.outer != 0  # each has a history of its own
    key: int = place.key if is_a_field else 0
    earlier = capture.file(block, place_key(place.slot.serial << 32, place.start, key), place)
    if earlier is not None and earlier is not replaced and block.changed_at > earlier.clock:
        earlier.superseded = True
        earlier.supersedes = None
        place.supersedes = earlier
        note_history(capture, place)


def container_of(place: Reference) -> int:
    return place.outer or place.holder


def note_history(capture: Capture, place: Reference) -> None:
    """The earlier keep is in the same container, or in one that this was made from."""
    earlier = place.supersedes
    if earlier is not None and place.link is AS_KEEP:
        container = container_of(place)
        if container_of(earlier) == container or capture.log.has_outdated(container, earlier):
            note_record(earlier)


def note_again(old: Reference, new: Reference) -> None:
    """A name or place is given the bytes that it had, and those have changed in between."""
    is_the_same = old.block is new.block and old.slot is new.slot and old.start == new.start
    if is_the_same and new.block.changed_at > old.clock:
        is_shorthand = old.wrote_at > old.clock or new.stems_from(old)
        new.again = not (is_shorthand or new.block.is_tangled)


def note_record(keep: Reference) -> None:
    """One is enough for each way and container. Each way needs a copy of its own."""
    block = keep.block
    if block.records is None:
        block.records = new_list()
    for record in block.records:
        if record.way == keep.way and container_of(record) == container_of(keep):
            return
    if len(block.records) >= MAX_RECORDS:
        del block.records[MAX_RECORDS // 2]
    block.records.append(keep)


def items_of(obj: Any, most: int) -> Any:
    """Keys and values, found without running any code of the program's."""
    if type(obj) is tuple or type(obj) is list:
        return enumerate(obj[:most]) if obj else ()
    if type(obj) is dict and len(obj) <= most:
        return list(obj.items())
    if is_instance(obj, dict):
        return islice(dict.items(obj), most)
    if is_instance(obj, tuple):
        return enumerate(islice(tuple.__iter__(obj), most))
    if is_instance(obj, list):
        return enumerate(islice(list.__iter__(obj), most))
    if is_instance(obj, DEQUE):
        return enumerate(islice(DEQUE.__iter__(obj), most))
    return [(None, held) for held in referents(obj)[:most]]


def open_up(
    capture: Capture,
    run: Run,
    top: Reference,
    holder: Reference,
    obj: object,
    sources: list[Reference],
    depth: int,
) -> None:
    """Give a place to each array in something that unobserved code has just made of the sources."""
    slot = top.slot
    most = 1 << 62 if slot.kind == COMPREHENSION and depth == 0 else MAX_OPENED >> 2 * depth
    seen = 0
    for key, item in items_of(obj, most):
        kind = capture.memory.kind_of(item)
        seen += 1  # noqa: SIM113 (compiled, this makes no object)
        if kind >= FOREIGN:
            cell = capture.located(run, slot, item)
            if cell.block is not NO_BLOCK:
                place_inside(capture, run, top, holder, cell, sources, key_of(key))
        elif depth < MAX_NESTING and kind == CONTAINER:
            inner = capture.part_of(run, top, capture.located(run, slot, item), AS_ITEM)
            open_up(capture, run, top, inner, item, sources, depth + 1)
        if seen > MAX_OPENED and top.parts is None:
            break


def place_inside(
    capture: Capture,
    run: Run,
    top: Reference,
    holder: Reference,
    cell: Cell,
    sources: list[Reference],
    key: int,
) -> None:
    slot = top.slot
    block = cell.block
    old: Reference | None = None
    if holder is not top:
        old = capture.place(block, holder.object_id, cell.object_id, 0)
    if old is not None and old.clock > run.clock:  # in an element of a comprehension
        keep_part(capture, run, slot, old, top)
        note_gathered(capture, run, top, old.parent, old)
        return
    if old is not None and is_in_one_of(old, sources):  # in a record that was there before
        add_part(top, old)
        return
    source = block.offered
    if block.root is None:
        is_foreign = block.kind == TENSOR and capture.analysis.is_shared(block.witness())
        source = capture.birth(run, slot, cell, is_foreign)
    elif source is None or block.offered_at <= run.clock or source.object_id != cell.object_id:
        source = capture.among(run, cell, sources, key) or capture.unseen(run, cell)
    else:
        take_up(source.slot)
    place = keep(capture, run, slot, source, holder, key)
    if holder is not top:
        keep_part(capture, run, slot, place, top)
    if source.link is AS_RETURN and slot.kind == COMPREHENSION:
        place.source = source.slot
        place.is_given_whole = True
    if not run.is_inspected and slot.example is not None:
        place.batch = slot.example.batch
    note_gathered(capture, run, top, source, place)


def is_in_one_of(place: Reference, sources: list[Reference]) -> bool:
    for source in sources:
        if source.object_id == place.outer or source.object_id == place.holder:
            return True
    return False


def note_gathered(
    capture: Capture, run: Run, top: Reference, source: Reference | None, place: Reference
) -> None:
    """A container that was made of yields is a history if one of them superseded another."""
    earlier = place.supersedes if source is None else source.supersedes or place.supersedes
    if earlier is not None and earlier.clock > run.clock:
        earlier.outer = top.object_id
        note_record(earlier)
        capture.log.mark_outdated(earlier, place)
