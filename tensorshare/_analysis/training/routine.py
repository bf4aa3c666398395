"""Keeps the ledger cheaply for the usual loop: one clearing, one backward pass, one step.

Once an optimizer has gone through that cycle several times alike, another one adds nothing to its
records. From then on each cycle is only checked. Before the pass the same gradients must be None,
and the counters of any others must have risen by as much as ever. At the step the same tensors must
have a gradient. At the first difference the records are brought up to date, and the routine has to
last longer before it is trusted again. Callers disable `__torch_function__`.
"""

from __future__ import annotations

from typing import Any

import torch

from ..._backends.autograd import grad
from ..._model.source import Site
from ..._trace.ledger import Optimizer, Pass, Use
from .gradients import marks_of

CYCLES = 8
_version = torch._C.TensorBase._version.__get__
Kinds = list[type]  # of the gradients, so NoneType where there is none


class Routine:
    def __init__(self) -> None:
        self.holds = False
        self.waiting: Pass | None = None  # while it holds: the pass that no step has used yet
        self._served: tuple[Pass, Site, int] | None = None  # the one before; its step, and number
        self._start: tuple[Site, Kinds, int] | None = None  # as `_start_of` gives it
        self._kinds: Kinds = []  # at a step
        self._counted = 0  # the sum of the gradients' counters, before the latest pass
        self._cycles = 0
        self._needed = CYCLES

    def _start_of(self, entry: Pass, tensors: list[Any]) -> tuple[Site, Kinds, int]:
        """The pass's line, the gradients that it finds, and how far their counters have risen."""
        gradients = list(map(grad, tensors))
        before = self._counted
        self._counted = sum([_version(one) for one in gradients if one is not None])
        return entry.site, list(map(type, gradients)), self._counted - before

    def learn_pass(self, entry: Pass, tensors: list[Any]) -> None:
        """From one that has found every gradient cleared, in a way that the counters show."""
        start = self._start_of(entry, tensors)
        if start != self._start:
            self.start_again()
        self._start = start

    def learn_step(self, tensors: list[Any], entry: Pass, use: Use) -> None:
        """From the step that has followed that pass alone."""
        kinds = list(map(type, map(grad, tensors)))
        self._cycles = self._cycles + 1 if kinds == self._kinds else 0
        self._kinds = kinds
        self._served = entry, use.site, use.number
        self.holds = self._cycles >= self._needed

    def start_again(self) -> None:
        self._cycles = 0

    def takes_pass(self, entry: Pass, tensors: list[Any]) -> bool:
        if self.waiting is not None or self._start_of(entry, tensors) != self._start:
            return False
        self.waiting = entry
        return True

    def takes_step(self, site: Site, number: int, tensors: list[Any]) -> Pass | None:
        """The pass that the step uses, if all is as usual."""
        entry = self.waiting
        if entry is None or list(map(type, map(grad, tensors))) != self._kinds:
            return None
        self.waiting = None
        self._served = entry, site, number
        return entry

    def end(self, optimizer: Optimizer, tensors: list[Any]) -> Pass | None:
        """Gives the pass that was waiting."""
        assert self._served is not None and self._start is not None
        waiting, (served, step, number) = self.waiting, self._served
        use = None if waiting else Use(optimizer, step, number, served.number)
        # Which of those that are zeroed in place have missed their clearing is not known.
        was_none = [kind is type(None) for kind in self._start[1]]
        marks = marks_of(tensors)
        for record, mark, is_known in zip(optimizer.records, marks, was_none, strict=True):
            has_a_past = mark is not None and (is_known or waiting is not None)
            record.mark = mark
            record.passes = (waiting or served,) if has_a_past else ()
            record.use = use if has_a_past else None
        self.holds, self.waiting = False, None
        self._cycles = 0
        self._needed *= CYCLES
        return waiting
