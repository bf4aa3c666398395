"""The log of writes, and which of them a reference would have missed had every fork copied.

Had each fork copied, a reference would hold what was written through its own tag, and what each
tag above it wrote before the next fork down was made. Those writes are **visible** to it. Any other
write to its bytes is one that it would have missed, unless a visible store has replaced them since.
"""

from __future__ import annotations

from ..._model.layout import Layout
from ..._model.overlap import byte_mask, is_dense, overlaps
from ..._model.source import Site
from ..._model.vocabulary import UNFILLED
from ..._trace.allocations import Allocation, How, Past
from ..._trace.origins import Handle, Link, Origin

MAX_LOG = 24
MAX_MASK_BYTES = 1 << 16
_FOR_EVER = 1 << 62


def append(allocation: Allocation, past: Past) -> None:
    log = allocation.log
    if allocation.move is not None and allocation.move.clock < past.clock:
        past = past._replace(move=allocation.move)
    tag = past.origin.tag or past.origin
    if not log or tag.checked >= log[-1].clock:
        tag.checked = past.clock
    for step in past.origin.lineage():
        step.note_write(past.clock)
        if allocation.trained:
            step.site.seen.is_heard = True
    if not log and past.how in (How.STORE, How.HIDDEN):
        _note_outputs(past.origin)
    if len(log) >= MAX_LOG:
        # A busy statement must not push out the one write of another.
        sites = [old.site for old in log]
        gone = next((n for n, site in enumerate(sites) if site in sites[n + 1 :]), 0)
        log = log[:gone] + log[gone + 1 :]
    allocation.log = (*log, past)
    allocation.written += 1
    allocation.watched = True


def _note_outputs(writer: Origin) -> None:
    """A caller that passes memory with nothing in it yet has no values to lose."""
    made = writer.root.callee
    if made is None or made.name not in UNFILLED:
        return
    for step in writer.lineage():
        if isinstance(step, Handle) and step.link is Link.PARAMETER and step.call is not None:
            routine = step.call.routine
            if not step.follows and step.site not in routine.outputs:
                routine.outputs += (step.site,)


def append_unseen(allocation: Allocation, noticed_at: Site, whole: Layout, clock: int) -> None:
    """The content has changed, and nobody was seen to write.

    Only a sample of an optimizer's steps is logged, so in memory that one updates it is a step.
    """
    steps = (past for past in reversed(allocation.log) if past.how is How.STEP)
    past = next(steps, None) or Past(noticed_at, allocation.home, whole, clock, How.UNKNOWN)
    past = past._replace(origin=allocation.home, clock=clock, exact=False, is_unseen=True)
    append(allocation, past)


def missed(
    allocation: Allocation,
    origin: Origin,
    layout: Layout,
    after: int,
    *,
    trusting: bool = False,
) -> list[Past]:
    """The writes since `after` that a read of these bytes would not have seen, latest first.

    A step that was guessed hides the writes before it, unless we are `trusting` the guess.
    """
    visible_until, known_since = _view_from(origin, trusting)
    found = []
    stores: list[Past] = []
    for past in reversed(allocation.log):
        if past.clock <= max(after, known_since):
            break
        if past.happened_at <= known_since:
            continue
        if past.happened_at <= visible_until.get(past.origin.tag or past.origin, 0):
            if past.how is How.STORE and past.exact:
                stores.append(past)
        elif past.changed is not False and overlaps(past.layout, layout):
            if not _is_replaced(allocation, past.layout, layout, stores):
                found.append(past)
    return found


def _view_from(origin: Origin, trusting: bool) -> tuple[dict[Origin, int], int]:
    """Until when each tag's writes are visible, and the time before which nothing is known."""
    visible_until = {}
    until = _FOR_EVER
    for step in origin.lineage():
        if step.tag is None:
            visible_until[step] = until
            if step.guessed and not trusting:
                return visible_until, step.clock
            if not step.follows:
                until = step.clock
    return visible_until, 0


def _is_replaced(allocation: Allocation, written: Layout, read: Layout, stores: list[Past]) -> bool:
    if not stores:
        return False
    if allocation.size > MAX_MASK_BYTES:
        return any(_covers(past.layout, part) for past in stores for part in (written, read))
    left = byte_mask(written, allocation.start) & byte_mask(read, allocation.start)
    for past in stores:
        left &= ~byte_mask(past.layout, allocation.start)
    return not left


def _covers(outer: Layout, inner: Layout) -> bool:
    (low, high), (inner_low, inner_high) = outer.extent, inner.extent
    encloses = low <= inner_low and inner_high <= high and is_dense(outer)
    return encloses or outer.region == inner.region
