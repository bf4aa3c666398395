"""The one record of a run. Nothing in it holds an object of the program's, only ids and addresses.

The references to one allocation form a tree. A **fork** is a reference whose reader could expect a
value of their own: a name, a parameter, a return, a keep, or a call that may copy. The nearest fork
above a reference is its **tag**. Times are ticks of a clock that counts probes.

Compiled, these classes are hidden from the garbage collector. So every circle among them runs
through a `Block` or a `Call`, which breaks it when it ends. The records that are made at every
probe have no `__init__`, whose call would cost more than the rest, and their defaults are C's zero.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._model.callee import Callee
from .._model.layout import Layout
from .._model.source import Kind, Site
from .annotations import Batch, Copied, Cut, Followed, Gives, Link, Place
from .peeking import references

NEVER = 1 << 62  # a time that the clock does not reach

AS_VIEW = Link.VIEW
AS_ITEM = Link.ITEM
AS_NEW = Link.NEW
AS_COPY = Link.COPY
AS_CALL = Link.CALL
AS_RETURN = Link.RETURN
AS_NAME = Link.NAME
AS_PARAMETER = Link.PARAMETER
AS_KEEP = Link.KEEP
AS_GUESS = Link.GUESS

# Compiled, these are C's own integers.
NAME = int(Kind.NAME)
ATTRIBUTE = int(Kind.ATTRIBUTE)
SUBSCRIPT = int(Kind.SUBSCRIPT)
CALL = int(Kind.CALL)
OPERATOR = int(Kind.OPERATOR)
DISPLAY = int(Kind.DISPLAY)
COMPREHENSION = int(Kind.COMPREHENSION)
CHOICE = int(Kind.CHOICE)
INDEX = int(Kind.INDEX)
BIND = int(Kind.BIND)
STORE_ATTRIBUTE = int(Kind.STORE_ATTRIBUTE)
STORE_ITEM = int(Kind.STORE_ITEM)
UPDATE = int(Kind.UPDATE)

PLAIN = int(Followed.PLAIN)
NUMBER = int(Followed.NUMBER)
OBJECT = int(Followed.OBJECT)
CONTAINER = int(Followed.CONTAINER)
FOREIGN = int(Followed.FOREIGN)
MODEL = int(Followed.MODEL)
TENSOR = int(Followed.TENSOR)
NDARRAY = int(Followed.NDARRAY)


class Variable:
    """One name of one function or module, or one attribute's name in a file."""

    def __init__(self) -> None:
        self.latest: Reference | None = None
        self.others: dict[int, Reference] | None = None  # its bindings in other frames
        self.has_arrays = False
        self.sleepers: list[Any] = []  # the taps that mention it, until it has had an array


class Routine:
    """What all the calls of one function have in common."""

    def __init__(self) -> None:
        self.gives: Gives = Gives.NOTHING
        self.gathers = False  # it has written other data into an argument, as into a running mean


