"""Keeps the ledger cheaply for the usual loop: one clearing, one backward pass, one step.

Once an optimizer has gone through that cycle several times alike, another one adds nothing to its
records. From then on each cycle is only checked. Before the pass the same gradients must be None,
and the counters of any others must have risen by as much as ever. At the step the same tensors must
have a gradient. At the first difference the records are brought up to date, and the routine has to
last longer before it is trusted again.

The cycle may run in the step's closure. Other optimizers' passes may come at any time: a line whose
passes have never reached this one's tensors is only checked for leaving their gradients alone.
Callers disable `__torch_function__`.
"""

from __future__ import annotations

from typing import Any

import torch

from ..._backends.autograd import grad
from ..._model.source import Site
from ..._trace.ledger import Optimizer, Pass, Use
from .gradients import Mark

CYCLES = 8
_version = torch._C.TensorBase._version.__get__
Kinds = list[type]  # of the gradients, so NoneType where there is none


def _look_at(tensors: list[Any]) -> tuple[Kinds, int]:
    """With the sum of the gradients' counters."""
    gradients = list(map(grad, tensors))
    counted = sum([_version(one) for one in gradients if one is not None])
    return list(map(type, gradients)), counted


class Routine:
    def __init__(self) -> None:
        self.holds = False
        self.waiting: Pass | None = None  # while it holds: the pass that no step has used yet
        self._served: tuple[Pass, Site, int] | None = None  # the one before; its step, and number
        self._start: tuple[Site, Kinds, int] | None = None  # as `_start_of` gives it
        self._found: tuple[Site, Kinds, int] | None = None  # by a pass that is under way
        self._kinds: Kinds = []  # at a step
        self._reaches: dict[Site, bool] = {}  # whether any pass from that line has
        self._counted = 0  # the sum of the gradients' counters, before the latest pass
        self._cycles = 0
        self._needed = CYCLES

    def _start_of(self, site: Site, kinds: Kinds, counted: int) -> tuple[Site, Kinds, int]:
        """The pass's line, the gradients that it finds, and how far their counters have risen."""
        before, self._counted = self._counted, counted
        return site, kinds, counted - before

    def before_pass(self, entry: Pass, tensors: list[Any], is_plain: bool) -> None:
        """`is_plain` says that the counters alone show every gradient to be cleared."""
        self._found = (entry.site, *_look_at(tensors)) if is_plain else None

    def learn_pass(self, entry: Pass, has_reached: bool) -> None:
        """From one that has ended."""
        self._reaches[entry.site] = has_reached or self._reaches.get(entry.site, False)
        if self.holds or not has_reached:  # a hook may have stepped during the pass
            return
        start = self._start_of(*self._found) if self._found else None
        if start is None or start != self._start:
            self.start_again()
        self._start = start

    def learn_step(self, tensors: list[Any], entry: Pass, use: Use) -> None:
        """From the step that has followed that pass alone."""
        kinds = list(map(type, map(grad, tensors)))
        is_alike = self._start is not None and kinds == self._kinds
        self._cycles = self._cycles + 1 if is_alike else 0
        self._kinds = kinds
        self._served = entry, use.site, use.number
        self.holds = self._cycles >= self._needed

    def start_again(self) -> None:
        self._cycles = 0

    def is_anothers(self, entry: Pass) -> bool:
        return self._reaches.get(entry.site) is False

    def takes_pass(self, entry: Pass, tensors: list[Any]) -> bool:
        if self.waiting is not None:
            return False
        if self._start_of(entry.site, *_look_at(tensors)) != self._start:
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

    def end(self, optimizer: Optimizer, marks: list[Mark]) -> Pass | None:
        """Gives the pass that was waiting."""
        assert self._served is not None and self._start is not None
        waiting, (served, step, number) = self.waiting, self._served
        use = None if waiting else Use(optimizer, step, number, served.number)
        # Which of those that are zeroed in place have missed their clearing is not known.
        was_none = [kind is type(None) for kind in self._start[1]]
        for record, mark, is_known in zip(optimizer.records, marks, was_none, strict=True):
            has_a_past = mark is not None and (is_known or waiting is not None)
            record.mark = mark
            record.passes = (waiting or served,) if has_a_past else ()
            record.use = use if has_a_past else None
        self.holds, self.waiting = False, None
        self._cycles = 0
        self._needed *= CYCLES
        return waiting
