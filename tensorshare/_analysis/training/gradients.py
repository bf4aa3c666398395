"""Follows each tensor's `.grad` through backward passes, steps and clearings, by its counters.

A look at a gradient takes its **mark**: None, or the id of the tensor with its version counter. If
the mark changes during a backward pass, that pass has added to it. If it changes at any other time,
the program has cleared or replaced the gradient, and its past no longer counts.

A write through `.data` leaves the counter alone, and a new tensor can take a dead one's id. So
before a gradient is said to have outlived a step, two more things are checked: that its storage is
the one that the step saw, and that `clearings.py` finds it not to be zero. Only such gradients pay
for that. Callers disable `__torch_function__`.
"""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

import torch

from ..._backends.autograd import grad
from ..._model.source import Site
from ..._trace.ledger import Carry, Ledger, Optimizer, Pass, Record, Use
from .clearings import EVERY_LOOK, Clearings, is_blank
from .tensors import weak_storage

MAX_PASSES = 8  # remembered for one gradient: the first, and the latest
MAX_CARRIES = 256
ON_A_DEVICE = (
    "a write that leaves its counter alone may have cleared it, and a device's memory is never read"
)
ANOTHERS_TOO = "the later loss also trains an optimizer that the earlier one does not reach"
Mark = tuple[int, int] | None
_version = torch._C.TensorBase._version.__get__


class Mixture(NamedTuple):
    """Whether it is a leak depends on which other optimizers go on to use the later pass."""

    use: Use
    passes: tuple[Pass, ...]
    records: list[Record]


def marks_of(tensors: list[Any]) -> list[Mark]:
    try:
        return [None if one is None else (id(one), _version(one)) for one in map(grad, tensors)]
    except RuntimeError:  # one that was made in inference mode has no counter
        return [None] * len(tensors)


def _has_served(record: Record) -> bool:
    return record.use is not None or any(one.users or one.read_at for one in record.passes)


