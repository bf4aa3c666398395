"""Which allocation each object lies in, who lent it, and whether it is still there.

An owner is the object that holds an allocation: a torch storage, a base array, a buffer. Only a
storage can be referred to weakly without the program noticing. The record of any other owner is
keyed by id, and checked against its address each time that it is seen.
"""

from __future__ import annotations

import weakref
from typing import Any

from ..._backends.base import Anchor, weak_entry
from ..._backends.buffers import address_and_length
from ..._model.layout import Layout
from ..._model.source import Site
from ..._trace.allocations import Allocation
from ..._trace.origins import Origin
from ..._trace.values import Value

SWEEP_ABOVE = 2048
MAX_VIEWS = 4
Dependant = tuple["weakref.ref[Any]", Value]


class Owner:
    seen = 0
    storage: weakref.ref[Any] | None = None
    dependants: tuple[Dependant, ...] = ()  # arrays and storages of other libraries that lie in it
    lender: Owner | None = None
    lent: Origin | None = None
    read_only = False
    # An array.array can be asked for its address later; it does not mind a weak reference.
    resizable_lender: weakref.ref[Any] | None = None

    def __init__(self, allocation: Allocation) -> None:
        self.allocation = allocation
        self.start = allocation.start
        self.size = allocation.size

    def join(self, shared: Allocation | None) -> None:
        """Its memory has a record already, which may so far have covered only a part of it."""
        if shared is not None:
            shared.cover(self.start, self.start + self.size)
            self.allocation = shared

    def living_dependants(self) -> list[Value]:
        return [value for ref, value in self.dependants if ref() is not None]

    def add_dependant(self, witness: object, value: Value) -> None:
        alive = [entry for entry in self.dependants if entry[0]() is not None]
        self.dependants = (*alive[: MAX_VIEWS - 1], (weakref.ref(witness), value))


class Owners:
    def __init__(self) -> None:
        self._others: dict[int, Owner] = {}
        self._storages: dict[int, Owner] = {}  # each leaves when its storage dies
        self._sweep_above = SWEEP_ABOVE
        self.moves: dict[int, tuple[Origin | None, Site]] = {}  # views left behind, by id

    def get(self, key: int) -> Owner | None:
        return self._others.get(key) or self._storages.get(key)

    def place(self, layout: Layout, anchor: Anchor, site: Site, clock: int, new: bool) -> Owner:
        """Find or start the record. `new` says that whatever had this id before is dead."""
        key = anchor.owner
        is_storage = layout.library == "torch"
        owner = self._storages.get(key)
        if owner is None and not is_storage and not new:
            owner = self._others.get(key)
        if owner is not None and not anchor.dangling and (is_storage or owner.storage is None):
            if owner.start != layout.allocation or layout.allocation_bytes < owner.size:
                self.move(owner, site, layout)
                owner = None
            elif layout.allocation_bytes > owner.size:
                owner.size = owner.allocation.size = layout.allocation_bytes
                owner.allocation.digest = None
        if owner is None:
            owner = Owner(Allocation(layout, site, clock))
            self._register(anchor, owner, is_storage)
        owner.seen = clock
        return owner

    def _register(self, anchor: Anchor, owner: Owner, is_storage: bool) -> None:
        if is_storage:
            self._others.pop(anchor.owner, None)
            owner.storage = weak_entry(anchor.witness, self._storages)
            self._storages[anchor.owner] = owner
            return
        self._others[anchor.owner] = owner
        if len(self._others) > self._sweep_above:
            self._sweep()

    def _sweep(self) -> None:
        """Most of these are dead. Keep the recent ones, and those that were kept or lent."""
        by_age = sorted(self._others.items(), key=lambda entry: -entry[1].seen)
        recent, old = by_age[: SWEEP_ABOVE // 2], by_age[SWEEP_ABOVE // 2 :]
        kept = [entry for entry in old if entry[1].allocation.home.is_stored]
        lent = [entry for entry in old if entry[1].living_dependants()]
        self._others = dict(recent + kept[: SWEEP_ABOVE // 4] + lent)
        self._sweep_above = max(SWEEP_ABOVE, 2 * len(self._others))

    def emptied(self, key: int, site: Site) -> None:
        owner = self._others.pop(key, None)
        if owner is not None:
            self.move(owner, site, None)

    def move(self, owner: Owner, site: Site, now: Layout | None) -> None:
        """The owner no longer has its old range. A live dependant proves it is the same object."""
        start = (now.allocation or 0) if now else 0
        end = start + (now.allocation_bytes if now else 0)
        for view in owner.living_dependants():
            low, high = view.layout.extent if view.layout else (start, end)
            if not start <= low <= high <= end:
                owner.allocation.moved = site
                self.moves[view.object_id] = view.origin, owner.allocation.moved

    def lend(self, source: Value, result: Value, witness: object) -> Owner | None:
        """The result of a conversion lies in its source's memory. Gives the borrower, if new."""
        lender = self.get(source.owner)
        borrower = self.get(result.owner)
        if lender is None or borrower is None or not source.layout or not result.layout:
            return None
        if borrower is lender:
            if witness is not None and source.layout.library != result.layout.library == "numpy":
                lender.add_dependant(witness, result)
            return None
        if borrower.lender is not None or borrower.allocation.clock < lender.allocation.clock:
            return None
        result.allocation = borrower.allocation = lender.allocation
        borrower.lender = lender
        borrower.read_only = source.layout.writable is False or lender.read_only
        if borrower.storage is not None and witness is not None:
            lender.add_dependant(witness, result)
        return borrower

    def is_stranded(self, borrower: Owner, layout: Layout) -> bool:
        if borrower.lender is None:
            return False
        buffer = borrower.resizable_lender() if borrower.resizable_lender else None
        if buffer is not None:
            start, size = address_and_length(buffer)
            low, high = layout.extent
            return not start <= low <= high <= start + size
        storage = borrower.lender.storage() if borrower.lender.storage else None
        if storage is not None and storage.nbytes() != borrower.lender.size:
            return True
        return borrower.allocation.moved is not None
