"""By which reference a value has come to a probe: as a name, a result, an item or a parameter."""

from __future__ import annotations

from typing import Any

from .following import Capture, add_part, key_of, take_up, wake_users
from .keeping import items_of, keep, keep_value, keep_yields, note_again, open_up
from .peeking import new_list
from .records import (
    AS_CALL,
    AS_COPY,
    AS_GUESS,
    AS_ITEM,
    AS_KEEP,
    AS_NAME,
    AS_PARAMETER,
    AS_RETURN,
    AS_VIEW,
    ATTRIBUTE,
    BIND,
    CALL,
    CHOICE,
    CONTAINER,
    DISPLAY,
    FOREIGN,
    MODEL,
    NO_BLOCK,
    NUMBER,
    OBJECT,
    OPERATOR,
    SUBSCRIPT,
    TENSOR,
    Cell,
    Reference,
    Run,
    Slot,
    Variable,
    is_in_storage,
    new_cell,
)

MAX_GATHERED = 64  # arguments in one `*args` or `**kwargs`


def recalled(capture: Capture, run: Run, cell: Cell, obj: object) -> Reference:
    """For a name. A `with`, an import or a walrus may have bound it to something else."""
    slot = cell.slot
    variable: Variable = slot.variable  # type: ignore[assignment]
    known = variable.latest if slot.is_free else capture.bound(variable, run.frame)
    if known is None or known.object_id != cell.object_id:
        capture.locate(run, cell, obj)
    elif is_still_there(capture, run, known, cell, obj):
        return known
    found = capture.unseen(run, cell)
    if found.link is AS_GUESS:
        found.link = AS_NAME
    else:
        found = capture.derive(run, found, slot, AS_NAME)
    found.guessed = True
    capture.bind(variable, found, run.call)
    return found


def is_still_there(capture: Capture, run: Run, known: Reference, cell: Cell, obj: object) -> bool:
    """The object has the id that the variable was bound to. It must have the same memory too."""
    block = known.block
    if cell.kind == TENSOR:
        is_there = block.address == capture.memory.tensor_address(obj) and block.is_alive()
    else:
        is_there = cell.kind == FOREIGN and not run.is_inspected and block.is_alive()
    if block is not NO_BLOCK:
        capture.memory.latest = block
    if not is_there or block is NO_BLOCK:
        capture.locate(run, cell, obj)
        return cell.block is block and (cell.start == known.start or cell.kind == TENSOR)
    cell.block = block
    cell.start = known.start
    block.touched = capture.clock
    return True


def is_an_iterator(cell: Cell) -> bool:
    """Or anything else that a call has given, and that no array is known to be in."""
    is_opaque = cell.reference is not None and cell.reference.parts is None
    return cell.kind == OBJECT and cell.slot.kind == CALL and is_opaque


def sources_of(run: Run, cell: Cell | None, found: list[Reference]) -> list[Reference]:
    """What its items may come from: itself, and for an iterator such as `zip`, its inputs."""
    if cell is None or cell.reference is None or cell.kind < OBJECT:
        return found
    if is_an_iterator(cell):
        inputs_of(run, cell.slot, found)
    found.append(cell.reference)
    return found


def inputs_of(run: Run, slot: Slot, found: list[Reference]) -> list[Reference]:
    for number in slot.inputs:
        sources_of(run, run.cell(number), found)
    return found


def taken(
    capture: Capture, run: Run, cell: Cell, since: int, holder: Reference | None
) -> Reference | None:
    """What observed code has returned or yielded since then. A property or an `__iter__` of an
    argument hands out the argument's own arrays."""
    block = cell.block
    offered = block.offered
    if offered is None or block.offered_at <= since or offered.object_id != cell.object_id:
        return None
    block.offered = None
    if block is not NO_BLOCK or offered.parts is not None:
        take_up(offered.slot)
    if holder is None or holder.entry() is None:
        return offered
    stored: Reference | None = offered.parent if offered.link is AS_RETURN else offered
    if block is NO_BLOCK:
        offered.outer_entry = offered.outer_entry or holder.entry()
    elif stored is not None and is_in_storage(stored) and stored.clock < run.clock:
        return capture.through(run, holder, stored)
    return offered


