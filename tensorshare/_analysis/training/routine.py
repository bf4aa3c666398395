"""Keeps the ledger cheaply for the usual loop: clear to None, one backward pass, one step.

Once an optimizer has gone through that cycle several times alike, another one adds nothing to its
records. From then on each cycle is only checked: before the pass every gradient must be None, and
at the step the same tensors must have one. At the first difference the records are brought up to
date, and the routine has to last longer before it is trusted again. Callers disable
`__torch_function__`.
"""

from __future__ import annotations

from typing import Any

from ..._backends.autograd import grad
from ..._model.source import Site
from ..._trace.ledger import Optimizer, Pass, Use
from .gradients import marks_of

CYCLES = 8
_NO_GRADIENT = {type(None)}


class Routine:
    def __init__(self) -> None:
        self.holds = False
        self.waiting: Pass | None = None  # while it holds: the pass that no step has used yet
        self._served: tuple[Pass, Site, int] | None = None  # the one before; its step, and number
        self._backward: Site | None = None
        self._kinds: list[type] = []  # of the gradients at a step, so NoneType where there is none
        self._cycles = 0
        self._needed = CYCLES

    def learn(self, tensors: list[Any], entry: Pass, use: Use) -> None:
        """From such a cycle, which has been entered in full."""
        kinds = list(map(type, map(grad, tensors)))
        is_alike = entry.site is self._backward and kinds == self._kinds
        self._cycles = self._cycles + 1 if is_alike else 0
        self._backward, self._kinds = entry.site, kinds
        self._served = entry, use.site, use.number
        self.holds = self._cycles >= self._needed

    def start_again(self) -> None:
        self._cycles = 0

    def takes_pass(self, entry: Pass, tensors: list[Any]) -> bool:
        if self.waiting is not None or entry.site is not self._backward:
            return False
        if set(map(type, map(grad, tensors))) != _NO_GRADIENT:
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
        assert self._served is not None
        waiting, (served, step, number) = self.waiting, self._served
        use = None if waiting else Use(optimizer, step, number, served.number)
        for record, mark in zip(optimizer.records, marks_of(tensors), strict=True):
            record.mark = mark
            record.passes = (waiting or served,) if mark else ()
            record.use = use if mark else None
        self.holds, self.waiting = False, None
        self._cycles = 0
        self._needed *= CYCLES
        return waiting
