"""Makes every reference, and finds it again when its value is next met.

A reference belongs to a place and not to an object, since `b = a` is one object with two. Those of
variables are filed by frame. Those of attributes and items are filed on the allocation, by the id
of their holder, so that they die with the memory.

A value also passes through code that is not observed, such as `zip`, `partial` or a dataclass. One
rule covers all of it, in `among`: the value is looked for, by its exact identity, in what went into
that code. If it is not there it is still the same allocation, and its reference is **guessed**.
"""

from __future__ import annotations

from typing import Any

from .log import Log, has_missed_a_write, mixed
from .memory import MAX_BLOCKS, Memory
from .peeking import caller_of, code_identity, data_pointer, identity, new_list
from .records import (
    AS_CALL,
    AS_GUESS,
    AS_ITEM,
    AS_KEEP,
    AS_NAME,
    AS_NEW,
    AS_PARAMETER,
    AS_RETURN,
    AS_VIEW,
    ATTRIBUTE,
    CONTAINER,
    FOREIGN,
    MODEL,
    NDARRAY,
    NO_BLOCK,
    OBJECT,
    TENSOR,
    Block,
    Call,
    Cell,
    Reference,
    Routine,
    Run,
    Slot,
    Variable,
    is_in_storage,
    new_cell,
)

MAX_DEPTH = 48  # calls in one chain
FIRST_STEPS = 16  # of a lineage, that are always kept
LATEST_STEPS = 32  # and likewise at its end
MAX_FRAMES = 4096
MAX_KEY: int = 1 << 30
MAX_PLACES = 2048  # of one allocation
MAX_PARTS = 16  # of one container
MAX_RECORDS = 8  # of one allocation
TAKES_ANYTHING = 0x04 | 0x08  # the flags of code with `*args` and `**kwargs`


def key_of(key: object) -> int:
    """For an attribute's name or a subscript. Text gives an odd number, and 0 stands for any."""
    if type(key) is str:
        hashed: int = hash(key)
        return hashed & 0x7FFF_FFFF | 1
    if type(key) is not int or not 0 <= key < MAX_KEY:
        return 0
    position: int = key
    return 2 * position + 2


def place_key(holder: int, object_id: int, key: int) -> int:
    return holder ^ (object_id << 13) ^ key


def address_in(holder: int, object_id: int, key: int) -> int:
    """Where a place is filed: by its name or position if that is known, and else by its value."""
    return place_key(holder, key, 1) if key else place_key(holder, object_id, 0)


def add_part(holder: Reference, place: Reference) -> None:
    if holder.parts is None:
        holder.parts = new_list()
        above = holder.parent
        while above is not None and above.object_id == holder.object_id and above.parts is None:
            above.parts = holder.parts
            above = above.parent
    if len(holder.parts) < MAX_PARTS:
        holder.parts.append(place)


def ancestor_at(step: Reference, depth: int) -> Reference:
    while step.parent is not None and step.depth > depth:
        step = step.parent
    return step


def skip_to(step: Reference, ancestor: Reference) -> None:
    if step is not ancestor and step.parent is not ancestor:
        step.parent = ancestor
        step.guessed = step.block.is_tangled = True


def wake_users(variable: Variable | None) -> None:
    """It has an array, so no statement that mentions it may be skipped."""
    if variable is not None and not variable.has_arrays:
        variable.has_arrays = True
        for tap in variable.sleepers:
            tap.wake()
        variable.sleepers = []


def take_up(slot: Slot) -> None:
    """Until then its statement could be skipped, as a return to a `DataLoader` is."""
    if not slot.is_taken_up:
        slot.is_taken_up = True
        tap = slot.site.gate.tap  # type: ignore[attr-defined]
        tap.only_reads = False
        tap.wake()