def result(capture: Capture, run: Run, cell: Cell, obj: object) -> Reference:
    """Of a call, an operator, a subscript, an attribute or a choice."""
    slot = cell.slot
    capture.locate(run, cell, obj)
    if slot.kind == DISPLAY:
        return packed(capture, run, cell)
    owner: Cell | None = run.cell(slot.target) if slot.is_lookup else None
    is_an_element = owner is not None and owner.kind >= TENSOR and slot.kind != ATTRIBUTE
    holder: Reference | None = None if owner is None or is_an_element else owner.reference
    is_new = cell.block is not NO_BLOCK and cell.block.root is None
    found: Reference | None = None
    if not is_new:
        found = taken(capture, run, cell, run.probed_at, holder) or shared(capture, run, cell)
    if slot.is_memoised and cell.block is not NO_BLOCK:
        return from_cache(capture, run, cell, found)
    if found is not None:
        return found
    if owner is not None and holder is not None and is_an_item(cell, owner, is_new):
        link = AS_NAME if slot.kind == ATTRIBUTE else AS_KEEP
        return capture.fetch(run, holder, cell, slot.key or owner.key, link)
    if (
        cell.block is NO_BLOCK
        or is_new
        or (cell.block.kind == FOREIGN and cell.block.witness is None)
    ):
        return made(capture, run, cell, obj)
    return capture.among(run, cell, inputs_of(run, slot, []), 0) or capture.unseen(run, cell)


def is_an_item(cell: Cell, owner: Cell, is_new: bool) -> bool:
    """And not something that a property, a slice or a `__getitem__` has just made."""
    if not cell.is_temporary:
        return True
    is_a_slice = cell.slot.kind == SUBSCRIPT and not owner.is_temporary
    return owner.kind == CONTAINER and not is_new and not is_a_slice


def shared(capture: Capture, run: Run, cell: Cell) -> Reference | None:
    """For a result that is one of its inputs, or lies in the memory of one."""
    slot = cell.slot
    for number in slot.inputs:
        given = run.cell(number)
        if given is None or given.reference is None or given.block is not cell.block:
            continue
        is_itself = given.object_id == cell.object_id
        if is_itself and slot.kind == CHOICE:
            return given.reference
        if cell.block is NO_BLOCK:
            if is_itself and not given.is_temporary:  # or its id may have been reused
                return given.reference
            continue
        if slot.kind == OPERATOR and cell.is_temporary and is_itself:
            cell.block.clear()  # NumPy has reused a dying operand
            return capture.birth(run, slot, cell, False)
        is_its_target = given.slot.is_written and not given.slot.may_be_spared
        if is_itself and (is_its_target or cell.kind == MODEL):  # as from `x.add_(1)`
            return given.reference
        if slot.is_view:
            return capture.part_of(run, given.reference, cell, AS_VIEW)
        given.slot.is_taken_up = True
        fork = capture.part_of(run, given.reference, cell, AS_CALL)
        fork.unlocks = given.is_read_only and cell.kind == TENSOR
        capture.settle(fork)
        return as_last_inspected(run, fork)
    return None


def as_last_inspected(run: Run, reference: Reference) -> Reference:
    example = reference.slot.example
    if example is not None and not run.is_inspected:
        reference.callee = example.callee
        if example.link is reference.link:
            reference.place = example.place
            reference.is_transfer = example.is_transfer
            reference.is_doubtful = example.is_doubtful
    return reference


def made(capture: Capture, run: Run, cell: Cell, obj: object) -> Reference:
    """For a result that has not been met before. It is new if nothing else holds it."""
    slot = cell.slot
    if cell.block is not NO_BLOCK:
        cell.block.clear()
    root = capture.birth(run, slot, cell, not cell.is_temporary or slot.kind == ATTRIBUTE)
    if cell.kind >= FOREIGN or cell.kind == NUMBER:
        source: Cell | None = None if run.is_inspected else run.cell(slot.copies)
        if source is not None and source.reference is not None:
            root.link = AS_COPY
            root.data = source.reference.data
        if cell.kind == MODEL and slot.callee is not None and slot.callee.is_class:
            wrap_layers(capture, run, root)
        return as_last_inspected(run, root)
    if cell.kind == OBJECT and slot.is_opaque:
        return root
    sources: list[Reference] = inputs_of(run, slot, [])
    if slot.is_shallow or not cell.is_temporary:  # its items are those of its sources
        for one in sources:
            root.outer_entry = root.outer_entry or one.entry()
    if cell.is_temporary and (cell.kind == CONTAINER or may_hold_arrays(sources)):
        if capture.log.outdated:
            capture.log.pass_on_outdated(sources, cell.object_id)
        open_up(capture, run, root, root, obj, sources, 0)
        if cell.kind == CONTAINER and slot.kind == CALL and not slot.is_opaque:
            keep_yields(capture, run, slot, root)
    return root


