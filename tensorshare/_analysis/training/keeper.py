"""Enters each backward pass, step and telling statement in the ledger. One serves one round."""

from __future__ import annotations

import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from threading import get_ident
from types import FrameType
from typing import Any

import torch

from ..._backends import autograd, modules
from ..._backends.passive import entries, is_module, is_optimizer
from ..._model.source import Site
from ..._trace.events import Backward, Crash, Operation, Step
from ..._trace.ledger import Pass, Record, Use
from ..._trace.references import Cut
from ..._trace.values import Sort, Value
from ..autograd import graphs
from ..context.state import State
from ..shadow.slots import slot_of
from . import hiding, reuse, sharing, values
from .books import Book, Books
from .freezing import Freezing
from .gradients import MAX_PASSES, Gradients, marks_of
from .mismatches import Mismatches
from .tensors import Tensors

MAX_ZEROINGS = 4
DRIFT_LOOKS = 3  # at the steps after a freeze, if the frozen tensors still have gradients
_unhooked = torch._C.DisableTorchFunction


@dataclass(slots=True)
class Running:
    """A backward pass that is under way. It holds tensors, and so must end with the pass."""

    entry: Pass
    held: list[tuple[Book, list[Any]]]
    loose_records: list[Record]  # of the tensors in its graph that no optimizer at work holds
    loose_tensors: list[Any]