class Gradients:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.clearings = Clearings(ledger)
        self._storages: dict[Record, weakref.ref[Any] | None] = {}  # of watched gradients
        self._mixtures: list[Mixture] = []
        self.watches = False

    def before_pass(self, records: list[Record], tensors: list[Any]) -> bool:
        """Whether the marks alone show that each of them has been cleared."""
        is_plain = True
        for record, tensor, mark in zip(records, tensors, marks_of(tensors), strict=True):
            if mark is not None:
                is_new = mark != record.mark
                is_plain = is_plain and is_new and not record.is_watched
                is_zeroed_as_ever = is_new and record.cleared_in_place > EVERY_LOOK
                if not is_zeroed_as_ever and self._has_lasted(record, tensor, mark):
                    continue
            if record.passes:
                record.cleared_unused += record.use is None
                record.shown_clearings += mark != record.mark
                record.passes = ()
            record.mark = mark
            record.use = None
        return is_plain

    def _has_lasted(self, record: Record, tensor: Any, mark: tuple[int, int]) -> bool:
        """Whether the gradient still holds what the latest look found in it."""
        if record.mark is None or not record.passes or mark[0] != record.mark[0]:
            return False
        if not _has_served(record):
            return mark == record.mark
        if mark != record.mark and (record.is_watched or record.use is None):
            return False
        storage = self._storages.get(record)
        if record.use is not None and storage is not None and storage() is None:
            return False
        if self.clearings.is_cleared(record, tensor, mark != record.mark):
            return False
        # If its counter has moved, perhaps the step itself wrote it. The next one will show that.
        if record.use is not None:
            record.is_watched = self.watches = True
        return mark == record.mark

    def after_pass(self, latest: Pass, records: list[Record], tensors: list[Any]) -> list[Any]:
        """Gives the tensors to whose gradients it has added."""
        site = latest.site
        earlier: tuple[Pass, ...] = ()
        joined: tuple[Pass, ...] = (latest,)
        filled = []
        for record, tensor, mark in zip(records, tensors, marks_of(tensors), strict=True):
            if mark == record.mark:
                continue
            record.mark = mark
            if mark is None:  # a hook has stepped and cleared it during the pass
                record.passes, record.use = (), None
                continue
            filled.append(tensor)
            if record.passes is not earlier:  # neighbours mostly have one past, and share it
                earlier = record.passes
                joined = (*earlier[:1], *earlier[1:][2 - MAX_PASSES :], latest)
            record.passes = joined
            record.reached_from.add(site)
            if not record.uses and record.looks < EVERY_LOOK:
                record.is_known_nonzero = is_blank(tensor) is False
        return filled

    def before_step(self, records: list[Record], tensors: list[Any]) -> None:
        """Notice what the program has done to the gradients since the latest pass."""
        for record, tensor, mark in zip(records, tensors, marks_of(tensors), strict=True):
            if mark is not None and record.passes and record.uses and record.use is None:
                record.mark = mark  # clipping and unscaling leave its past as it was
            else:
                self._before_an_odd_step(record, tensor, mark)

    def after_closure(self, records: list[Record], tensors: list[Any]) -> None:
        """One that skips its batch may clear a used gradient, and run no pass that shows it."""
        for record, tensor, mark in zip(records, tensors, marks_of(tensors), strict=True):
            if record.use is not None and record.passes:
                self._before_an_odd_step(record, tensor, mark)

    def _before_an_odd_step(self, record: Record, tensor: Any, mark: Mark) -> None:
        use, passes = record.use, record.passes
        if use is not None and use.number == self._ledger.steps:  # by the step around this one
            return
        is_fresh = bool(passes) and (use is None or passes[-1].number > use.passes)
        is_first = record.is_known_nonzero and not record.uses
        if is_fresh and (mark is None or (is_first and is_blank(tensor))):
            record.dropped += 1
            record.dropped_from = passes[-1].site
            record.passes, record.use = (), None
            mark = None  # all zero is as good as none
        elif mark is None or not (is_fresh or self._has_lasted(record, tensor, mark)):
            record.passes, record.use = (), None
        elif record.mark is None or mark[0] != record.mark[0]:
            record.use = None  # the program has put in a gradient of its own making
        elif is_fresh and use is not None:  # it was used, and then another pass has added to it
            if self.clearings.is_cleared(record, tensor, mark != record.mark):
                record.passes, record.use = (), None
        record.mark = mark

    def used(self, use: Use, records: list[Record]) -> list[Record]:
        """Enter a step. Gives the records that had no new gradient for it, or their first."""
        optimizer = use.optimizer
        assert optimizer is not None
        odd = []
        passes: tuple[Pass, ...] | None = None
        sources: list[tuple[Optimizer, Site]] = []
        mixture = None
        for record in records:
            if record.mark is None:
                record.idle_steps += 1
                odd.append(record)
                continue
            if record.passes is not passes:
                passes = record.passes
                sources = [(optimizer, one.site) for one in passes]
                mixture = self._enter_users(use, optimizer, passes)
            earlier = record.use
            if earlier is not None and earlier.number != use.number and passes:
                self.carried(record, earlier, use)
            elif mixture is not None:
                mixture.records.append(record)
            if not record.uses or not passes:
                odd.append(record)
            record.used_from.update(sources)
            record.use = use
            record.uses += 1
            record.used_at = use.number
            record.idle_steps = 0
        return odd

    def _enter_users(
        self, use: Use, optimizer: Optimizer, passes: tuple[Pass, ...]
    ) -> Mixture | None:
        for one in passes:
            one.users.setdefault(optimizer, use.passes)
        if len(passes) < 2 or not any(len(one.users) > 1 or one.read_at for one in passes[:-1]):
            return None
        self._mixtures.append(Mixture(use, passes, []))
        return self._mixtures[-1]

    def after_step(self, records: list[Record], tensors: list[Any]) -> None:
        """Some optimizers write to the gradients, and that is no clearing."""
        for record, tensor, mark in zip(records, tensors, marks_of(tensors), strict=True):
            if record.is_watched and mark and record.mark and mark[0] == record.mark[0]:
                record.mark = mark
                self._storages[record] = weak_storage(grad(tensor))

    def forget_storages(self) -> None:
        """Steps have passed that did not note theirs."""
        self._storages.clear()

    def carried(self, record: Record, served: Use, use: Use, coming: Site | None = None) -> None:
        """One gradient goes into two steps. `coming` is a pass that is about to add to it."""
        passes = [one for one in record.passes if one.number > served.passes]
        later = tuple(one.site for one in passes if not _served_before(one, passes[-1]))
        later += (coming,) if coming else ()
        self._enter(Carry(use, record.passes[0].site, served, True, later, {record}))

    def _enter(self, carry: Carry) -> None:
        use, carries = carry.use, self._ledger.carries
        key = use.optimizer, use.site, carry.served.site, carry.is_own
        if key not in carries and len(carries) >= MAX_CARRIES:
            return
        known = carries.setdefault(key, carry)
        known.records |= carry.records
        if known.counted_at != use.passes:
            known.counted_at = use.passes
            known.times += 1
        is_unread = not self.clearings.unread.isdisjoint(carry.records)
        if is_unread and (self._ledger.has_unseen_zeroings or not _is_in_plain_sight(carry)):
            known.doubt = ON_A_DEVICE

    def judge_mixtures(self) -> None:
        """Only once a new pass begins has every optimizer had its turn at the one before."""
        while self._mixtures:
            mixture = self._mixtures.pop()
            leak = _leak_in(mixture) if mixture.records else None
            if leak is not None:
                self._enter(leak)


def _is_in_plain_sight(carry: Carry) -> bool:
    """The program makes the step itself, and is not seen to take `.data` of the gradients."""
    optimizer, site = carry.use.optimizer, carry.use.site
    if optimizer is not None and not (optimizer.is_torchs and site.name == "step"):
        return False
    is_replayed = carry.is_own and not carry.added_by  # as by a CUDA graph, of which no hook tells
    return not is_replayed and not any(record.is_data_taken for record in carry.records)


def _leak_in(mixture: Mixture) -> Carry | None:
    """A pass leaks if it had served its purpose before a later one began, which has another.

    Passes that accumulate have one purpose: whoever used the earlier ones uses the last too.
    """
    use, passes, records = mixture
    last = passes[-1]
    for number, one in reversed(list(enumerate(passes[:-1]))):
        served = _served_before(one, last)
        if served is not None:
            later = tuple(other.site for other in passes[number + 1 :])
            leak = Carry(use, one.site, served, False, later, set(records))
            leak.doubt = "" if last.users.keys() <= one.users.keys() else ANOTHERS_TOO
            return leak
    return None


def _served_before(one: Pass, last: Pass) -> Use | None:
    for optimizer, passes in one.users.items():
        if passes < last.number and optimizer not in last.users and optimizer.step is not None:
            return Use(optimizer, optimizer.step, 0, passes)
    if one.read_at is not None and one.site is not last.site:
        return Use(None, one.read_at, 0, one.number)
    return None
