"""Describes the writes in the capture's log, and finds the bytes that a reader would have missed.

An inspection describes its own write in full. Of any other the capture knows the reference, the
bytes and the call. The rest is taken from the last inspection of that statement, such as whether it
adds to its target or replaces it.
"""

from __future__ import annotations

from dataclasses import replace

from ..._backends import sketches
from ..._capture import Block, Capture, Entry
from ..._capture.annotations import Followed
from ..._model.layout import Layout
from ..._model.overlap import byte_mask, encloses, indexed, overlaps
from ..._model.source import Kind, Site
from ..._trace.allocations import Allocation, How, Past
from ..._trace.references import Call, Reference
from .slots import slot_of

MAX_STACK = 6
MAX_MASK_BYTES = 1 << 16


def allocation_of(block: Block) -> Allocation:
    if block.allocation is None:
        block.allocation = Allocation(block)
        storage = block.witness() if block.kind == Followed.TENSOR else None
        is_a_host_tensor = storage is not None and storage.device.type == "cpu"
        block.allocation.on_host = block.kind == Followed.NDARRAY or is_a_host_tensor
    allocation: Allocation = block.allocation
    allocation.home = block.home or allocation.home
    allocation.trained |= block.is_trained
    return allocation


def whole_of(allocation: Allocation, like: Layout) -> Layout:
    place = (allocation.size,), (1,), 1, allocation.start, allocation.start, allocation.size
    return Layout(like.type, like.library, like.device, "uint8", *place)


def note_layout(reference: Reference, layout: Layout) -> None:
    """Also above it, as far as it is the same object."""
    step: Reference | None = reference
    while step is not None and step.object_id == reference.object_id and step.layout is None:
        step.layout = layout
        step = step.parent


class Writes:
    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._examples: dict[Site, Past] = {}  # the latest that was inspected

    def append(self, allocation: Allocation, past: Past, call: Call | None = None) -> Past:
        """For a write that an inspection has seen. `call` is the one that made it."""
        if past.origin.block.allocation is not allocation:  # it has died, and been forgotten
            allocation.log += (past,)
            return past
        self.catch_up(allocation, past.layout)
        may_change = past.changed is not False
        log = self._capture.log
        entry = log.add(past.origin, slot_of(past.site), call, past.clock, may_change)
        if past.how is not How.UNKNOWN:
            self._examples[past.site] = past
        self._describe(entry, allocation, past)
        self._publish(allocation)
        allocation.watched = True
        return entry.past

    def repeat(self, past: Past, clock: int) -> None:
        """For a write that a CUDA graph has made again. It is described only if someone asks."""
        block, layout, slot = past.origin.block, past.layout, slot_of(past.site)
        if block.root is None or (block.holders <= 1 and not block.is_foreign):
            return
        self._examples[past.site] = past
        self._capture.log.note_way(past.origin, slot, True, clock)
        entry = self._capture.log.add(past.origin, slot, None, clock, True)
        entry.sketch = layout.address, layout.shape, layout.byte_strides, layout.itemsize, False

    def catch_up(self, allocation: Allocation, like: Layout) -> None:
        """`like` is any array in the allocation."""
        undescribed = [entry for entry in allocation.block.log or () if entry.past is None]
        if not undescribed:
            return
        for entry in undescribed:
            self._describe(entry, allocation, self._past(entry, allocation, like))
        allocation.is_explained = True
        self._publish(allocation)

    def _describe(self, entry: Entry, allocation: Allocation, past: Past) -> None:
        move = allocation.move if allocation.move and allocation.move.clock < past.clock else None
        entry.past = past._replace(move=move, calls=entry.call.chain() if entry.call else ())
        allocation.written += 1
        for step in past.origin.lineage() if allocation.trained else ():
            step.site.seen.heard = step.slot

    def _publish(self, allocation: Allocation) -> None:
        """Another thread may have added entries meanwhile. They wait for the next `catch_up`."""
        entries = allocation.block.log or ()
        described = tuple([entry.past for entry in entries if entry.past is not None])
        allocation.log = described or allocation.log

    def _past(self, entry: Entry, allocation: Allocation, like: Layout) -> Past:
        site, writer = entry.slot.site, entry.reference
        if entry.sketch is None:
            return Past(
                site, writer, whole_of(allocation, like), entry.clock, How.STEP, exact=False
            )
        example = self._examples.get(site)
        whole = sketches.as_layout(entry.sketch, like)
        if example is None:
            how = {Kind.UPDATE: How.UPDATE, Kind.CALL: How.HIDDEN}.get(site.kind, How.STORE)
            example = Past(site, writer, whole, 0, how, name=site.name)
        elif example.layout.library != whole.library:
            whole = replace(whole, type=example.layout.type, library=example.layout.library)
        note_layout(writer, whole)
        part = whole if entry.index is None else entry.index and indexed(whole, entry.index)
        is_gathered = site.kind is Kind.CALL and (not example.exact or example.how is How.HIDDEN)
        callers = (call.site for call in entry.call.chain()) if entry.call else ()
        stack = [(one.source.label, one.line, one.function) for one in callers if one is not None]
        return example._replace(
            origin=writer,
            layout=part or whole,
            clock=entry.clock,
            began=entry.happened_at,
            changed=None if entry.may_change else False,
            exact=bool(part) and not is_gathered,
            stack=tuple(stack[:MAX_STACK]),
            digest=None,
            version=None,
            sequence=None,
            restores=example.restores and not entry.may_change,
            is_inspected=False,
        )


def missed(allocation: Allocation, reader: Reference, layout: Layout, after: int) -> list[Past]:
    """The writes to these bytes since `after` that the reader would not have got, latest first.

    One does not count if a store that the reader would have got has replaced its bytes since.
    """
    found = []
    stores: list[Past] = []
    for past in reversed(allocation.log):
        if past.clock <= after:
            break
        if reader.sees(past.origin, past.happened_at) or _is_through_grad(past, reader):
            if past.how is How.STORE and past.exact:
                stores.append(past)
        elif past.changed is not False and overlaps(past.layout, layout):
            if not _may_be_earlier(past, reader):
                if not _is_replaced(allocation, past.layout, layout, stores):
                    found.append(past)
    return found


def _is_through_grad(past: Past, reader: Reference) -> bool:
    """Backward and `zero_grad` write through `.grad`, and so does a reader with no later fork."""
    tag = reader.tag or reader
    return past.how is How.STEP and tag.site.name == "grad" and tag.site.kind is not Kind.BIND


def _may_be_earlier(past: Past, reader: Reference) -> bool:
    """Only a checksum tells of the write, and none was taken when the reader forked."""
    if not past.is_unseen:
        return False
    forks = (step for step in reader.lineage() if step.tag is None and not step.is_inspected)
    return any(past.compared_at < fork.clock and not past.origin.stems_from(fork) for fork in forks)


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
    return encloses(outer, inner) or outer.region == inner.region