class Keeper:
    def __init__(self, state: State) -> None:
        self._state = state
        self._ledger = state.training
        self._tensors = Tensors(state)
        self._books = Books(state.training, self._tensors)
        self._gradients = Gradients(state.training)
        self._freezing = Freezing(state.training)
        self._mismatches = Mismatches(state.training)
        self._searched: set[Record] = set()  # for a place in which a model hides them
        self._cuts: dict[Site, tuple[Cut, Site]] = {}  # on the way to the losses since a step
        self._stepped_at = 0  # the clock, at the latest inspected step
        self._cuts_began = 0  # the same, at the last one before the passes in `_cuts`
        self._versions: list[int | None] = []  # within a step, as its closure last saw them
        self._settled_at = 0
        self._has_read_gradients = False
        self._zeroed: weakref.ref[Any] | None = None  # by the call that is under way

    @property
    def watches(self) -> bool:
        """Some gradient has outlived a step, so the ends of steps matter too."""
        return self._gradients.watches

    def registered(self, module: object, name: str, tensor: Any, frame: FrameType) -> None:
        if graphs.is_tensor(tensor):
            with _unhooked():
                self._tensors.registered(module, name, tensor, frame)

    def begin_pass(self, site: Site, closure_of: int) -> Running:
        """`closure_of` is the id of the optimizer inside whose step it runs, or 0."""
        self._gradients.settle()
        self._ledger.passes += 1
        entry = Pass(site, self._ledger.passes, {})
        held = []
        with _unhooked():
            for book in self._books.at_work():
                routine = book.routine
                if not (routine.holds and routine.takes_pass(entry, graphs.held_by(book.living()))):
                    held.append((book, self._before_a_pass(book, site, closure_of)))
        return Running(entry, held, [], [])

    def _in_full(self, book: Book, site: Site) -> list[Any]:
        """Its tensors, with their records up to date."""
        tensors = self._books.tensors_of(book, site)
        if book.routine.holds:
            waiting = book.routine.end(book.optimizer, tensors)
            book.passes.extend([waiting] if waiting else [])
            self._gradients.forget_storages()
        return tensors

    def _before_a_pass(self, book: Book, site: Site, closure_of: int) -> list[Any]:
        tensors, records = self._in_full(book, site), book.optimizer.records
        if id(book.living()) == closure_of:
            self._within_a_step(book, tensors, site)
            book.is_plain = False
        else:
            book.is_plain = not self._gradients.before_pass(records, tensors)
        return tensors

    def _within_a_step(self, book: Book, tensors: list[Any], site: Site) -> None:
        """If the weights have moved since the closure last ran, its gradients were used."""
        optimizer, ledger = book.optimizer, self._ledger
        before, self._versions = self._versions, list(map(graphs.version_of, tensors))
        has_moved = bool(before) and before != self._versions
        use = Use(optimizer, optimizer.step or site, ledger.steps, ledger.passes - 1)
        for record in optimizer.records if has_moved else ():
            record.use = use if record.passes else None
        self._gradients.before_pass(optimizer.records, tensors)
        for record in optimizer.records if has_moved else ():
            if record.use is not None:
                self._gradients.carried(record, use, use._replace(passes=ledger.passes), site)

    def inspect_pass(self, running: Running, backward: Backward, tensors: list[Any]) -> None:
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
                    self._before_a_loose_one(
                        running, record, tensor, values.has_moved(record, leaf)
                    )

    def _before_a_loose_one(
        self, running: Running, record: Record, tensor: Any, has_moved: bool
    ) -> None:
        """One that the program has read the gradient of, and changed, has had a step by hand."""
        number, read = running.entry.number, record.read_at
        by_hand = None
        if has_moved and read is not None and record.passes and not record.holders:
            by_hand = record.use = Use(None, read, 0, number - 1)
            record.passes[-1].read_at = None  # so it was no input
        self._gradients.before_pass([record], [tensor])
        if by_hand is not None and record.use is not None:
            self._gradients.carried(
                record, by_hand, by_hand._replace(passes=number), running.entry.site
            )
        running.loose_records.append(record)
        running.loose_tensors.append(tensor)

    def end_pass(self, running: Running) -> None:
        entry = running.entry
        with _unhooked():
            for book, tensors in running.held:
                if self._gradients.after_pass(entry, book.optimizer.records, tensors):
                    book.active_at = entry.number
                    book.passes.append(entry)
                    self._log_writes(tensors, entry.site)
            if running.loose_records:
                self._after_the_loose_ones(running)

    def _log_writes(self, tensors: list[Any], site: Site) -> None:
        """A gradient is an array like any other, once the program has taken it."""
        if self._has_read_gradients:
            blocks = graphs.blocks_of(self._state, graphs.written_gradients(tensors))
            self._state.sampler.tick()
            self._state.capture.log.add_step(blocks, slot_of(site), self._state.sampler.clock)

    def _after_the_loose_ones(self, running: Running) -> None:
        entry, records = running.entry, running.loose_records
        self._gradients.after_pass(entry, records, running.loose_tensors)
        self._log_writes(running.loose_tensors, entry.site)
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

    def after_inspected_pass(self, backward: Backward) -> None:
        if self._stepped_at > self._cuts_began:  # an optimizer has used the earlier ones
            self._cuts.clear()
            self._cuts_began = self._stepped_at
        self._cuts.update((cut.site, (cut, backward.site)) for cut in backward.cuts)
        for _, tie in self._ledger.models.every_tie():
            if tie.parted and any(weight.identity in backward.leaves for weight in tie.weights):
                tie.backward = tie.backward or backward.site

    def differentiated(self, inputs: Iterable[Any], site: Site) -> None:
        """`autograd.grad` gives their gradients to the program."""
        with _unhooked():
            for tensor in filter(graphs.is_trainable, inputs):
                self._tensors.record_of(tensor, site).read_at = site

    def begin_step(self, living: object, site: Site, is_nested: bool) -> bool:
        """Whether that is all there is to enter, since the step is routine.

        A step that runs inside another, as a wrapped optimizer's does, is a part of it.
        """
        book, ledger = self._books.of(living), self._ledger
        optimizer = book.optimizer
        ledger.steps += not is_nested
        book.active_at = ledger.passes
        optimizer.step = site
        with _unhooked():
            if book.routine.holds:
                used = book.routine.takes_step(site, ledger.steps, graphs.held_by(living))
                if used is not None:
                    used.users[optimizer] = ledger.passes
                    optimizer.steps += 1
                    return True
            book.thread = get_ident()
            self._versions = []
            tensors = self._in_full(book, site)
            self._gradients.before_step(optimizer.records, tensors)
        return False

    def use_gradients(self, living: object, site: Site, may_be_routine: bool) -> bool:
        """Whether to inspect the step, as for a tensor's first gradient, or first lack of one."""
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
        if may_be_routine and book.is_plain and len(book.passes) == 1:
            with _unhooked():
                book.routine.learn(graphs.held_by(living), book.passes[0], use)
        else:
            book.routine.start_again()
        book.passes.clear()
        if odd != book.odd:
            self._look_at_flags(book, site)
            book.odd = odd
            news = {(record, record.mark is None) for record in odd} - book.told
            book.told |= news
            may_drift = any(record.freeze and record.mark for record in odd)
            book.owed = max(book.owed, DRIFT_LOOKS if may_drift else bool(news))
        is_owed = book.owed > 0
        book.owed -= is_owed
        return is_owed

    def end_step(self, living: object, site: Site) -> None:
        book = self._books.of(living)
        if book.routine.holds:
            return
        with _unhooked():
            self._gradients.after_step(book.optimizer.records, self._books.tensors_of(book, site))

    def step_out_of_sight(self, living: object, step: Step) -> None:
        """The pass that has just ended stands in for a compiled step, of which no hook tells."""
        book = self._books.of(living)
        optimizer = book.optimizer
        optimizer.step = step.site
        optimizer.steps += 1
        with _unhooked():
            self._books.tensors_of(book, step.site)
        for record in optimizer.records:
            record.uses += record.mark is not None
            record.used_at = self._ledger.steps if record.mark is not None else record.used_at
        self.inspect_step(living, step)

    def inspect_step(self, living: object, step: Step) -> None:
        book = self._books.of(living)
        records = self._ledger.records
        for leaf in step.parameters:
            record = records.get(leaf.identity)
            if record is None:
                continue
            values.compare(record, leaf)
            if record.freeze is not None and leaf.has_grad:
                record.drifts |= values.has_moved(record, leaf)
            if not record.uses and record.cut is None:
                behind = (pair for pair in self._cuts.values() if leaf.identity in pair[0].leaves)
                record.cut = min(behind, key=lambda pair: self._doubt(pair[0]), default=None)
        self._stepped_at = self._state.sampler.clock
        with _unhooked():
            if step.backward is not None:
                self._mismatches.look(book.optimizer, step.backward)
            if book.optimizer.loaded_at is not None and book.optimizer.steps == 1:
                sharing.find_shared_state(book, list(self._books.by_id.values()))

    def _doubt(self, cut: Cut) -> tuple[bool, bool, int]:
        """A cut made for this very loss is likelier at fault than one in its stored data."""
        return cut.clock < self._cuts_began, cut.explicit, -cut.clock

    def settle(self) -> None:
        """Bring the ledger up to date for the rules' conclusions."""
        self._gradients.settle()
        if self._settled_at != self._state.capture.clock:
            self._settled_at = self._state.capture.clock
            for record in self._ledger.records.values():
                values.compare_at_last(record)

    def examine(self, crash: Crash) -> Crash:
        """Add what only the living models can say of it."""
        with _unhooked():
            if "empty parameter list" in crash.message:
                crash = crash._replace(hidden=tuple(hiding.hidden_tensors(self._state).values()))
            if "support the deepcopy protocol" in crash.message:
                crash = crash._replace(with_graphs=tuple(reuse.graphs_in_models(self._state)))
        return crash._replace(reuse=self._state.reuse, is_grad_enabled=graphs.grad_enabled())

    def loading(self, model: object, given: object, site: Site | None) -> None:
        """`load_state_dict` is about to run."""
        weights = entries(given)
        with _unhooked():
            for path, tensor in modules.parameters(model):
                if path in weights:
                    self._tensors.loaded(tensor)
            shared = sharing.shared_layer(self._state, model, weights, site) if site else None
            if shared is not None:
                first = dict(modules.parameters(model))[next(iter(shared.paths.values()))]
                self._state.tell("shared_layer", shared._replace(born=self._tensors.born(first)))

    # What inspected statements call:

    def made(self, living: object, site: Site) -> None:
        optimizer = self._books.of(living).optimizer
        optimizer.made = optimizer.made or site

    def method_called(self, call: Site, receiver: object) -> None:
        if call.name == "load_state_dict" and is_optimizer(receiver):
            self._books.of(receiver).optimizer.loaded_at = call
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

    def gradient_read(self, tensor: Value, site: Site) -> None:
        edge = tensor.layout.edge if tensor.layout else None
        self._has_read_gradients = True
        record = self._ledger.records.get(edge.number) if edge and edge.kind == "leaf" else None
        if record is None:
            return
        record.read_at = record.read_at or site
        record.is_data_taken |= site.parent is not None and site.parent.name == "data"
        if record.passes and not record.holders and tensor.type != "Parameter":
            record.passes[-1].read_at = site

    def before_operation(self, operation: Operation) -> None:
        if self._ledger.steps and _may_freeze(operation):
            for book in self._books.at_work():
                self._look_at_flags(book, operation.site)

    def after_operation(self, operation: Operation) -> None:
        site, callee = operation.site, operation.callee
        is_torchs = callee is not None and callee.package == "torch"
        if is_torchs and operation.name == "zero_grad":
            zeroed = self._zeroed and self._zeroed()
            with _unhooked():
                tensors = modules.trainable_in(zeroed) or graphs.held_by(zeroed)
                self._log_writes(list(filter(graphs.is_a_leaf_tensor, tensors)), site)
        elif is_torchs and operation.name.startswith("clip_grad") and self._ledger.steps:
            self._note_clipping(site)
        elif self._ledger.steps and _may_freeze(operation):
            self._state.sampler.tick()
            self.before_operation(operation)
            self._freezing.after(operation)

    def _note_clipping(self, site: Site) -> None:
        has_new = False
        with _unhooked():
            for book in self._books.at_work():
                marks = marks_of(self._books.tensors_of(book, site))
                for record, mark in zip(book.optimizer.records, marks, strict=True):
                    use = record.use if record.passes else None
                    is_spent = use is not None and use.passes == self._ledger.passes
                    if book.routine.holds:
                        is_spent = book.routine.waiting is None
                    has_new |= mark is not None and not is_spent
        self._ledger.clippings.setdefault(site, []).append(has_new)

    def _look_at_flags(self, book: Book, site: Site) -> None:
        with _unhooked():
            tensors = self._books.tensors_of(book, site)
            self._freezing.look(book.optimizer.records, tensors, self._state.sampler.clock)


def _may_freeze(operation: Operation) -> bool:
    if operation.callee is not None and operation.callee.is_module:
        return False
    is_given_a_model = any(value.sort is Sort.MODULE for value in operation.inputs)
    return is_given_a_model or operation.name.startswith("requires_grad")