def may_hold_arrays(sources: list[Reference]) -> bool:
    for source in sources:
        if source.block.kind >= TENSOR or source.parts is not None or source.carries:
            return True
    return False


def wrap_layers(capture: Capture, run: Run, model: Reference) -> None:
    """A library's model that is given layers holds them, and they train through it."""
    slot = model.slot
    for number in () if slot.is_opaque else slot.inputs:
        layer = run.cell(number)
        if layer is not None and layer.kind == MODEL and layer.reference is not None:
            place = keep(capture, run, slot, layer.reference, model, 0)
            place.source = layer.slot
            place.is_given_whole = True
            layer.block.trainer = place
    model.parts = None


def from_cache(capture: Capture, run: Run, cell: Cell, given: Reference | None) -> Reference:
    """A memoised function is a container that holds its results."""
    slot = cell.slot
    cache = key_of(slot.callee.name if slot.callee else "")
    place = capture.place(cell.block, cache, cell.object_id, 0)
    if place is None:
        place = capture.derive(run, given or capture.unseen(run, cell), slot, AS_KEEP)
        capture.put(place, cache, 0)
    fork = capture.derive(run, place, slot, AS_RETURN)
    fork.callee = slot.callee
    return fork


def packed(capture: Capture, run: Run, display: Cell) -> Reference:
    slot = display.slot
    root = capture.birth(run, slot, display, False)
    if capture.log.outdated:
        capture.log.pass_on_outdated(inputs_of(run, slot, []), display.object_id)
    items: list[Cell] = []
    item: Cell | None
    for number in reversed(slot.inputs):  # the order in which a search is quickest
        item = run.cell(number)
        if item is not None and item.kind >= OBJECT:
            items.append(item)
    for item in reversed(items):
        keep_value(capture, run, slot, item, root, item.slot.position)
    return root


def item_among(
    capture: Capture, run: Run, cell: Cell, sources: list[Reference], since: int
) -> Reference:
    """For a parameter, the item of a loop, or one that was unpacked."""
    slot = cell.slot
    is_passed = slot.link is AS_PARAMETER
    found: Reference | None = None
    if cell.block is NO_BLOCK or cell.block.root is not None:
        only = sources[0] if len(sources) == 1 and not is_passed else None
        if slot.loop is not None:
            found = taken(capture, run, cell, since, only)
        found = found or capture.among(run, cell, sources, slot.key)
        found = found or taken(capture, run, cell, since, only)
    if found is not None:
        return found
    if cell.kind == CONTAINER and capture.log.outdated and slot.source >= 0:
        if cell.object_id not in capture.log.outdated:  # as a column from `zip(*records)`
            capture.log.pass_on_outdated(sources, cell.object_id)
    if is_passed:
        return capture.unseen(run, cell)
    for source in sources:
        is_a_container = source.slot.shown >> CONTAINER & 1 and source.block is NO_BLOCK
        if is_a_container or (cell.block is NO_BLOCK and source.entry() is not None):
            return capture.fetch(run, source, cell, slot.key, AS_KEEP)
    found = capture.unseen(run, cell)
    for source in sources:
        if found.holder and source.entry() is not None:
            return capture.through(run, source, found)
    return found


def bind_name(capture: Capture, run: Run, cell: Cell, obj: object) -> None:
    slot = cell.slot
    source = run.cell(slot.source)
    if source is not None and source.reference is not None and source.object_id == cell.object_id:
        cell.block = source.block
        cell.start = source.start
        cell.reference = source.reference
    else:
        capture.locate(run, cell, obj)
        cell.reference = arrival(capture, run, cell, source)
    name = named(capture, run, cell, cell.reference)
    is_unknown = cell.kind == CONTAINER and name.depth == 1 and cell.reference.slot is slot
    if slot.gathers or (is_unknown and run.arguments and may_hold_arrays(run.arguments)):
        gather(capture, run, name, obj)
    if name.parts is not None and not slot.is_receiver:
        wake_users(slot.variable)


