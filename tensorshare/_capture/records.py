"""What the probe writes down. No record holds an object of the program's, only ids and addresses.

Compiled, these classes are hidden from the garbage collector. So every circle of references
among them runs through a `Block`, and `Block.forget` breaks it.

The records that are made at every probe have a function that makes them, and no `__init__`, whose
call would cost more than the rest of the probe. Their defaults are all zero, as C's are.
"""

from __future__ import annotations

from typing import Any

NEVER = 1 << 62  # a time that the clock does not reach


class Variable:
    """One name of one function or module."""

    def __init__(self) -> None:
        self.latest: Step | None = None
        self.others: list[Step] = []  # its bindings in a few other frames, as in a recursion
        self.turn = 0  # which of those is the next to go


class Slot:
    """One probe of a statement, and what it does with its value. `slots.py` fills it in.

    Other probes of the statement are named by their numbers, and -1 names none.
    """

    def __init__(self, site: Any, number: int, kind: int) -> None:
        self.site = site
        self.number = number
        self.kind = kind
        self.serial = 0  # its number among all the probes of the process
        self.link = 0  # of the fork that it makes
        self.target = -1  # the receiver, or what is subscripted
        self.index = -1
        self.subscripted = -1  # for the index of a store, what it selects from
        self.source = -1  # the value that it binds, stores or keeps
        self.inputs: tuple[int, ...] = ()
        self.name = 0  # a hash of the attribute's name
        self.variable: Variable | None = None
        self.loop: Variable | None = None  # stands for what a loop runs over
        self.option: bool | None = None  # the value that permits writing, as for `inplace`
        self.is_free = False  # its variable belongs to another function, or to the module
        self.is_inner = False  # its variable belongs to a lambda or comprehension
        self.is_needed = False  # a later probe asks for its value, even if that is no array
        self.is_index = False
        self.is_indexed = False  # only part of it is used, and a later probe says which
        self.is_argument = False
        self.is_view = False  # a result that shares is expected to
        self.is_lasting = False  # a display that is assigned or kept
        self.is_unpacked = False  # it stores one item of the statement's value
        self.leaves = False  # it is returned or yielded
        self.is_taken_up = False  # observed code has gone on with what it handed over
        self.is_last = False
        self.has_shown_array = False
        self.shares = False  # its result lay in an input's memory, when it was last inspected
        self.exceptions = 0  # the executions since then that had the other outcome
        self.exceptional_bytes = 0  # what those copied
        self.turns = 0  # how many there have ever been
        self.is_branch = False  # it ends a part of the statement that not every execution reaches
        self.runs = 0  # of such a part
        self.uninspected_runs = 0
        self.is_measured = False  # its copies differ in size, so each one's bytes are counted
        self.measured = 0  # copies since it was last inspected
        self.measured_bytes = 0
        self.largest = 0
        self.kept_again_in = -1  # the last round in which it kept bytes that it had kept before

        # What inspected executions have shown:
        self.is_read = False  # the operation uses its elements
        self.is_looked_at = False  # for more than its own update
        self.is_used = False  # and for more than a summary
        self.is_passed_on = False  # it has gone into a view, or to observed code
        self.is_written = False
        self.is_listed = False  # the table has a row for it, and the capture sees its outcome
        self.writes: tuple[int, ...] = ()  # the inputs that this operation writes
        self.item: Slot | None = None  # for `a.b += c`, the `a.b` that has no probe


class Step:
    """One fork on the way from an allocation's first owner to a reference."""

    block: Block
    slot: Slot
    parent: Step | None = None
    link = 0
    clock = 0
    depth = 0
    checked = 0  # it has met the writes up to this time
    glanced = 0  # and a subscript of it has, which may have read other bytes
    object_id = 0
    holder = 0  # the id of its frame, object or container
    outer = 0  # the id of the container that its own container was kept in
    is_guessed = False  # how the array came here was not seen
    is_permitted = False  # its call had consulted an option when it was written through
    is_cut_short = False  # its way was too long to keep
    is_inspected = False
    is_view = False  # it was given a view of its parent
    read_at = 0
    used_at = 0
    argument: Cell | None = None  # for a parameter
    sketch: Any = None  # where its elements lie, once a write has asked
    origin: Any = None  # what the analysis has made of it


