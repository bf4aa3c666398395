"""The living optimizers, each with the records of the tensors that it holds."""

from __future__ import annotations

import weakref
from collections import deque
from dataclasses import dataclass, field
from threading import get_ident
from typing import Any

from ..._backends.base import module_of, type_name, weak_entry
from ..._model.source import Site
from ..._trace.ledger import Ledger, Optimizer, Pass, Record
from ..autograd import graphs
from .gradients import Gradients, Mark, marks_of
from .routine import Routine
from .tensors import Tensors

MAX_OPTIMIZERS = 1024
MAX_PASSES = 64
MAX_HOLDERS = 4  # of one tensor: the latest
# A pass looks only at optimizers that one of this many passes before it has reached, so that a
# program which keeps hundreds of them pays for those that are at work.
RESTS_AFTER = 32


@dataclass(slots=True)
class Book:
    optimizer: Optimizer
    living: weakref.ref[Any]
    thread: int
    active_at: int  # the latest pass that reached it, or came before its step
    ids: list[int] = field(default_factory=list)  # of the tensors that the records are of
    passes: deque[Pass] = field(default_factory=lambda: deque(maxlen=MAX_PASSES))  # since its step
    routine: Routine = field(default_factory=Routine)
    stepped_at: int = 0  # the number of its latest step
    versions: list[int | None] = field(default_factory=list)  # as its closure last saw the tensors
    has_new_state: bool = False
    owed: int = 0  # steps that are to be inspected
    odd: list[Record] = field(default_factory=list)  # as `Gradients.used` gave them then
    told: set[tuple[Record, bool]] = field(default_factory=set)  # and whether each was idle


class Books:
    def __init__(self, ledger: Ledger, tensors: Tensors, gradients: Gradients) -> None:
        self._ledger = ledger
        self._tensors = tensors
        self._gradients = gradients
        self.by_id: dict[int, Book] = {}

    def of(self, living: object) -> Book:
        book = self.by_id.get(id(living))
        if book is None:
            cls = type(living)
            optimizer = Optimizer(type_name(cls), module_of(cls).startswith("torch.optim"))
            book = Book(optimizer, weak_entry(living, self.by_id), get_ident(), self._ledger.passes)
            self.by_id[id(living)] = book
            self._ledger.optimizers.append(optimizer)
            del self._ledger.optimizers[:-MAX_OPTIMIZERS]
        return book

    def at_work(self) -> list[Book]:
        since, thread = self._ledger.passes - RESTS_AFTER, get_ident()
        books = self.by_id.copy().values()  # one may die meanwhile
        return [book for book in books if book.active_at >= since and book.thread == thread]

    def tensors_of(self, book: Book, site: Site) -> list[Any]:
        """In the order of its records, which are made for any that are new."""
        living = book.living()
        tensors = graphs.held_by(living)
        ids = list(map(id, tensors))
        if ids != book.ids:
            self._enrol(book, living, tensors, site)
            book.ids = ids
        return tensors if book.optimizer.records else []

    def in_full(self, book: Book, site: Site) -> list[Any]:
        """The same, with any routine ended, so that the records are up to date."""
        tensors = self.tensors_of(book, site)
        if book.routine.holds:
            self.end_routine(book, marks_of(tensors))
        return tensors

    def end_routine(self, book: Book, marks: list[Mark]) -> None:
        """`marks` are those of its gradients, when all was last as usual."""
        waiting = book.routine.end(book.optimizer, marks)
        book.passes.extend([waiting] if waiting else [])
        self._gradients.forget_storages()

    def _enrol(self, book: Book, living: object, tensors: list[Any], site: Site) -> None:
        optimizer = book.optimizer
        book.routine = Routine()
        if not all(map(graphs.is_a_leaf_tensor, tensors)):  # a look at `.grad` would warn
            tensors = []
        optimizer.records = [self._tensors.held_by(living, tensor, site) for tensor in tensors]
        for record in optimizer.records:
            if optimizer not in record.holders:
                record.holders = (*record.holders[1 - MAX_HOLDERS :], optimizer)
                record.used_from = {pair for pair in record.used_from if pair[0] in record.holders}