class Slot:
    """One probe of a statement, and what it does with its value. `slots.py` fills it in.

    Other probes of the statement are named by their numbers, and -1 names none.
    """

    def __init__(self, site: Site, number: int, serial: int, statement: int) -> None:
        self.site = site
        self.user = site.parent
        self.number = number
        self.serial = serial  # its number among all the probes of the process
        self.statement = statement  # the serial of its statement's first
        self.kind: int = site.kind
        self.link: Link = AS_NEW  # of the fork that it makes
        self.target = -1  # the receiver, the container, or what is subscripted
        self.source = -1  # the value that it binds, stores or keeps
        self.inputs: tuple[int, ...] = ()
        self.key = 0  # of its attribute, its constant subscript, or the item that it unpacks
        self.position = 0  # its key in the display that it is an element of
        self.variable: Variable | None = None  # for an attribute, that of its name
        self.loop: Variable | None = None  # stands for what a loop runs over
        self.option: Any = None  # the value that permits writing, as True does for `inplace`
        self.is_free = False  # its variable belongs to another function, or to the module
        self.is_needed = False  # it has work to do even with a number or text
        self.subscripted = -1  # for a subscript, what it selects from
        self.awaits_index = False  # it is written, and a later probe says where
        self.subscript: Any = None  # or else this does, as `Entry.index`
        self.is_indexed = False  # only part of it is used, and a later probe says which
        self.is_argument = False  # or the receiver, or what is called
        self.is_lookup = False  # it takes something out of its target
        self.is_lasting = False  # it stores, or makes a container that is assigned or kept
        self.is_spreading = False  # it keeps each item of its source, as `extend` does
        self.names = 0  # how many its loop binds; `position` is then its own number
        self.is_unpacked = False  # it stores one item of the statement's value
        self.is_discarded = False
        self.is_receiver = False
        self.is_being_made = False  # the receiver of an `__init__`
        self.gathers = False  # the parameter `*args` or `**kwargs`
        self.has_default = False  # a parameter, whose default a call has made
        self.leaves = False  # it is returned or yielded
        self.is_last = False

        # What its executions have shown:
        self.last_class: Any = None  # weakly, with its kind
        self.last_kind = 0
        self.shown = 0  # a bit for each kind of array
        self.is_taken_up = False  # observed code has gone on with what it handed over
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
        self.changing_way = 0  # the latest by which a write to its array has changed bytes
        self.weights_met = 0  # how many kinds of write to weights its model has been checked for
        self.writers = 0  # of the references that it made: how many were written through
        self.idle_writers = 0  # how many of those have not been read since their last write
        self.uses_writes = False  # one was read after some write through it

        # What inspections have found:
        self.callee: Callee | None = None
        self.example: Reference | None = None  # its latest result
        self.is_view = False  # a result that shares is expected to
        self.is_memoised = False
        self.is_shallow = False  # a container that it makes holds its inputs' own items
        self.is_opaque = False  # a call whose result is not to be looked into
        self.copies = -1  # the input that a new result is a copy of
        self.is_read = False  # the operation uses its elements
        self.is_looked_at = False  # for more than its own update
        self.is_used = False  # and for more than a summary
        self.is_written = False
        self.is_zeroed = False  # a list whose tensors its call fills with zeros
        self.may_be_spared = False  # its call is only permitted to write it
        self.is_muted = False  # only arithmetic has used it, so a hot statement skips it
        self.is_listed = False  # the table has a row for it, and the capture sees its outcome
        self.callee_slot: Slot | None = None  # for `a.b(c)`, the `a.b`, which may be a model
        self.item: Slot | None = None  # for `a.b += c`, the `a.b` that has no probe
        self.copies_from = -1  # the source and target of a copy between the host and a GPU
        self.copies_to = -1
        self.is_a_side = False  # it is one of those two
        self.is_plain_upload = False  # it is uploaded on the default stream


class Call:
    """One call of an observed function."""

    routine: Routine
    caller: Call | None = None  # the nearest that is observed
    site: Site | None = None  # where it was called, if that was seen
    clock = 0
    depth = 0
    frame = 0
    code = 0
    permits = False  # it has consulted an option such as `inplace=True` or `copy=False`
    pending: Cell | None = None  # the latest argument of a call that it is making
    pending_at = 0
    has_ended = False  # as is known once another call has its frame's id

    def chain(self) -> tuple[Call, ...]:
        """The calls that are under way while it runs, innermost first."""
        return (self,) if self.caller is None else (self, *self.caller.chain())


