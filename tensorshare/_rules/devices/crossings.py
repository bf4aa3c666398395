"""Whether the two sides of a divergence would lie on different devices, with a GPU at hand."""

from __future__ import annotations

from typing import NamedTuple

from ..._model.source import Site
from ..._trace.divergences import Divergence
from ..._trace.origins import Origin, Place


class Crossing(NamedTuple):
    site: Site  # the call that would copy
    is_doubtful: bool
    carries_the_write: bool  # the writer has the copy, and the reader its source
    left_behind: Origin | None = None  # for a module's move: the reference that stays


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
    writer, reader = move.reference_behind(d.write.origin), move.reference_behind(d.read.origin)
    if writer is None or reader is None or move.takes_along(writer) == move.takes_along(reader):
        return None
    has_writer_moved = move.takes_along(writer)
    is_doubtful = move.start not in (Place.HOST, Place.DEVICE)
    return Crossing(move.site, is_doubtful, False, reader if has_writer_moved else writer)
