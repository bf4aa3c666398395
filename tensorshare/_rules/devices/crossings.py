"""Whether the two sides of a divergence would lie on different devices, with a GPU at hand."""

from __future__ import annotations

from typing import NamedTuple

from ..._model.source import Site
from ..._trace.allocations import How
from ..._trace.divergences import Divergence
from ..._trace.references import Place, Reference


class Crossing(NamedTuple):
    site: Site  # the call that would copy
    is_doubtful: bool
    carries_the_write: bool  # the writer has a copy, which storing back would make up for
    left_behind: Reference | None = None  # for a module's move: the reference that stays


def crossing_in(d: Divergence) -> Crossing | None:
    return _by_a_transfer(d) or _by_a_move(d)


def _by_a_transfer(d: Divergence) -> Crossing | None:
    """One made after the write would have copied the new values, and so parts nothing."""
    for step in (*d.writer, *d.reader):
        if step.is_transfer and step.clock <= d.write.clock:
            return Crossing(step.site, step.is_doubtful, step in d.writer)
    return None


def _by_a_move(d: Divergence) -> Crossing | None:
    """A module has moved, and only one side has gone along."""
    move = d.write.move
    if move is None or move.goal is Place.UNKNOWN or move.start is move.goal:
        return None
    is_doubtful = move.start not in (Place.HOST, Place.DEVICE)
    if d.write.is_unseen or (is_doubtful and move.goal is Place.HOST):
        return None
    reader = move.reference_behind(d.read.origin)
    if reader is None:
        return None
    if d.write.how is How.STEP:  # which is put down to any holder, and went to the parameter
        is_parted = bool(move.swapped) and not move.takes_along(reader)
        return Crossing(move.site, is_doubtful, False, reader) if is_parted else None
    writer = move.reference_behind(d.write.origin)
    if writer is None or move.takes_along(writer) == move.takes_along(reader):
        return None
    return Crossing(move.site, is_doubtful, True, reader if move.takes_along(writer) else writer)
