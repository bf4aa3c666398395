"""Puts together the parts that keep the ledger, and enters what single statements show of training.

One keeper serves one round.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from types import FrameType
from typing import Any

import torch

from ..._backends import modules
from ..._backends.passive import entries, is_module, is_optimizer
from ..._model.source import Site
from ..._trace.events import Crash, Operation
from ..._trace.values import Sort, Value
from ..autograd import graphs
from ..context.state import State
from . import hiding, reuse, sharing, values
from .books import Book, Books
from .freezing import Freezing
from .gradients import Gradients, marks_of
from .passes import Passes
from .steps import Steps
from .tensors import Tensors

MAX_ZEROINGS = 4
_unhooked = torch._C.DisableTorchFunction


class Keeper:
    def __init__(self, state: State) -> None:
        self._state = state
        self._ledger = state.training
        self._tensors = Tensors(state)
        self.gradients = Gradients(state.training)
        self._books = Books(state.training, self._tensors, self.gradients)
        self._freezing = Freezing(state, self._books)
        self.passes = Passes(state, self._tensors, self._books, self.gradients)
        self.steps = Steps(state, self._books, self.gradients, self._freezing)
        self._settled_at = 0
        self._zeroed: weakref.ref[Any] | None = None  # by the call that is under way

    def registered(self, module: object, name: str, tensor: Any, frame: FrameType) -> None:
        if graphs.is_tensor(tensor):
            with _unhooked():
                self._tensors.registered(module, name, tensor, frame)

    def loading(self, model: object, given: object, site: Site | None) -> None:
        """`load_state_dict` is about to run."""
        weights = entries(given)
        with _unhooked():
            own = {path: tensor for path, tensor in modules.parameters(model) if path in weights}
            for tensor in own.values():
                self._tensors.loaded(tensor)
            shared = sharing.shared_layer(self._state, own, weights, site) if site else None
            if shared is not None:
                born = self._tensors.born(own[next(iter(shared.paths.values()))])
                self._state.tell("shared_layer", shared._replace(born=born))

    def made(self, living: object, site: Site) -> None:
        optimizer = self._books.of(living).optimizer
        optimizer.made = optimizer.made or site

    def method_called(self, call: Site, receiver: object) -> None:
        if call.name == "load_state_dict" and is_optimizer(receiver):
            book = self._books.of(receiver)
            book.optimizer.loaded_at = call
            book.has_new_state = True
            self._state.shown_state.add(id(receiver))
        elif call.name == "state_dict" and id(receiver) in self._state.stepped:
            self._state.shown_state.add(id(receiver))
        elif call.name == "zero_grad":
            self._zeroed = weakref.ref(receiver)
            for book in self._covered_by(receiver):
                others = [site for site in book.optimizer.zeroed_at if site is not call]
                book.optimizer.zeroed_at = (*others[1 - MAX_ZEROINGS :], call)

    def _covered_by(self, receiver: object) -> list[Book]:
        if not is_module(receiver):
            return [self._books.of(receiver)] if is_optimizer(receiver) else []
        ids = {id(tensor) for _, tensor in modules.parameters(receiver)}
        return [book for book in self._books.at_work() if not ids.isdisjoint(book.ids)]

    def cleared(self, living: object) -> None:
        """An optimizer's `zero_grad` has run."""
        book = self._books.by_id.get(id(living))
        if book is not None:
            book.optimizer.cleared_after = self._ledger.passes

    def zeroed(self, tensors: Iterable[object]) -> None:
        self.gradients.clearings.note_zeroed(tensors)

    def gradient_read(self, tensor: Value, site: Site) -> None:
        self.passes.logs_writes = True
        edge = tensor.layout.edge if tensor.layout else None
        record = self._ledger.records.get(edge.number) if edge and edge.kind == "leaf" else None
        if record is None:
            return
        record.read_at = record.read_at or site
        record.is_data_taken |= site.parent is not None and site.parent.name == "data"
        if record.passes and not record.holders and tensor.type != "Parameter":
            record.passes[-1].read_at = site

    def before_operation(self, operation: Operation) -> None:
        if self._ledger.steps and _may_freeze(operation):
            self._freezing.look_at_all(operation.site)

    def after_operation(self, operation: Operation) -> None:
        site, callee = operation.site, operation.callee
        is_torchs = callee is not None and callee.package == "torch"
        if is_torchs and operation.name == "zero_grad":
            zeroed = self._zeroed and self._zeroed()
            with _unhooked():
                tensors = modules.trainable_in(zeroed) or graphs.held_by(zeroed)
                self.passes.log_writes(list(filter(graphs.is_a_leaf_tensor, tensors)), site)
        elif is_torchs and operation.name.startswith("clip_grad") and self._ledger.steps:
            with _unhooked():
                has_work = any(self._awaits_a_step(book, site) for book in self._books.at_work())
            self._ledger.clippings[site, has_work] += 1
        elif self._ledger.steps and _may_freeze(operation):
            self._freezing.after(operation)

    def _awaits_a_step(self, book: Book, site: Site) -> bool:
        """It has a gradient that no step has used."""
        marks = marks_of(self._books.tensors_of(book, site))
        if book.routine.holds:
            return any(marks) and book.routine.waiting is not None
        for record, mark in zip(book.optimizer.records, marks, strict=True):
            use = record.use if record.passes else None
            if mark is not None and (use is None or use.passes < self._ledger.passes):
                return True
        return False

    def examine(self, crash: Crash) -> Crash:
        """Add what only the living models can say of it."""
        with _unhooked():
            if "empty parameter list" in crash.message:
                crash = crash._replace(hidden=tuple(hiding.hidden_tensors(self._state).values()))
            if "support the deepcopy protocol" in crash.message:
                crash = crash._replace(with_graphs=tuple(reuse.graphs_in_models(self._state)))
        return crash._replace(
            reuse=self._state.reuse,
            is_grad_enabled=graphs.grad_enabled(),
            grad_mode_set_at=self._state.grad_mode_set_at,
        )

    def settle(self) -> None:
        """Bring the ledger up to date for the rules' conclusions."""
        if self._settled_at != self._state.capture.clock:
            self._settled_at = self._state.capture.clock
            for record in self._ledger.records.values():
                values.compare_at_last(record)


def _may_freeze(operation: Operation) -> bool:
    if operation.callee is not None and operation.callee.is_module:
        return False
    is_given_a_model = any(value.sort is Sort.MODULE for value in operation.inputs)
    return is_given_a_model or operation.name.startswith("requires_grad")
