"""A block of memory, and the log of the writes to it."""

from __future__ import annotations

import enum
from typing import Generic, NamedTuple, TypeVar, cast

from .._capture import Block
from .._model.layout import Layout
from .._model.source import Site
from .references import Call, Move, Place, Reference

T = TypeVar("T")
Stack = tuple[tuple[str, int, str], ...]  # file, line, function; innermost caller first


class How(enum.Enum):
    STORE = enum.auto()  # new content, whatever was there
    UPDATE = enum.auto()  # content computed from the old
    MASKED = enum.auto()  # some elements replaced, chosen by a mask
    HIDDEN = enum.auto()  # somewhere inside a library call
    STEP = enum.auto()  # by an optimizer
    UNKNOWN = enum.auto()  # the content changed, and nobody was seen to write


class Past(NamedTuple):
    """A write, as its allocation remembers it."""

    site: Site  # for How.UNKNOWN, where the change was noticed
    origin: Reference  # the reference that it went through
    layout: Layout
    clock: int
    how: How
    changed: bool | None = True
    exact: bool = True  # every byte of `layout` was written, and not just some within it
    name: str = ""  # of the operator or call
    package: str = ""  # of the function that was called
    stack: Stack = ()
    calls: tuple[Call, ...] = ()  # those under way, innermost first
    permitted: bool = False  # the call was told `inplace=True` or the like
    accumulates: bool = False  # it added other data to what was there
    is_unseen: bool = False  # only a changed checksum tells of it
    digest: int | None = None  # what `Describer.digest` gave for its bytes before the write
    version: int | None = None  # the target's version counter before the write
    sequence: tuple[int, int] | None = None  # thread, and the number of the next autograd node
    target: Site | None = None  # the expression that gave the array, where one did
    in_function: bool = False  # the `forward` of an autograd.Function was running
    restores: bool = False  # it stored these very bytes onto themselves
    takes_data: bool = False  # it was given other arrays than its target, and not just numbers
    is_inspected: bool = True
    compared_at: int = 0  # for one that is unseen: when the bytes were last known to be as before
    began: int = 0  # for `a.b += c`, which writes, then runs any setter, and only then is logged
    move: Move | None = None  # the latest of its allocation, before the write

    @property
    def happened_at(self) -> int:
        return self.began or self.clock


class Allocation:
    """What inspections have found of one of the capture's blocks."""

    on_host = False
    is_measured = False  # its start and size are its owner's own word
    trained = False  # it is the data of a parameter
    is_a_model = False  # it stands for all the parameters of one
    watched = False  # several references could disagree about it, so its digest is kept current
    place: Place | None = None  # where it was made
    move: Move | None = None  # the latest
    digest: int | None = None
    digested_at = 0
    is_explained = False  # writes that were not inspected account for any change since then
    written = 0  # how many writes were seen
    mover: Site | None = None  # the last call that could have made its owner give it up
    log: tuple[Past, ...] = ()
    _notes: dict[object, object] | None = None

    def __init__(self, block: Block) -> None:
        assert block.root is not None
        self.block = block
        self.start = block.address
        self.size = block.size
        self.born = block.root.site
        self.clock = block.root.clock
        self.home = block.root  # a write that nobody was seen to make is put down to this

    @property
    def is_alive(self) -> bool:
        return self.block.allocation is self and self.block.is_alive()


class Notes(Generic[T]):
    """One reader's private, typed state about allocations. An entry dies with its memory."""

    def get(self, allocation: Allocation | None) -> T | None:
        notes = allocation._notes if allocation else None
        return cast("T | None", notes.get(self)) if notes else None

    def put(self, allocation: Allocation | None, note: T) -> None:
        if allocation is not None:
            allocation._notes = allocation._notes or {}
            allocation._notes[self] = note

    def pop(self, allocation: Allocation | None) -> T | None:
        notes = allocation._notes if allocation else None
        return cast("T | None", notes.pop(self, None)) if notes else None
