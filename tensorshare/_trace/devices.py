"""What the rules hear of work on a GPU. These records refer to no reference or allocation."""

from __future__ import annotations

from typing import NamedTuple

from .._model.layout import Layout
from .._model.source import Site
from .allocations import Stack


class Access(NamedTuple):
    """A read or write by the host, or one that it has queued on a stream."""

    site: Site
    array: Site | None  # the expression that gave it; None for an optimizer's parameter
    layout: Layout
    memory: int  # a serial number, since an address goes on to the next allocation
    writes: bool
    stream: int | None  # None for the host
    time: int  # as `Order` counts it, when its operation began
    is_exact: bool = True  # or else it touched some of these bytes, as by an array of indices
    stack: Stack = ()


class Race(NamedTuple):
    """Two accesses to the same bytes, at least one of them a write, that nothing orders."""

    first: Access
    second: Access
    doubt: str = ""  # why it may be none

    @property
    def is_reuse(self) -> bool:
        """The allocator has handed the first one's memory out again."""
        return self.first.memory != self.second.memory


class StaleInput(NamedTuple):
    """A CUDA graph was replayed on memory that the program has given up."""

    text: str  # what the program called it
    used: Site  # during the capture
    replaced: Site | None  # where that name was given another tensor, if that was seen
    replayed: Site
    is_freed: bool
    doubt: str = ""
    stack: Stack = ()