def arrival(capture: Capture, run: Run, cell: Cell, source: Cell | None) -> Reference:
    slot = cell.slot
    if slot.gathers:
        return capture.birth(run, slot, cell, False)
    if run.arguments is not None:
        caller = run.call.caller
        since = capture.clock if caller is None else caller.pending_at
        return item_among(capture, run, cell, run.arguments, since)
    loop: Reference | None = None if slot.loop is None else capture.bound(slot.loop, run.frame)
    if loop is None or loop.parts is None:
        return item_among(capture, run, cell, sources_of(run, source, []), run.clock)
    if loop.glanced != run.clock:  # a new pass has begun
        loop.checked = loop.glanced
        loop.glanced = run.clock
    return item_among(capture, run, cell, share_of(loop.parts, slot), loop.checked)


def begin_loop(capture: Capture, run: Run, cell: Cell) -> None:
    """A reference that stands for no value: its parts are what the loop runs over side by side."""
    loop = capture.birth(run, cell.slot, new_cell(cell.slot, 0, OBJECT), False)
    loop.parts = new_list()
    loop.glanced = run.clock
    inputs = [cell]
    while len(inputs) == 1 and is_an_iterator(inputs[0]) and inputs[0].slot.inputs:
        given: list[Any] = [run.cell(number) for number in inputs[0].slot.inputs]
        followed = [one for one in given if one is not None and one.kind >= OBJECT]
        if len(followed) < 2 and not (followed and is_an_iterator(followed[0])):
            break
        inputs = followed
    for one in inputs:
        share = capture.birth(run, cell.slot, new_cell(cell.slot, 0, OBJECT), False)
        share.parts = sources_of(run, one, new_list())
        loop.parts.append(share)
    capture.bind(cell.slot.loop, loop, run.call)  # type: ignore[arg-type]


def share_of(shares: list[Reference], name: Slot) -> list[Reference]:
    """Through `zip`, each input gives as many names. A spare name comes first, from `enumerate`."""
    count = len(shares)
    if name.names < count:
        return [source for one in shares for source in one.parts or ()]
    share: Reference = shares[max(name.position - name.names % count, 0) // (name.names // count)]
    return share.parts or []


def named(capture: Capture, run: Run, cell: Cell, source: Reference) -> Reference:
    """Give a variable its value."""
    slot = cell.slot
    name = cell.made = capture.derive(run, source, slot, AS_NAME if slot.kind > BIND else slot.link)
    capture.settle(name)
    replaced = capture.bind(slot.variable, name, run.call)  # type: ignore[arg-type]
    if run.is_inspected:
        cell.former = replaced
    if cell.block is not NO_BLOCK and replaced is not None and replaced.block is cell.block:
        cell.replaced = replaced
        if slot.link is AS_NAME:
            note_again(replaced, name)
    if slot.link is AS_PARAMETER and cell.block.kind < TENSOR:
        name.is_entry = not slot.is_receiver
        if slot.is_receiver:
            name.outer_entry = None  # what a method does to its own object is its own affair
        if slot.is_being_made and not name.made_at:
            name.made_at = run.clock
    elif slot.is_free:
        make_lasting(name)
    return name


def make_lasting(holder: Reference) -> None:
    holder.passing = False
    if holder.parts is not None:
        for part in holder.parts:
            part.passing = False


def gather(capture: Capture, run: Run, parameter: Reference, obj: object) -> None:
    """For `*args`, `**kwargs`, or a container that a library has packed the arguments in. Its items
    go on by the references that they were passed by."""
    for key, item in items_of(obj, MAX_GATHERED):
        if capture.memory.kind_of(item) < OBJECT or run.arguments is None:
            continue
        cell = capture.located(run, parameter.slot, item)
        source = item_among(capture, run, cell, run.arguments, capture.clock)
        place = capture.derive(run, source, parameter.slot, AS_ITEM)
        capture.put(place, parameter.object_id, key_of(key))
        if cell.block is not NO_BLOCK or source.parts is not None:
            add_part(parameter, place)