class Reference:
    """One name, place or expression through which the program has reached a value."""

    link: Link
    slot: Slot
    block: Block
    parent: Reference | None = None  # it has the same memory; a copy starts a new tree
    tag: Reference | None = None  # unless this is a fork
    call: Call | None = None  # the one that a variable belongs to
    clock = 0
    depth = 0
    way = 0  # a hash of the probes that it came through
    data = 0  # equal along views and copies alike
    object_id = 0
    start = 0  # tells it from other parts of its memory
    guessed = False  # what happened on the way to it is unknown, so no earlier write counts
    is_inspected = False
    again = False  # its name or place had these very bytes before, with other content

    # For an attribute, or a place in a container:
    holder = 0  # the id of that object
    key = 0
    outer = 0  # the id of the container that its own was kept in
    source: Slot | None = None  # the expression that gave its value
    is_given_whole = False  # that was the array itself, and not something that holds it
    packed = False  # the container was made only to be passed on
    passing = False  # only the variables of some call hold the container
    superseded = False  # its statement has since kept the same bytes again
    supersedes: Reference | None = None
    follows = False  # it stands for an item of an argument, and so sees what the caller does

    # For a container or another object that may hold arrays:
    is_entry = False  # it came into its function through this parameter
    outer_entry: Reference | None = None  # the one that it had come in through before
    parts: list[Reference] | None = None  # the places of some arrays in it
    made_at = 0  # when the statement began that made it, if that was seen
    carries = False  # an array has been taken out of it

    # Writes and reads:
    checked = 0  # it has met the writes up to this time
    glanced = 0  # and one probe has, for a part of its bytes
    glanced_by = 0
    foreseen = 0  # up to this time no write is a reason for one probe not to be skipped
    foreseen_by = 0
    read_at = 0  # when it, or a reference below it, was last read after a write
    used_at = 0  # and last gave more than a summary
    wrote_at = 0  # and was last written through
    first_wrote_at = 0
    is_idle = False  # it has not been read since that last write
    sketch: Any = None  # where its elements lie, once a write has asked

    # What an inspection adds:
    layout: Layout | None = None
    callee: Callee | None = None
    copied: Copied | None = None
    batch: Batch | None = None  # where one step took many arrays from one container or model
    cuts: tuple[Cut, ...] | None = None
    route: tuple[Any, ...] | None = None
    place: Place | None = None  # where this call has sent it, if anywhere
    is_transfer = False  # this call shared, and would copy between the host and a GPU
    is_doubtful = False  # where it starts or where it ends is not known
    unlocks = False  # this call gave a writable array over read-only memory

    @property
    def site(self) -> Site:
        site = self.slot.site
        return site.target if self.slot.kind == UPDATE and self.link is AS_NAME else site  # type: ignore[return-value]

    @property
    def given(self) -> tuple[Site, bool] | None:
        return None if self.source is None else (self.source.site, self.is_given_whole)

    @property
    def root(self) -> Reference:
        return self if self.parent is None else self.parent.root

    @property
    def is_attribute(self) -> bool:
        return self.link is AS_NAME and self.holder != 0

    @property
    def is_held(self) -> bool:
        """A variable, an attribute or a place in a container."""
        return self.holder != 0 or self.link is AS_PARAMETER or self.call is not None

    @property
    def is_stored(self) -> bool:
        return is_in_storage(self)

    @property
    def is_lasting(self) -> bool:
        """An owner that outlives the call: an optimizer's state, and not a work list."""
        return is_in_storage(self) and not self.passing

    def lineage(self) -> Iterator[Reference]:
        """From this reference back to the first owner."""
        step: Reference | None = self
        while step is not None:
            yield step
            step = step.parent

    def fork(self) -> Reference:
        return self if self.tag is None else self.tag

    def entry(self) -> Reference | None:
        return self if self.is_entry else self.outer_entry

    def stems_from(self, ancestor: Reference) -> bool:
        step: Reference | None = self
        while step is not None and step.depth > ancestor.depth:
            step = step.parent
        return step is ancestor

    def sees(self, writer: Reference, when: int) -> bool:
        """Whether it would have got a write even if every fork had copied.

        It would then hold what was written through its own tag, and what each tag above it wrote
        before the next fork down was made.
        """
        wanted = writer.fork()
        until = NEVER
        tag = self.fork()
        while tag is not wanted:
            if tag.guessed and when <= tag.clock:
                return True
            if tag.parent is None:
                return False
            if not tag.follows and tag.clock >= tag.block.blank_until:
                until = tag.clock
            tag = tag.parent.fork()
        return when <= until


def is_in_storage(reference: Reference) -> bool:
    if reference.link is AS_KEEP:
        return not reference.packed
    return reference.link is AS_NAME and reference.holder != 0


class Entry:
    """One write, in the log of its allocation."""

    reference: Reference
    slot: Slot
    call: Call | None = None
    clock = 0
    may_change = False  # or else every byte is known to be as it was
    happened_at = 0  # `a.b += c` writes, then runs any setter, and only then is logged
    sketch: Any = None
    index: Any = None  # a tuple of plain numbers and slices, or False for any other subscript
    past: Any = None  # what an inspection has made of it


