"""Notices when tensors that an optimizer has been training stop requiring grad, and by which line.

The flags are compared before and after each inspected call that is given a model, and at each step
that finds a tensor with no gradient. Calls end from the inside out, so each that has run since a
freeze adds itself to that freeze's chain.
"""

from __future__ import annotations

import torch

from ..._model.source import Kind, Role, Site
from ..._trace.events import Operation
from ..._trace.ledger import Freeze
from ..._trace.values import Sort
from ..context.state import State
from .books import Book, Books

MAX_CALLS = 16
_requires_grad = torch._C.TensorBase.requires_grad.__get__


class Freezing:
    def __init__(self, state: State, books: Books) -> None:
        self._sampler = state.sampler
        self._ledger = state.training
        self._books = books
        self._latest: Freeze | None = None
        self._thawed_at = 0

    def look_at_all(self, site: Site) -> None:
        for book in self._books.at_work():
            self.look(book, site)

    def look(self, book: Book, site: Site) -> None:
        with torch._C.DisableTorchFunction():
            flags = list(map(_requires_grad, self._books.tensors_of(book, site)))
        records, clock = book.optimizer.records, self._sampler.clock
        for record, is_trainable in zip(records, flags, strict=True):
            if is_trainable == record.is_trainable:
                continue
            record.is_trainable = is_trainable
            record.freeze = record.latest = None
            if is_trainable:
                self._thawed_at = clock
            elif record.uses:
                record.freeze = self._freeze(clock)

    def _freeze(self, clock: int) -> Freeze:
        """Of a loop over parameters only the first passes are seen, so the rest go with them."""
        latest, steps = self._latest, self._ledger.steps
        if latest is None or latest.steps != steps:
            latest = self._latest = Freeze(clock, steps)
        latest.clock = clock
        return latest

    def after(self, operation: Operation) -> None:
        self._sampler.tick()
        self.look_at_all(operation.site)
        freeze, site = self._latest, operation.site
        if freeze is None or freeze.clock <= operation.clock or freeze.steps != self._ledger.steps:
            return
        earlier = [call for call in freeze.calls if call is not site]
        freeze.calls = (*earlier[: MAX_CALLS - 1], site)
        freeze.is_a_switch |= self._thawed_at > operation.clock
        freeze.is_kept = _gives_it_another_name(operation)


def _gives_it_another_name(operation: Operation) -> bool:
    """As `teacher = frozen(student)` does, and `model = frozen(model)` does not."""
    result, site = operation.result, operation.site
    given = [value for value in operation.inputs if result and value.object_id == result.object_id]
    if not given or given[0].sort is not Sort.MODULE:
        return False
    while site.parent is not None and site.parent.target is site and site.parent.kind is Kind.CALL:
        site = site.parent  # as in `student.requires_grad_(False).eval()`
    store = site.gate.sites[-1]
    return site.role is Role.ASSIGNED and not given[0].site.text.startswith(store.text)