def new_step(block: Block, parent: Step | None, slot: Slot, link: int, clock: int) -> Step:
    step = Step.__new__(Step)
    step.block = block
    step.slot = slot
    step.link = link
    step.clock = clock
    if parent is not None:
        step.parent = parent
        step.depth = parent.depth + 1
        step.checked = parent.checked
    return step


class Stroke:
    """One write."""

    step: Step
    slot: Slot
    clock = 0
    began = 0  # just after its statement's last probe before it
    sketch: Any = None
    index: Any = None  # plain numbers and slices, or else whether it is known to select anything
    is_whole = False  # the subscript picked the array itself out of a container
    frame = 0
    stream = 0  # of the device that made it; 0 is the host
    is_inspected = False


class Block:
    """The allocation that lies at one address now. Steps older than `born` are a dead one's."""

    def __init__(self, address: int) -> None:
        self.address = address
        self.touched = 0
        self.forget()

    def forget(self) -> None:
        self.born = NEVER
        self.is_fresh = False  # it was seen to be made, and nobody else held it
        self.holders = 0  # the names and places that it has been given
        self.written_at = 0
        self.changed_at = 0  # of the latest write, or use of one
        self.replayed_at = 0
        self.is_being_updated = False  # by `a.b += c`, whose setter runs before the write is logged
        self.root: Step | None = None
        self.offered: Step | None = None  # the latest return or yield
        self.passed: Cell | None = None  # the latest argument of a call that is under way
        self.strokes: list[Stroke] | None = None
        self.places: list[Step] | None = None  # attributes, and places in containers
        self.kept_at = 0  # in a container that lasts
        self.is_trained = False  # a `Parameter` lies in it
        self.is_lent = False  # to another library, which has its own owner for it
        self.witness: Any = None  # a weak reference that dies with the memory, if torch's
        self.within: Step | None = None  # the NumPy view, inside another block, that it was made of
        self.allocation: Any = None  # what the analysis has made of it


class Cell:
    """The value that one probe saw in one execution."""

    slot: Slot
    earlier: Cell | None = None  # the one before it in its execution
    object_id = 0
    step: Step | None = None  # for an array
    start = 0  # where its elements begin, for a NumPy array that is passed to a call
    is_temporary = False
    is_ndarray = False
    is_container = False
    plain: Any = None  # an index, or the sketch of an array that is about to be written
    item: Cell | None = None  # the attribute or item that is about to be updated
    parts: list[Step] | None = None  # the places in a display
    members: list[Cell] | None = None  # the arrays of a list that a call is about to write

    # As an argument:
    below: Cell | None = None  # the one before it with the same memory
    height = 0
    passed_at = 0
    began = 0  # when its statement did
    is_received = False
    landed_at = 0  # when its call ended


def new_cell(slot: Slot, object_id: int) -> Cell:
    cell = Cell.__new__(Cell)
    cell.slot = slot
    cell.object_id = object_id
    return cell


class Run:
    """One execution of a statement."""

    frame = 0
    clock = 0
    probed_at = 0
    is_inspected = False
    latest: Cell | None = None
    searched: Cell | None = None  # where the last search ended
    searched_for = 0

    def add(self, cell: Cell) -> None:
        cell.earlier = self.latest
        self.latest = cell
        self.searched_for = 0

    def cell(self, number: int) -> Cell | None:
        """The search goes backwards, and on from the last if it can, as for a display's items."""
        cell = self.searched if 0 <= number < self.searched_for else self.latest
        while cell is not None and cell.slot.number > number >= 0:
            cell = cell.earlier
        if number >= 0:
            self.searched = cell
            self.searched_for = number
        return cell if cell is not None and cell.slot.number == number else None

    def end(self) -> None:
        """A parameter keeps its argument's cell, which must not keep the others."""
        cell = self.latest
        self.latest = self.searched = None
        while cell is not None:
            earlier = cell.earlier
            cell.earlier = None
            cell = earlier
