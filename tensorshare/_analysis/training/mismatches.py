"""Finds the optimizers whose tensors are not those that the backward pass has reached."""

from __future__ import annotations

import gc
from collections import Counter

from ..._backends import autograd
from ..._backends.passive import attribute, entries, is_module
from ..._trace.events import Backward
from ..._trace.ledger import Ledger, Mismatch, Optimizer, Record
from ..autograd import graphs

MAX_JUDGED = 256


class Mismatches:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._judged: set[frozenset[Record]] = set()

    def look(self, optimizer: Optimizer, backward: Backward) -> None:
        """At a step, with the pass that came just before it."""
        ledger = self._ledger
        if optimizer.mismatch is not None and optimizer.mismatch.has_lasted:
            return
        cut_off = {identity for cut in backward.cuts for identity in cut.leaves}
        explained = (cut_off - ledger.models.replaced.keys()) | backward.leaves.keys()
        trainable = [record for record in optimizer.records if record.is_trainable]
        idle = [one for one in trainable if one.mark is None and one.identity not in explained]
        reached = filter(None, map(ledger.records.get, backward.leaves))
        orphans = [one for one in reached if optimizer not in one.holders and not one.uses]
        if not idle or not orphans or frozenset(idle) in self._judged:
            return
        if len(self._judged) < MAX_JUDGED:
            self._judged.add(frozenset(idle))
        if len(idle) < len(trainable):  # then an unused head would look the same
            registered = _in_modules()
            idle = [record for record in idle if record.identity not in registered]
            orphans = [record for record in orphans if record.identity in registered]
        if _ranks(idle) & _ranks(orphans):
            optimizer.mismatch = Mismatch(idle, orphans, backward.site, ledger.steps)


def _ranks(records: list[Record]) -> Counter[int]:
    return Counter(len(record.leaf.layout.shape or ()) for record in records)


def _in_modules() -> set[int]:
    """The parameters of every module in the process."""
    tables = (attribute(one, "_parameters", {}) for one in gc.get_objects() if is_module(one))
    held = (tensor for table in tables for tensor in entries(table).values())
    return set(map(autograd.identity, filter(graphs.is_tensor, held)))
