"""Enters each backward pass in the ledger, with a look at the gradients before and after it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch

from ..._backends import autograd
from ..._model.source import Site
from ..._trace.events import Backward
from ..._trace.ledger import Pass, Record, Use
from ..autograd import graphs
from ..context.state import State
from ..shadow.slots import slot_of
from . import hiding, values
from .books import Book, Books
from .gradients import MAX_PASSES, Gradients, Mark, marks_of
from .tensors import Tensors

_unhooked = torch._C.DisableTorchFunction


@dataclass(slots=True)
class Running:
    """A backward pass that is under way. It holds tensors, and so must end with the pass."""

    entry: Pass
    held: list[tuple[Book, list[Any]]]
    spared: list[tuple[Book, list[Any], list[Mark]]]  # in a routine, and not expected to be reached
    loose_records: list[Record]  # of the tensors in its graph that no optimizer at work holds
    loose_tensors: list[Any]


class Passes:
    def __init__(self, state: State, tensors: Tensors, books: Books, gradients: Gradients) -> None:
        self._state = state
        self._ledger = state.training
        self._tensors = tensors
        self._books = books
        self._gradients = gradients
        self._searched: set[Record] = set()  # for a place in which a model hides them
        self.logs_writes = False  # until the program has taken some `.grad`

    def begin(self, site: Site, closure_of: int) -> Running:
        """`closure_of` is the id of the optimizer inside whose step it runs, or 0."""
        self._gradients.judge_mixtures()
        self._ledger.passes += 1
        entry = Pass(site, self._ledger.passes, {})
        running = Running(entry, [], [], [], [])
        with _unhooked():
            for book in self._books.at_work():
                if not (book.routine.holds and self._fits_the_routine(book, running)):
                    running.held.append((book, self._look_before(book, entry, closure_of)))
        return running

    def _fits_the_routine(self, book: Book, running: Running) -> bool:
        tensors = graphs.held_by(book.living())
        if not book.routine.is_anothers(running.entry):
            return book.routine.takes_pass(running.entry, tensors)
        if list(map(id, tensors)) != book.ids:
            return False
        running.spared.append((book, tensors, marks_of(tensors)))
        return True

    def _look_before(self, book: Book, entry: Pass, closure_of: int) -> list[Any]:
        tensors = self._books.in_full(book, entry.site)
        if id(book.living()) == closure_of:
            is_plain = self._within_a_step(book, tensors, entry.site)
        else:
            is_plain = self._gradients.before_pass(book.optimizer.records, tensors)
        book.routine.before_pass(entry, tensors, is_plain)
        return tensors

    def _within_a_step(self, book: Book, tensors: list[Any], site: Site) -> bool:
        """If the weights have moved since the closure last ran, its gradients were used."""
        optimizer, ledger = book.optimizer, self._ledger
        before, book.versions = book.versions, list(map(graphs.version_of, tensors))
        moved = optimizer.records if before and before != book.versions else []
        use = Use(optimizer, optimizer.step or site, ledger.steps, ledger.passes - 1)
        for record in moved:
            record.use = use if record.passes else None
        is_plain = self._gradients.before_pass(optimizer.records, tensors)
        for record in moved:
            if record.use is not None:
                self._gradients.carried(record, use, use._replace(passes=ledger.passes), site)
        return is_plain

    def inspect(self, running: Running, backward: Backward, tensors: list[Any]) -> None:
        """Before it runs, with the leaves of its graph."""
        looked_at = {one for book in self._books.at_work() for one in book.optimizer.records}
        looked_at.update(running.loose_records)
        with _unhooked():
            for tensor in tensors:
                leaf = backward.leaves[autograd.identity(tensor)]
                record = self._tensors.record_of(tensor, backward.site, leaf)
                if not record.is_stepped:
                    values.compare(record, leaf)
                    record.is_only_scored &= leaf.identity in backward.scored
                if record not in looked_at:
                    has_moved = values.has_moved(record, leaf)
                    self._before_a_loose_one(running.entry, record, tensor, has_moved)
                    running.loose_records.append(record)
                    running.loose_tensors.append(tensor)

    def _before_a_loose_one(
        self, entry: Pass, record: Record, tensor: Any, has_moved: bool
    ) -> None:
        """One that the program has read the gradient of, and changed, has had a step by hand."""
        by_hand = None
        if has_moved and record.read_at is not None and record.passes and not record.holders:
            by_hand = record.use = Use(None, record.read_at, 0, entry.number - 1)
            record.passes[-1].read_at = None  # so it was no input
        self._gradients.before_pass([record], [tensor])
        if by_hand is not None and record.use is not None:
            again = by_hand._replace(passes=entry.number)
            self._gradients.carried(record, by_hand, again, entry.site)

    def end(self, running: Running) -> None:
        entry = running.entry
        with _unhooked():
            for book, tensors, marks in running.spared:
                if book.routine.holds and marks_of(tensors) != marks:
                    self._books.end_routine(book, marks)
                    book.routine.before_pass(entry, tensors, False)
                    running.held.append((book, tensors))
            for book, tensors in running.held:
                filled = self._gradients.after_pass(entry, book.optimizer.records, tensors)
                book.routine.learn_pass(entry, bool(filled))
                if filled:
                    book.active_at = entry.number
                    book.passes.append(entry)
                    self.log_writes(filled, entry.site)
            if running.loose_records:
                self._after_the_loose_ones(running)

    def _after_the_loose_ones(self, running: Running) -> None:
        entry, records = running.entry, running.loose_records
        filled = self._gradients.after_pass(entry, records, running.loose_tensors)
        self.log_writes(filled, entry.site)
        for record, tensor in zip(records, running.loose_tensors, strict=True):
            if record.passes[-1:] == (entry,) and len(record.first_passes) < MAX_PASSES:
                record.first_passes += (entry,)
            self._tensors.describe(tensor, record)
        lasting = {one for one in records if len(one.first_passes) > 1 and not one.changed}
        if not lasting <= self._searched:
            self._searched |= lasting
            hidden = hiding.hidden_tensors(self._state)
            for record in lasting:
                record.hiding = hidden.get(record.identity)

    def log_writes(self, tensors: list[Any], site: Site) -> None:
        """To their gradients, which are arrays like any other once the program has taken them."""
        if self.logs_writes:
            state = self._state
            gradients = filter(graphs.is_tensor, map(autograd.grad, tensors))
            blocks = graphs.blocks_of(state, gradients)
            state.sampler.tick()
            state.capture.log.add_step(blocks, slot_of(site), state.sampler.clock)

    def differentiated(self, inputs: Iterable[Any], site: Site) -> None:
        """`autograd.grad` gives their gradients to the program."""
        with _unhooked():
            for tensor in filter(graphs.is_trainable, inputs):
                self._tensors.record_of(tensor, site).read_at = site
