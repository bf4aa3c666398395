"""From two layouts to the memory and gradient verdicts."""

from __future__ import annotations

import enum

from .layout import Layout, Trait
from .overlap import overlaps, same_allocation


class Memory(enum.StrEnum):
    """How a result's memory relates to its source's."""

    ALIASED = "aliased"
    SHARED = "shared"
    DISJOINT = "disjoint"
    COPIED = "copied"
    UNKNOWN = "unknown"


class Gradient(enum.StrEnum):
    """Whether backward from a result reaches its source."""

    FLOWS = "flows"
    CUT = "cut"
    UNTRACKED = "untracked"
    UNKNOWN = "unknown"


SHARING = (Memory.ALIASED, Memory.SHARED)
# When many pairs get one verdict, the first of these that any pair has stands for all.
MEMORY_ORDER = (*SHARING, Memory.UNKNOWN, Memory.DISJOINT, Memory.COPIED)
GRADIENT_ORDER = (Gradient.FLOWS, Gradient.UNKNOWN, Gradient.CUT, Gradient.UNTRACKED)
_LAZY = Trait.LAZY_COPY  # looking up an enum member is slow
_UNSHAREABLE = (Trait.OBJECTS, Trait.PRIVATE)


def memory_verdict(source: Layout, result: Layout, same_owner: bool = False) -> Memory:
    """The verdict for two distinct objects that are both alive."""
    if source.parts or result.parts:
        found = {
            memory_verdict(a, b) for a in source.parts or [source] for b in result.parts or [result]
        }
        return min(found, key=MEMORY_ORDER.index)
    if source.trait in _UNSHAREABLE or result.trait in _UNSHAREABLE:
        return Memory.COPIED
    if source.address is None or result.address is None:
        return Memory.UNKNOWN
    if source.trait is result.trait is _LAZY and not same_owner:
        return Memory.COPIED
    overlap = overlaps(source, result)
    if overlap is None:
        return Memory.UNKNOWN
    if overlap:
        return Memory.SHARED
    return Memory.DISJOINT if same_allocation(source, result) else Memory.COPIED


def gradient_verdict(source: Layout, reaches: bool | None) -> Gradient:
    if source.requires_grad is False:
        return Gradient.UNTRACKED
    if reaches is None or source.requires_grad is None:
        return Gradient.UNKNOWN
    return Gradient.FLOWS if reaches else Gradient.CUT