class Capture:
    """The records of a whole process. `analysis` has the methods that `observer.py` lists."""

    def __init__(self, analysis: Any) -> None:
        self.analysis = analysis
        self.memory: Memory = Memory(analysis)
        self.log: Log = Log(self.memory)
        self.clock = 1  # counts probes, and so orders all evidence
        self.round = 0
        self.is_afresh = True  # this round inspects each statement as if it had never run
        self.is_calling = False  # with an argument that holds arrays, and no function has begun
        self.owed = 0  # executions to inspect, of any statement, as while a CUDA graph is captured
        self.is_metering = False  # `--inside` must hear where each statement begins and ends
        self.audited_at_first = 0  # the calls of each case that an audit looks at in a row
        self.audited_now = 0  # those that it is looking at
        self.audits_inner_calls = True  # however familiar they are
        self.dropped = 0  # references that may still have been of use
        self.variables: list[Variable] = []  # those that have a binding
        self.calls: dict[int, Call] = {}  # the latest in each frame
        self.layers: dict[int, Reference] = {}  # the attributes that are models
        self.call: Call | None = None  # the one that was last asked for
        self.yields: list[Reference] = []  # the latest, of arrays that have been written

    def start_round(self, is_afresh: bool) -> None:
        self.round += 1
        self.is_afresh = is_afresh
        self.log.start_round(is_afresh)

    def forget_memory(self) -> None:
        variables = self.variables
        self.variables = []
        self.log.outdated = {}
        self.layers = {}
        self.yields = []
        self.memory.forget()
        self.forget_calls(())
        for variable in variables:
            variable.latest = None
            variable.others = None

    # Calls

    def forget_calls(self, under_way: tuple[Call, ...]) -> None:
        calls = self.calls
        self.calls = {call.frame: call for call in under_way}
        self.call = None
        for call in list(calls.values()):
            if call not in under_way:
                call.pending = None

    def call_in(self, frame: Any) -> Call | None:
        """A frame's id goes to the next call, and so counts only with the same code."""
        call: Call | None = self.call
        if call is not None and call.frame != identity(frame):
            call = call.caller
        if call is None or call.frame != identity(frame) or call.has_ended:
            call = self.calls.get(identity(frame))
        return call if call is not None and call.code == code_identity(frame) else None

    def enter(self, frame: Any, routine: Routine) -> Call:
        call: Call = Call.__new__(Call)
        call.routine = routine
        call.clock = self.clock
        call.frame = identity(frame)
        call.code = code_identity(frame)
        for _ in range(MAX_DEPTH):
            frame = caller_of(frame)
            caller: Call | None = None if frame is None else self.call_in(frame)
            if caller is not None and caller.depth < MAX_DEPTH:
                call.caller = caller
                call.depth = caller.depth + 1
            if caller is not None or frame is None:
                break
        if len(self.calls) >= MAX_FRAMES:
            self.forget_calls(call.chain()[1:])
        ended: Call | None = self.calls.get(call.frame)
        if ended is not None:
            ended.pending = None
            ended.has_ended = True
        self.calls[call.frame] = self.call = call
        return call

    def arguments_of(self, call: Call) -> list[Reference]:
        """What its nearest observed caller is passing, to it or to a library that has called it."""
        found: list[Reference] = new_list()
        cell: Cell | None = None if call.caller is None else call.caller.pending
        while cell is not None:
            if cell.is_pending and cell.reference is not None:
                if call.site is None:
                    call.site = cell.slot.user
                elif call.site is not cell.slot.user:
                    break  # it belongs to a call further out
                found.append(cell.reference)
                if cell.block is not NO_BLOCK or cell.reference.parts is not None:
                    take_up(cell.slot)
            cell = cell.earlier
        found.reverse()
        return found

    def permit(self, call: Call, slot: Slot, frame: Any) -> None:
        """An object's option also holds for the method that asked, and for its decorators."""
        call.permits = True
        caller: Call | None = call.caller if slot.kind == ATTRIBUTE else None
        frame = caller_of(frame)
        while caller is not None and frame is not None:
            caller.permits = True
            frame = caller_of(frame)
            if frame is not None and frame.f_code.co_flags & TAKES_ANYTHING != TAKES_ANYTHING:
                break
            caller = caller.caller

    # References

    def locate(self, run: Run, cell: Cell, obj: object) -> None:
        """Find the memory of a value. That of another library's array is costly to ask for."""
        if cell.kind < FOREIGN or (cell.kind == FOREIGN and not run.is_inspected):
            return
        if not run.is_inspected and self.memory.is_in_latest(obj, cell.kind):
            cell.block = self.memory.latest
        else:
            cell.block = self.memory.block_of(obj, cell.kind)
        cell.block.touched = self.clock
        if cell.kind == NDARRAY:
            cell.start = data_pointer(obj)
        elif cell.kind == TENSOR and cell.block is not NO_BLOCK:
            cell.block.is_trained |= type(obj) is self.memory.parameter
            cell.start = self.memory.asked(self.memory.offset_of, obj)

    def located(self, run: Run, slot: Slot, obj: object) -> Cell:
        """For a value that has no probe of its own."""
        cell = new_cell(slot, identity(obj), self.memory.kind_of(obj))
        self.locate(run, cell, obj)
        return cell

    def birth(self, run: Run, slot: Slot, cell: Cell, is_foreign: bool) -> Reference:
        root: Reference = Reference.__new__(Reference)
        root.link = AS_NEW
        root.slot = slot
        root.block = cell.block
        root.clock = root.data = self.clock
        root.way = slot.serial
        root.object_id = cell.object_id
        root.start = cell.start
        root.is_inspected = run.is_inspected
        root.passing = not is_foreign and cell.kind < FOREIGN
        root.made_at = 0 if is_foreign else run.clock
        if cell.block is not NO_BLOCK:
            cell.block.root = cell.block.home = root
            cell.block.is_foreign = is_foreign
        return root

    def derive(self, run: Run, parent: Reference, slot: Slot, link: object) -> Reference:
        """A reference to the same object, which starts with all that is known of it."""
        child: Reference = Reference.__new__(Reference)
        child.link = link  # type: ignore[assignment]
        child.slot = slot
        child.block = parent.block
        child.clock = self.clock
        child.data = parent.data
        child.object_id = parent.object_id
        child.start = parent.start
        child.is_inspected = run.is_inspected
        child.sketch = parent.sketch
        child.layout = parent.layout
        child.cuts = parent.cuts
        child.route = parent.route
        if parent.block.kind < TENSOR:
            child.outer_entry = parent.entry()
            child.parts = parent.parts
            child.made_at = parent.made_at
            child.passing = parent.passing
        child.checked = parent.fork().checked
        if link is AS_VIEW or link is AS_ITEM:
            child.tag = parent.fork()
        child.parent = parent
        child.depth = parent.depth + 1
        child.way = mixed(parent.way, slot.serial)
        if child.depth % LATEST_STEPS == 0 and child.depth > LATEST_STEPS:
            self.shorten(child)
        return child

    def shorten(self, end: Reference) -> None:
        """Cut the middle out of a lineage that a loop has led round and round.

        Its first steps stay, its latest, and between them the last place where it was stored.
        """
        below = ancestor_at(end, end.depth - LATEST_STEPS).fork()
        first = ancestor_at(below, FIRST_STEPS)
        stored = below
        while stored is not first and (stored is below or not is_in_storage(stored)):
            stored = stored.parent  # type: ignore[assignment]
        self.dropped += end.block.changed_at <= below.clock and has_missed_a_write(end)
        skip_to(below, stored)
        skip_to(stored, first)
        end.way = mixed(first.way, end.slot.serial)
        entry = below.entry()
        if entry is not None:
            entry.outer_entry = None
            entry.guessed = True

    def part_of(self, run: Run, whole: Reference, cell: Cell, link: object) -> Reference:
        """For another object in the same memory, or one that was taken out of a container."""
        part = self.derive(run, whole, cell.slot, link)
        if whole.object_id != cell.object_id:
            part.object_id = cell.object_id
            part.block = cell.block
            part.start = cell.start
            part.sketch = part.layout = None
            part.parts = None
            part.made_at = 0
        return part

    def settle(self, fork: Reference) -> None:
        """A fork either takes the memory over from a passing owner, or becomes a second owner."""
        block = fork.block
        home = block.home
        if fork.link is not AS_CALL and fork.link is not AS_RETURN:
            block.holders += 1
        if home is None or fork.parent is None or fork.link is AS_PARAMETER or fork.tag is not None:
            return
        is_in_passing = fork.packed and not fork.slot.leaves
        is_passing = not block.is_foreign and not is_in_storage(home)
        if is_passing and fork.parent.fork() is home and not fork.guessed:
            outlives = fork.link is AS_RETURN or (fork.holder != 0 and not is_in_passing)
            if home.link is not AS_NAME or (outlives and not home.slot.is_free):
                block.home = fork
                return
        block.is_shared |= not is_in_passing

    def unseen(self, run: Run, cell: Cell) -> Reference:
        """For a value that has come by a way that was not seen. It may have come from a writer."""
        block = cell.block
        parent = block.handed
        if block.offered is not None and (parent is None or parent.clock < block.offered_at):
            parent = block.offered
        if block.home is None or block.root is None:
            return self.birth(run, cell.slot, cell, True)
        if block.is_trained and block.home.object_id == cell.object_id:
            return block.home  # a parameter comes from its model
        if cell.slot.has_default and block.root.slot is cell.slot:
            return block.root  # each call that passes none gets that one array
        if parent is None or parent.object_id != cell.object_id:
            parent = block.home
        elif parent is block.home and is_in_storage(parent):
            return parent  # nobody else has handed it out
        guess = self.part_of(run, parent, cell, AS_GUESS)
        guess.guessed = True
        block.holders += 1  # whoever gave it
        return guess

    def among(self, run: Run, cell: Cell, sources: list[Reference], key: int) -> Reference | None:
        """The way of a value that is one of the sources, a view of one, or inside one.

        The source then goes to the end, so that one array which is given twice is taken in turn.
        """
        for attempt in range(2):
            for position in range(len(sources)):
                source: Reference = sources[position]
                if source.object_id == cell.object_id and source.block is cell.block:
                    found: Reference | None = source
                elif attempt == 0:
                    continue
                elif source.block is cell.block and cell.block is not NO_BLOCK:
                    found = self.part_of(run, source, cell, AS_VIEW)
                else:
                    found = self.inside(run, source, cell, key)
                if found is not None:
                    del sources[position]
                    sources.append(source)
                    return found
        return None

    def note_run(self, model: Reference) -> None:
        """An optimizer's next step goes through the owner by which the gradients came."""
        if not self.memory.is_grad_enabled():
            return
        while model.parent is not None and model.link is not AS_CALL:
            if model.holder and not model.packed:
                break
            if model.link is AS_NAME and not model.parent.fork().holder:
                break
            model = model.parent
        model.block.trainer = model

    # Variables

    def note_latest(self, variable: Variable, reference: Reference) -> None:
        if variable.latest is None:
            self.variables.append(variable)
        variable.latest = reference

    def bind(self, variable: Variable, reference: Reference, call: Call) -> Reference | None:
        """Gives what the variable had before."""
        reference.call = call
        earlier = variable.latest
        self.note_latest(variable, reference)
        if earlier is not None and earlier.call is not None and earlier.call.frame != call.frame:
            if variable.others is None or len(variable.others) >= MAX_FRAMES:
                variable.others = {}
            variable.others[earlier.call.frame] = earlier
        return earlier

    def bound(self, variable: Variable, frame: int) -> Reference | None:
        """A closure or a comprehension has another frame, and sees the latest binding."""
        latest = variable.latest
        if variable.others is None or latest is None or latest.call is None:
            return latest
        return latest if latest.call.frame == frame else variable.others.get(frame, latest)

    # Attributes and items

    def place(self, block: Block, holder: int, object_id: int, key: int) -> Reference | None:
        if block.places is None:
            return None
        place: Reference | None = block.places.get(address_in(holder, object_id, key))
        if place is None or place.object_id != object_id:
            return None
        return place if place.holder == holder or place.outer == holder else None

    def file(self, block: Block, key: int, reference: Reference) -> Reference | None:
        """Gives what was there. Of too many, the first and the latest stay."""
        if block.places is None:
            block.places = {key: reference}
            return None
        replaced: Reference | None = block.places.get(key)
        if replaced is None and len(block.places) >= MAX_PLACES:
            self.dropped += block is not NO_BLOCK and block.written_at > 0
            filed = list(block.places.items())
            block.places = dict(filed[: MAX_PLACES // 4] + filed[-MAX_PLACES // 4 :])
        block.places[key] = reference
        return replaced

    def put(self, place: Reference, holder: int, key: int) -> Reference | None:
        """Items move about in a sequence, so an item is also filed with no key."""
        block = place.block
        place.holder = holder
        place.key = key
        block.handed = place
        self.settle(place)
        if place.link is AS_NAME and block.kind == MODEL:
            if len(self.layers) >= MAX_BLOCKS:
                self.layers = {}
            self.layers[place_key(holder, key, 0)] = place
        if place.link is AS_NAME:
            return self.file(block, address_in(holder, place.object_id, key), place)
        twin = self.file(block, address_in(holder, place.object_id, 0), place)
        if twin is not None and twin.key and twin.key != key:
            self.file(block, address_in(holder, twin.object_id, twin.key), twin)
        if key and twin is not None:
            replaced = self.file(block, address_in(holder, place.object_id, key), place)
            return twin if twin.key == key else replaced
        return None

    def inside(self, run: Run, holder: Reference, cell: Cell, key: int) -> Reference | None:
        """The place of a value in an object, or in a container within it."""
        place: Reference | None = None
        if key:
            place = self.place(cell.block, holder.object_id, cell.object_id, key)
        if place is None or place.clock < holder.made_at:
            place = self.place(cell.block, holder.object_id, cell.object_id, 0)
        if place is None or place.clock < holder.made_at:
            return None  # an older one is that of a dead holder with the same id
        is_just_made = holder.parent is None and holder.slot is cell.slot and not holder.outer_entry
        if cell.block is NO_BLOCK or is_just_made:  # only an inspection looks into such a one
            return place
        take_up(place.slot)
        is_passed_on = holder.slot.gathers and cell.slot.link is AS_PARAMETER
        return place if is_passed_on else self.through(run, holder, place)

    def fetch(self, run: Run, holder: Reference, cell: Cell, key: int, link: object) -> Reference:
        """For a value that was taken out of an object, where unobserved code may have put it."""
        block = cell.block
        found = None if cell.kind == OBJECT else self.inside(run, holder, cell, key)
        if found is None and block is not NO_BLOCK:
            found = self.through(run, holder, self.found_in(run, holder, cell, key, link))
        if found is not None and block.kind >= TENSOR:
            return found
        return self.item_of(run, holder, found, cell, link)

    def member(self, run: Run, top: Reference, holder: int, cell: Cell, key: object) -> Reference:
        """For an array that an inspection has found somewhere within an object."""
        own = top
        if holder != top.object_id:
            own = self.part_of(run, top, new_cell(cell.slot, holder, CONTAINER), AS_ITEM)
        found = self.inside(run, own, cell, key_of(key)) or self.inside(run, top, cell, 0)
        found = found or self.fetch(run, own, cell, key_of(key), AS_KEEP)
        if found.holder and cell.block is not NO_BLOCK and top.block is NO_BLOCK:
            if top.parts is None or found not in top.parts:
                add_part(top, found)
        return found

    def found_in(
        self, run: Run, holder: Reference, cell: Cell, key: int, link: object
    ) -> Reference:
        """Memory that only unobserved code has stored has one owner, wherever it is found."""
        block = cell.block
        home = block.home
        handed = block.handed
        if holder.block.kind == MODEL and handed is not None and handed.key == key:
            if key and handed.object_id == cell.object_id:
                return handed  # a model keeps its tensors in tables, under their names
        for known in (home, handed):
            if known is not None and known.guessed and known.holder:
                if known.object_id == cell.object_id and block.witness is not None:
                    return known
        place = self.unseen(run, cell)
        if place.link is not AS_GUESS:
            place = self.derive(run, place, cell.slot, link)
        place.link = link  # type: ignore[assignment]
        place.guessed = True
        place.passing = link is AS_KEEP  # nothing shows that its container lasts
        self.put(place, holder.object_id, key)
        if block.is_foreign and place.parent is block.home:
            block.home = place
        return place

    def item_of(
        self, run: Run, holder: Reference, place: Reference | None, cell: Cell, link: object
    ) -> Reference:
        """What may hold arrays in its turn has come into the function as its holder has."""
        if place is not None and holder.entry() is None:
            return place
        if place is not None:
            item = self.derive(run, place, cell.slot, AS_ITEM)
        else:
            item = self.part_of(run, holder, cell, AS_NAME if link is AS_NAME else AS_ITEM)
            item.holder = holder.object_id if link is AS_NAME else 0
            item.passing = holder.passing and link is not AS_NAME
            item.route = None
        item.outer_entry = holder.entry()
        return item

    def through(self, run: Run, holder: Reference, place: Reference) -> Reference:
        """An array inside an argument forks at the parameter, unless it was put there since."""
        step: Reference | None = holder
        while step is not None and not step.carries and not step.slot.is_receiver:
            step.carries = True
            take_up(step.slot)
            if step.slot.shown >> CONTAINER & 1:
                wake_users(step.slot.variable)
            step = step.parent
        return place if place.block.kind == MODEL else self.entered(run, holder.entry(), place)

    def entered(self, run: Run, entry: Reference | None, place: Reference) -> Reference:
        if entry is None or entry.call is None or (place.clock > entry.clock and not place.guessed):
            return place
        key = place_key(place.holder, place.object_id, mixed(entry.slot.serial, place.key))
        key += entry.call.depth
        fork: Reference | None = None if place.block.places is None else place.block.places.get(key)
        if fork is None or fork.call is not entry.call or not fork.stems_from(place):
            outer = self.entered(run, entry.outer_entry, place)
            fork = self.derive(run, outer, entry.slot, AS_PARAMETER)
            fork.clock = max(entry.clock, place.clock)
            fork.call = entry.call
            fork.follows = True
            fork.guessed = entry.guessed
            self.settle(fork)
            self.file(place.block, key, fork)
        return fork
