"""The way from an allocation's first owner to a reference: a tree of steps, some of them forks.

A **fork** is a step after which a reader could expect a value of their own: a name, a parameter, a
return, a keep, or a call that may copy. The nearest fork above a reference is its **tag**.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import NamedTuple

from .._model.callee import Callee
from .._model.layout import Edge, Layout
from .._model.source import Kind, Site

MAX_LINEAGE = 48


class Link(enum.IntEnum):
    VIEW = enum.auto()  # a subscript, an attribute, or a call that always gives a view
    ITEM = enum.auto()  # taken from a container, or passed through one of pytest's temporaries
    NEW = enum.auto()
    COPY = enum.auto()
    CALL = enum.auto()  # a call that could have copied, and shared
    RETURN = enum.auto()  # or a yield
    NAME = enum.auto()  # a variable or an attribute
    PARAMETER = enum.auto()
    KEEP = enum.auto()  # a place in a container
    GUESS = enum.auto()  # it came back by a way that was not seen


class Copied(NamedTuple):
    """The source of a copy."""

    site: Site
    layout: Layout
    reason: str
    ownerless: bool  # nothing in the program names it, or what it is a view of
    explicit: bool  # by a call that always copies


class Cause(enum.StrEnum):
    """What ended a path in the autograd graph, as the report words it."""

    DETACH = "detach()"
    DATA = ".data"
    NUMBER = "a conversion to Python numbers"
    NUMPY = "a conversion to NumPy"
    NEW_TENSOR = "a new tensor or Parameter"
    NO_GRAD = "no_grad"
    FUNCTION = "an autograd.Function"
    CHECKPOINT = "a reentrant checkpoint"
    DISCRETE = "an integer or boolean result"


class Cut(NamedTuple):
    """A step that a value has come through, and that backward cannot cross."""

    site: Site
    source: Site
    edge: Edge | None
    leaves: frozenset[int]  # the trainable tensors behind the source
    cause: Cause
    from_container: bool = False
    parents: frozenset[int] = frozenset()  # the `Edge.number` of what the source was made from
    switch: Site | None = None  # the `no_grad()` that it ran under
    left_torch: bool = False
    added: bool = False  # it is now a constant term of a differentiable scalar
    clock: int = 0
    mixed: bool = False  # it has also gone into a differentiable value, as a weight or a target

    @property
    def explicit(self) -> bool:
        """Cutting is all that it does, or cannot come as a surprise."""
        plain = Cause.DETACH, Cause.NO_GRAD, Cause.FUNCTION, Cause.DISCRETE
        return self.cause in plain and not self.left_torch


class Gives(enum.IntEnum):
    """The most that a function has been seen to return."""

    NOTHING = enum.auto()
    SUMMARY = enum.auto()  # a number or a flag
    VALUE = enum.auto()


class Routine:
    """What all the calls of one function have in common."""

    __slots__ = ("gives", "outputs")

    def __init__(self) -> None:
        self.gives = Gives.NOTHING
        self.outputs: tuple[Site, ...] = ()  # parameters that gave empty memory its first content


class Call:
    """One call of an observed function."""

    __slots__ = ("clock", "permits", "routine", "site")

    def __init__(self, routine: Routine, clock: int) -> None:
        self.clock = clock
        self.routine = routine
        self.site: Site | None = None  # where it was called, if that was seen
        self.permits = False  # it has consulted an option such as `inplace=True` or `copy=False`


class Place(enum.Enum):
    """Where a value would lie if the program's `device` were a GPU."""

    HOST = enum.auto()
    DEVICE = enum.auto()
    UNKNOWN = enum.auto()


class ModelReference(NamedTuple):
    object_id: int
    origin: Origin | None
    text: str


Route = tuple[ModelReference, ...]  # the modules that a value was reached through, outermost first
Way = frozenset[Site]  # the places that a reference came through


class Batch(NamedTuple):
    arrays: int
    size: int  # in bytes
    is_partial: bool  # the container was too large to look at whole


