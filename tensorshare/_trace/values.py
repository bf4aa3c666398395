"""Objects as they were seen: which bytes they cover, and where they came from."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import Any

from .._model.callee import Callee
from .._model.layout import Edge, Layout
from .._model.source import Site
from .allocations import Allocation
from .references import Cut, ModelReference, Place, Reference, Route


class Sort(enum.IntEnum):
    TEXT = enum.auto()  # also None
    NUMBERS = enum.auto()  # a scalar, or a nested list of them
    CODE = enum.auto()  # a function, class or Python module
    DTYPE = enum.auto()
    DEVICE = enum.auto()
    INDEX = enum.auto()
    OTHER = enum.auto()
    GRAD_MODE = enum.auto()
    OPTIMIZER = enum.auto()
    MODULE = enum.auto()
    CONTAINER = enum.auto()
    ARRAY = enum.auto()


class Value:
    """One object at one probe. Its defaults are class attributes, to keep making one cheap."""

    clock = 0
    layout: Layout | None = None
    allocation: Allocation | None = None
    owner = 0  # id of the object that holds the allocation
    version: int | None = None
    members: tuple[Value, ...] = ()
    is_partial = False  # it holds more arrays than `members`, or may do
    length: int | None = None
    is_bounded = False  # a container that drops its oldest item when it is full
    key = ""  # its path inside a container
    place: tuple[int, object] | None = None  # the id of that container, and its own key there
    route: Route = ()
    temporary = False
    origin: Reference | None = None
    cuts: tuple[Cut, ...] = ()
    leaves: frozenset[int] = frozenset()  # behind it, when it is about to be cut off
    parents: frozenset[int] = frozenset()  # and what it was made from
    held: Edge | None = None  # for an object: that of the first tensor in it that has a graph
    can_rsample = False
    plain: Any = None  # the value itself, for a number, a short string or a basic index
    masks = False  # as an index
    callee: Callee | None = None
    numbers: tuple[float, ...] | None = None  # a sample of its elements, during a call

    def __init__(self, site: Site, object_id: int, type_name: str, sort: Sort) -> None:
        self.site = site
        self.object_id = object_id
        self.type = type_name
        self.sort = sort

    def arrays(self) -> tuple[Value, ...]:
        return (self,) if self.sort is Sort.ARRAY else self.members

    def has_bytes_of(self, other: Value) -> bool:
        if self.layout is None or other.layout is None or self.allocation is None:
            return False
        return self.allocation is other.allocation and self.layout.extent == other.layout.extent

    def lineage(self) -> Iterator[Reference]:
        return self.origin.lineage() if self.origin else iter(())

    def handles(self) -> list[Reference]:
        """The names and places that it was reached through, nearest first."""
        return [step for step in self.lineage() if step.is_held]

    @property
    def read_only(self) -> Reference | None:
        """Where memory that its owner declares read-only was taken."""
        return next((step for step in self.lineage() if step.unlocks), None)

    @property
    def route_inside(self) -> Route:
        """The route of whatever is taken out of it."""
        if self.sort is not Sort.MODULE:
            return self.route
        return *self.route, ModelReference(self.object_id, self.origin, self.site.text)

    @property
    def would_lie(self) -> Place | None:
        """None where that is not known."""
        if self.layout is not None and self.layout.library != "torch":
            return Place.HOST
        place = self._place_on_its_way()
        return None if place is Place.UNKNOWN else place

    def _place_on_its_way(self) -> Place | None:
        """The latest call or move that placed it decides, as far back as its way was seen."""
        move = self.allocation.move if self.allocation else None
        for step in self.lineage():
            if step.follows:
                continue
            if move is not None and (step.clock <= move.clock or step.guessed):
                is_the_parameter = self.object_id == move.swapped
                return move.goal if is_the_parameter or move.takes_along(step) else None
            if step.place is not None:
                return step.place
            if step.guessed:
                return None
        return self.allocation.place if self.allocation and move is None else None

    @property
    def kind(self) -> str:
        """Values of one kind have the same methods, as far as a fix is concerned."""
        return self.layout.library if self.sort is Sort.ARRAY and self.layout else self.type

    def note_kind(self, site: Site) -> None:
        kind = self.kind
        if kind not in site.seen.kinds:
            site.seen.add_kind(kind)

    @property
    def requires_grad(self) -> bool:
        return bool(self.layout and self.layout.requires_grad)

    @property
    def is_summary(self) -> bool:
        if self.sort is Sort.ARRAY:
            return self.layout is not None and self.layout.size <= 1
        return self.sort <= Sort.NUMBERS and not self.length

    @property
    def text(self) -> str:
        return self.site.text + self.key

    @property
    def is_parameter(self) -> bool:
        return bool(self.layout and self.layout.requires_grad and self.layout.is_leaf)
