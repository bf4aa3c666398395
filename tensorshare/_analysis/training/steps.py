"""Enters each optimizer step in the ledger: which gradients it found, and what that says."""

from __future__ import annotations

from threading import get_ident

import torch

from ..._model.source import Site
from ..._trace.events import Backward, Step
from ..._trace.ledger import Record, Use
from ..._trace.references import Cut
from ..autograd import graphs
from ..context.state import State
from . import sharing, values
from .books import Book, Books
from .freezing import Freezing
from .gradients import Gradients
from .mismatches import Mismatches

DRIFT_LOOKS = 3  # at the steps after a freeze, if the frozen tensors still have gradients
_unhooked = torch._C.DisableTorchFunction


class Steps:
    def __init__(
        self, state: State, books: Books, gradients: Gradients, freezing: Freezing
    ) -> None:
        self._state = state
        self._ledger = state.training
        self._books = books
        self._gradients = gradients
        self._freezing = freezing
        self._mismatches = Mismatches(state.training)
        self._cuts: dict[Site, tuple[Cut, Site]] = {}  # on the way to the losses since a step
        self._inspected_at = 0  # the clock, at the latest inspected step
        self._cuts_began = 0  # the same, at the last one before the passes in `_cuts`

    def begin(self, living: object, site: Site, is_nested: bool, has_closure: bool) -> bool:
        """Whether that is all there is to enter, since the step is routine.

        A step that runs inside another, as a wrapped optimizer's does, is a part of it.
        """
        book, ledger = self._books.of(living), self._ledger
        ledger.steps += not is_nested
        book.active_at = ledger.passes
        book.optimizer.step = site
        book.thread = get_ident()
        book.versions = []
        if has_closure and book.routine.holds:
            return False  # that shows only when the closure has run
        with _unhooked():
            if self._fits_the_routine(book, living, site):
                return True
            tensors = self._books.in_full(book, site)
            self._gradients.before_step(book.optimizer.records, tensors)
        return False

    def after_closure(self, living: object, site: Site) -> bool:
        """Whether the step is routine."""
        book = self._books.of(living)
        with _unhooked():
            if self._fits_the_routine(book, living, site):
                return True
            tensors = self._books.in_full(book, site)
            self._gradients.after_closure(book.optimizer.records, tensors)
        return False

    def _fits_the_routine(self, book: Book, living: object, site: Site) -> bool:
        if not book.routine.holds:
            return False
        used = book.routine.takes_step(site, self._ledger.steps, graphs.held_by(living))
        if used is not None:
            used.users[book.optimizer] = self._ledger.passes
            book.optimizer.steps += 1
        return used is not None

    def use_gradients(self, living: object, site: Site, may_be_routine: bool) -> bool:
        """Gives whether the step should be inspected."""
        book, ledger = self._books.of(living), self._ledger
        optimizer = book.optimizer
        optimizer.steps += book.stepped_at != ledger.steps
        book.stepped_at = ledger.steps
        use = Use(optimizer, site, ledger.steps, ledger.passes)
        odd = self._gradients.used(use, optimizer.records)
        if len(book.passes) > 1:
            latest = book.passes[-1].site
            unused = sum(one.site is latest and not one.users for one in book.passes)
            optimizer.discards[latest, unused] += 1
        if may_be_routine and len(book.passes) == 1:
            with _unhooked():
                book.routine.learn_step(graphs.held_by(living), book.passes[0], use)
        else:
            book.routine.start_again()
        book.passes.clear()
        if odd != book.odd:
            self._note_odd_ones(book, odd, site)
        is_owed = book.owed > 0
        book.owed -= is_owed
        return is_owed

    def _note_odd_ones(self, book: Book, odd: list[Record], site: Site) -> None:
        """A tensor's first gradient is worth an inspection, and so is its first lack of one."""
        self._freezing.look(book, site)
        book.odd = odd
        news = {(record, record.mark is None) for record in odd} - book.told
        book.told |= news
        may_drift = any(record.freeze and record.mark for record in odd)
        book.owed = max(book.owed, DRIFT_LOOKS if may_drift else bool(news))

    def end(self, living: object, site: Site) -> None:
        book = self._books.of(living)
        if not book.routine.holds:
            with _unhooked():
                tensors = self._books.tensors_of(book, site)
                self._gradients.after_step(book.optimizer.records, tensors)

    def stand_in(self, living: object, step: Step) -> None:
        """The pass that has just ended stands in for a compiled step, of which no hook tells."""
        book = self._books.of(living)
        optimizer = book.optimizer
        optimizer.step = step.site
        optimizer.steps += 1
        with _unhooked():
            self._books.tensors_of(book, step.site)
        for record in optimizer.records:
            if record.mark is not None:
                record.uses += 1
                record.used_at = self._ledger.steps
        self.inspect(living, step)

    def note_cuts(self, backward: Backward) -> None:
        if self._inspected_at > self._cuts_began:  # an optimizer has used the earlier ones
            self._cuts.clear()
            self._cuts_began = self._inspected_at
        self._cuts.update((cut.site, (cut, backward.site)) for cut in backward.cuts)

    def inspect(self, living: object, step: Step) -> None:
        book = self._books.of(living)
        for leaf in step.parameters:
            record = self._ledger.records.get(leaf.identity)
            if record is None:
                continue
            values.compare(record, leaf)
            if record.freeze is not None and leaf.has_grad:
                record.drifts |= values.has_moved(record, leaf)
            if not record.uses and record.cut is None:
                behind = (pair for pair in self._cuts.values() if leaf.identity in pair[0].leaves)
                record.cut = min(behind, key=lambda pair: self._doubt(pair[0]), default=None)
        self._inspected_at = self._state.sampler.clock
        with _unhooked():
            if step.backward is not None:
                self._mismatches.look(book.optimizer, step.backward)
            if book.has_new_state:
                book.has_new_state = False
                sharing.find_shared_state(book, list(self._books.by_id.values()))

    def _doubt(self, cut: Cut) -> tuple[bool, bool, int]:
        """A cut made for this very loss is likelier at fault than one in its stored data."""
        return cut.clock < self._cuts_began, cut.explicit, -cut.clock