class Origin:
    """One step. Its parent has the same memory; a copy starts a new tree.

    Defaults are class attributes, to keep making one cheap. Times are ticks of the probe clock.
    """

    callee: Callee | None = None
    copied: Copied | None = None
    # For a store: the expression that gave its value, and whether that is the array itself.
    given: tuple[Site, bool] | None = None
    tag: Origin | None = None  # the nearest fork above, unless this is one
    renews: Origin | None = None  # the same name, as it was seen before sampling lost sight of it
    beside: Origin | None = None  # the same bytes, kept along with it, as in `(state, following)`
    batch: Batch | None = None  # where one step took many arrays from one container or model
    place: Place | None = None  # where this call has sent it, if anywhere
    is_transfer = False  # this call shared, and would copy between the host and a GPU
    is_doubtful = False  # where it starts or where it ends is not known
    trains = False  # a model went through it to an optimizer
    depth = 0
    guessed = False  # what happened on the way to it is unknown, so no earlier write counts
    is_cut_short = False  # its way was too long to keep
    is_replayed = False  # the capture saw it made, and the analysis did not inspect that
    follows = False  # it stands for an item of an argument, and so sees what the caller does
    checked = 0  # writes up to this time have been dealt with
    read_at = 0  # when it, or a step below it, was last read after a write
    used_at = 0  # and last gave more than a summary
    wrote_at = 0  # and was last written through
    first_wrote_at = 0
    is_idle = False  # it has not been read since that last write
    packed = False  # in a container that was made only to be passed on
    fresh = False  # a name for a container that had just been made
    passing = False  # a place in a container that only the variables of some call hold
    again = False  # its name or place had these very bytes before, with other content
    superseded = False  # its statement has since put the same bytes in another place

    def __init__(
        self, link: Link, site: Site, clock: int, layout: Layout | None, parent: Origin | None
    ) -> None:
        self.link = link
        self.site = site
        self.clock = clock
        self.layout = layout
        self.data: int = clock  # equal along views and copies alike
        if parent is not None:
            if parent.depth >= MAX_LINEAGE:
                parent = parent.root
                self.guessed = self.is_cut_short = True
            self.data = parent.data
            self.depth = parent.depth + 1
            if link <= Link.ITEM and not self.guessed:
                self.tag = parent.tag or parent
            else:
                self.checked = (parent.tag or parent).checked
        self.parent: Origin | None = parent

    def lineage(self) -> Iterator[Origin]:
        """From this step back to the first owner."""
        step: Origin | None = self
        while step is not None:
            yield step
            step = step.parent

    def note_write(self, clock: int) -> None:
        seen = self.site.seen
        if not self.wrote_at:
            self.first_wrote_at = clock
            seen.writers += 1
        if not self.is_idle:
            self.is_idle = True
            seen.idle_writers += 1
        self.wrote_at = clock

    def note_read(self, clock: int) -> None:
        self.read_at = clock
        if self.is_idle:
            self.is_idle = False
            self.site.seen.idle_writers -= 1
            self.site.seen.uses_writes = True

    @property
    def way(self) -> Way:
        return frozenset(step.site for step in self.lineage())

    @property
    def root(self) -> Origin:
        step = self
        while step.parent is not None:
            step = step.parent
        return step

    @property
    def is_attribute(self) -> bool:
        return self.link is Link.NAME and self.site.kind in (Kind.ATTRIBUTE, Kind.STORE_ATTRIBUTE)

    @property
    def is_stored(self) -> bool:
        return (self.link is Link.KEEP and not self.packed) or self.is_attribute

    @property
    def is_lasting(self) -> bool:
        """An owner that outlives the call: an optimizer's state, and not a work list."""
        return self.is_stored and not self.passing


class Handle(Origin):
    """A variable, attribute or place in a container, from one assignment to the next."""

    object_id = 0
    memory: object = None  # the allocation that it was bound to
    version: int | None = None
    length: int | None = None
    cuts: tuple[Cut, ...] = ()
    route: Route = ()
    call: Call | None = None  # the one that a variable belongs to
    holder = 0  # id of the object that an attribute or place belongs to
    is_entry = False  # a container or object came in through this parameter
    outer: Handle | None = None  # the parameter that its value had come in through before
    items: dict[Origin, Handle] | None = None  # for an entry: the tags of the arrays inside it

    @property
    def entry(self) -> Handle | None:
        return self if self.is_entry else self.outer


class Move(NamedTuple):
    """A module's tensor would get new memory on another device, and leave the old behind.

    A parameter keeps its object, so every name for that goes along. A buffer is replaced, so only
    the module's own attribute does. Views and other references from before keep the old memory.
    """

    site: Site
    clock: int
    start: Place | None
    goal: Place
    swapped: int = 0  # the id of the tensor, if its `.data` is what changes
    module: int = 0  # the id of the one that has it under `name`
    name: str = ""

    def takes_along(self, reference: Origin) -> bool:
        if not isinstance(reference, Handle):
            return False
        if self.swapped:
            return reference.object_id == self.swapped
        is_its_place = reference.link is Link.KEEP or reference.site.name == self.name
        return reference.holder == self.module and is_its_place

    def reference_behind(self, origin: Origin) -> Origin | None:
        """The one that it stems from, of those that were there at the move, if that is known."""
        for step in origin.lineage():
            if step.follows:
                continue  # it stands for the place above it
            if step.clock <= self.clock or (step.guessed and self.takes_along(step)):
                return step if isinstance(step, Handle) else None
            if step.guessed:
                return None
        return None
