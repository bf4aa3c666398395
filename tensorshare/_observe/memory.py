"""Which allocation each object lies in, who lent it, and whether it is still there.

An owner is the object that holds an allocation: a torch storage, a base array, a buffer. Only a
storage can be referred to weakly without the program noticing. The record of any other owner is
keyed by id, and checked against its address each time that it is seen.
"""

from __future__ import annotations

import weakref
from typing import Any

from .._analysis.layout import Layout
from .._backends.base import Anchor
from .._backends.buffers import address_and_length
from .._evidence.source import Site
from .._evidence.values import Allocation, Origin, Value

SWEEP_ABOVE = 2048
MAX_VIEWS = 4


class Owner:
    __slots__ = (
        *("allocation", "start", "size", "seen", "storage", "views", "borrowers"),
        *("lender", "lent", "read_only", "resizable_lender", "vouched"),
    )

    def __init__(self, allocation: Allocation, layout: Layout) -> None:
        self.allocation, self.start, self.size = (
            allocation,
            layout.allocation,
            layout.allocation_bytes,
        )
        self.seen = 0
        self.storage: weakref.ref[Any] | None = None
        self.views: list[tuple[weakref.ref[Any], Value]] = []
        self.borrowers: list[tuple[weakref.ref[Any], Value]] = []  # storages on loan from it
        self.lender: Owner | None = None
        self.lent: Origin | None = None
        self.read_only = False
        # An array.array can be asked for its address later; it does not mind a weak reference.
        self.resizable_lender: weakref.ref[Any] | None = None
        self.vouched = False  # its memory cannot go away unseen

    def dependants(self) -> list[Value]:
        return [value for ref, value in (*self.views, *self.borrowers) if ref() is not None]

    def alive(self) -> bool | None:
        if self.storage is not None:
            return self.storage() is not None
        return True if self.dependants() else None


class MemoryMap:
    def __init__(self) -> None:
        self._owners: dict[int, Owner] = {}
        self._sweep_above = SWEEP_ABOVE
        self._storages: dict[int, Owner] = {}  # each leaves when its storage dies
        self.moves: list[tuple[Value, Site]] = []  # views left behind, not yet announced

    def owner(self, key: int) -> Owner | None:
        return self._storages.get(key) or self._owners.get(key)

    def place(self, value: Value, anchor: Anchor, site: Site, clock: int, frame: int) -> Owner:
        """Find or start the record for a value's owner."""
        layout = value.layout
        assert layout is not None
        owner = self.owner(anchor.owner)
        is_storage = layout.library == "torch"
        if owner is not None and not anchor.dangling and (is_storage or owner.storage is None):
            if owner.start != layout.allocation or layout.allocation_bytes < owner.size:
                self.move(owner, site, layout)
                owner = None
            elif layout.allocation_bytes > owner.size:
                owner.size = owner.allocation.size = layout.allocation_bytes
        if owner is None or (is_storage and owner.storage is None):
            owner = Owner(Allocation(layout.allocation_bytes, site, clock, frame), layout)
            self._register(anchor, owner, is_storage)
        owner.seen = clock
        owner.vouched |= anchor.readable
        return owner

    def _register(self, anchor: Anchor, owner: Owner, is_storage: bool) -> None:
        key = anchor.owner
        self._owners.pop(key, None)
        if is_storage:
            forget = self._storages.pop
            owner.storage = weakref.ref(anchor.witness, lambda _: forget(key, None))
            self._storages[key] = owner
            return
        self._owners[key] = owner
        if len(self._owners) > self._sweep_above:
            by_age = sorted(self._owners.items(), key=lambda entry: -entry[1].seen)
            recent, old = by_age[: SWEEP_ABOVE // 2], by_age[SWEEP_ABOVE // 2 :]
            self._owners = dict(recent + [entry for entry in old if entry[1].alive()])
            self._sweep_above = max(SWEEP_ABOVE, 2 * len(self._owners))

    def forget(self, key: int) -> None:
        """A new object has this id, so the record is of a dead one."""
        self._owners.pop(key, None)

    def move(self, owner: Owner, site: Site, now: Layout | None) -> None:
        """The owner no longer has its old range. A live dependant proves it is the same object."""
        start = (now.allocation or 0) if now else 0
        end = start + (now.allocation_bytes if now else 0)
        stranded = [
            view
            for view in owner.dependants()
            if view.layout and not start <= view.layout.extent[0] <= view.layout.extent[1] <= end
        ]
        if stranded:
            owner.allocation.moved = site
            self.moves += [(view, site) for view in stranded]

    def lend(self, source: Value, result: Value, anchor: Anchor) -> None:
        """The result of a conversion lies in its source's memory."""
        lender, borrower = self.owner(source.owner), self.owner(result.owner)
        if lender is None or borrower is None or not source.layout or not result.layout:
            return
        crosses = source.layout.library != result.layout.library
        if borrower is lender:
            if crosses and anchor.witness is not None and result.layout.library == "numpy":
                _remember(lender.views, anchor.witness, result)
            return
        if borrower.lender is not None or borrower.allocation.clock < lender.allocation.clock:
            return
        result.allocation = borrower.allocation = lender.allocation
        borrower.lender, borrower.lent = lender, result.origin
        borrower.read_only = source.layout.writable is False or lender.read_only
        # torch takes no lock on a buffer, so only a lender that cannot move can vouch for it.
        locked = source.layout.library != "buffer" or source.type == "bytes"
        borrower.vouched = locked and source.fingerprint is not None
        if borrower.storage is not None and anchor.witness is not None:
            _remember(lender.borrowers, anchor.witness, result)

    def is_stranded(self, owner: Owner, layout: Layout) -> bool:
        if owner.lender is None:
            return False
        lender = owner.resizable_lender() if owner.resizable_lender else None
        if lender is not None:
            start, size = address_and_length(lender)
            low, high = layout.extent
            return not start <= low <= high <= start + size
        storage = owner.lender.storage() if owner.lender.storage else None
        if storage is not None and storage.nbytes() != owner.lender.size:
            return True
        return owner.allocation.moved is not None

    def is_readable(self, owner: Owner, anchor: Anchor, layout: Layout) -> bool:
        if anchor.dangling or self.is_stranded(owner, layout):
            return False
        if owner.lender is not None and owner.resizable_lender is not None:
            return True
        # t.numpy() makes a storage look borrowed; it was seen to be the owner before that.
        return anchor.readable or (owner.storage is not None and owner.vouched)


def _remember(entries: list[tuple[weakref.ref[Any], Value]], witness: Any, value: Value) -> None:
    alive = [entry for entry in entries if entry[0]() is not None]
    entries[:] = [*alive[: MAX_VIEWS - 1], (weakref.ref(witness), value)]