class Block:
    """One allocation, or the weights of one model, from when it is first met until it dies."""

    kind = 0
    witness: Any = None  # a weak reference to its owner, or the mark that a NumPy array holds
    is_marked = False
    owner = 0  # the id of that object
    address = 0
    size = 0
    within: Block | None = None  # the block whose memory it has borrowed
    borrower: Block | None = None  # the latest that has borrowed its own
    touched = 0
    is_foreign = False  # code that is not observed may hold it too
    is_shared = False  # it has had two owners, besides parameters
    is_trained = False
    is_tangled = False  # a lineage in it grew too long, and was cut
    is_being_updated = False  # by `a.b += c`, whose setter runs before the write is logged
    holders = 0  # the names and places that it has been given
    home: Reference | None = None  # a write that nobody was seen to make is put down to this
    root: Reference | None = None
    handed: Reference | None = None  # the latest that went where observed code cannot follow
    offered: Reference | None = None  # the latest return or yield
    offered_at = 0
    trainer: Reference | None = None  # through which a model last ran with gradients on
    places: dict[int, Reference] | None = None
    kept: list[Reference] | None = None  # in containers, since the latest write
    records: list[Reference] | None = None  # keeps that later ones have superseded
    log: list[Entry] | None = None
    written_at = 0
    changed_at = 0  # a write that is known to have left every byte alone does not count
    allocation: Any = None  # what an inspection has made of it

    # On a GPU:
    serial = 0  # given at its first access by a stream
    in_flight: tuple[Any, ...] | None = None  # some accesses that the host may not have waited for
    blank_until = 0  # a graph's first replay fills it, so no earlier fork has a value to keep

    def is_alive(self) -> bool:
        if self.is_marked:
            return references(self.witness) > MARK_ALONE
        return self.owner != 0 if self.witness is None else self.witness() is not None

    def is_lent(self) -> bool:
        return self.borrower is not None and self.borrower.is_alive()

    def clear(self) -> None:
        self.home = self.root = self.handed = self.offered = self.trainer = None
        self.places = None
        self.kept = self.records = None
        self.log = None
        self.allocation = None
        self.holders = self.written_at = self.changed_at = 0
        self.is_shared = self.is_tangled = False

    def forget(self) -> None:
        self.clear()
        self.witness = self.borrower = None
        self.is_marked = False
        self.owner = 0


def _references_to_an_unheld_mark() -> int:
    block: Block = Block.__new__(Block)
    block.witness = object()
    return references(block.witness)


MARK_ALONE: int = _references_to_an_unheld_mark()
NO_BLOCK: Block = Block.__new__(Block)  # of every value that has no memory to follow


class Cell:
    """The value that one probe saw in one execution."""

    slot: Slot
    block: Block
    earlier: Cell | None = None  # the one before it in its execution
    object_id = 0
    kind = 0
    start = 0
    is_temporary = False
    is_read_only = False
    is_pending = False  # it is an argument, and its call has not ended
    reference: Reference | None = None  # by which it came
    made: Reference | None = None  # the fork that this probe made of it
    replaced: Reference | None = None  # what that name or attribute had before
    former: Reference | None = None  # what that variable had before, in whatever memory
    key = 0  # of the subscript that it is given
    is_sliced = False
    index: Any = None  # the same, as `Entry` has it
    item: Cell | None = None  # the attribute or item that is about to be updated
    fetched: Any = None  # that very object, until an inspection has looked at it
    members: list[Cell] | None = None  # the arrays of a list that a call is about to write
    sketch: Any = None  # of an array that is about to be written
    before: Any = None  # a checksum of its bytes, while no such write has changed any
    is_idle = False  # so many have changed none that they are no longer compared
    side: Any = None  # its layout, for a copy between the host and a GPU


def new_cell(slot: Slot, object_id: int, kind: int) -> Cell:
    cell: Cell = Cell.__new__(Cell)
    cell.slot = slot
    cell.block = NO_BLOCK
    cell.object_id = object_id
    cell.kind = kind
    return cell


class Run:
    """One execution of a statement."""

    call: Call
    frame = 0
    clock = 0
    probed_at = 0
    is_inspected = False
    has_writes = False
    has_doubts = False  # it is to be inspected, as when it keeps what unobserved code may write
    arguments: list[Reference] | None = None  # for a function's parameters: what it was passed
    latest: Cell | None = None
    searched: Cell | None = None  # where the last search ended
    searched_for = 0

    def add(self, cell: Cell) -> None:
        cell.earlier = self.latest
        self.latest = cell
        self.searched_for = 0

    def cell(self, number: int) -> Cell | None:
        """The search goes backwards, and on from the last if it can, as for a display's items."""
        if number < 0:
            return None
        cell = self.searched if number < self.searched_for else self.latest
        while cell is not None and cell.slot.number > number:
            cell = cell.earlier
        self.searched = cell
        self.searched_for = number
        return cell if cell is not None and cell.slot.number == number else None

    def end(self) -> None:
        """One by one, since freeing a long chain at once would exhaust the stack."""
        cell = self.latest
        self.latest = self.searched = None
        while cell is not None:
            earlier = cell.earlier
            cell.earlier = None
            cell = earlier
