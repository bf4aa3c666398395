"""Plain values that describe a reference: how it was made, and what an inspection found of it."""

from __future__ import annotations

import enum
from typing import NamedTuple

from .._model.layout import Edge, Layout
from .._model.source import Site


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


class Followed(enum.IntEnum):
    """What the capture takes a value for. Each of these gets more care than those before it."""

    PLAIN = enum.auto()  # text, a flag or code, which has no references
    NUMBER = enum.auto()  # it has them in an inspected execution, since it may stem from a tensor
    OBJECT = enum.auto()  # it may hold arrays
    CONTAINER = enum.auto()  # and is there to hold things
    FOREIGN = enum.auto()  # another library's array, whose memory only an inspection finds
    MODEL = enum.auto()
    TENSOR = enum.auto()
    NDARRAY = enum.auto()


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
    SAMPLE = "sample()"  # of a distribution that also has rsample()
    LIBRARY = "a library call that keeps no graph"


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
    weighs: bool = False  # it has been a factor of one, as a reward is of a log-probability
    is_data: bool = False  # the program has taken its log-probability, or has detached it again

    @property
    def explicit(self) -> bool:
        """Cutting is all that it does, or cannot come as a surprise."""
        plain = Cause.DETACH, Cause.NO_GRAD, Cause.FUNCTION, Cause.DISCRETE
        return self.cause in plain and not self.left_torch

    @property
    def is_a_librarys(self) -> bool:
        """It happened inside a call, and nobody asked for it."""
        return self.cause in (Cause.SAMPLE, Cause.LIBRARY)


class Gives(enum.IntEnum):
    """The most that a function has been seen to return."""

    NOTHING = enum.auto()
    SUMMARY = enum.auto()  # a number or a flag
    VALUE = enum.auto()


class Place(enum.Enum):
    """Where a value would lie if the program's `device` were a GPU."""

    HOST = enum.auto()
    DEVICE = enum.auto()
    UNKNOWN = enum.auto()


class Batch(NamedTuple):
    arrays: int
    size: int  # in bytes
    is_partial: bool  # the container was too large to look at whole
