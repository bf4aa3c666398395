"""Finds the statements that zero gradients on a device, and leave no trace of it.

There `_foreach_zero_` does not move the version counter, and the bytes are never read. A fused
optimizer's `zero_grad(set_to_none=False)` calls it. So a statement that is seen to do that is taken
to do it each time, and its executions are counted in place of the writes.
"""

from __future__ import annotations

from typing import Any, cast

from ..._instrument.gate import Gate
from ..._model.source import Site
from ..autograd import graphs
from .gradients import Mark, marks_of


class Zeroing:
    """One call of `zero_grad` or `_foreach_zero_`. Callers disable `__torch_function__`."""

    def __init__(self, site: Site, tensors: list[Any]) -> None:
        self.site = site
        self._marks = _marks(tensors)

    def has_left_no_trace(self, tensors: list[Any]) -> bool:
        """It has set no gradient to None, and some look as they did."""
        pairs = [pair for pair in zip(self._marks, _marks(tensors), strict=False) if pair[0]]
        return all(after for _, after in pairs) and any(before == after for before, after in pairs)

    def count_from_now_on(self, statements: set[Gate]) -> None:
        gate = cast(Gate, self.site.gate)
        gate.has_arrays = True  # or it would fall asleep
        statements.add(gate)


def _marks(tensors: list[Any]) -> list[Mark]:
    return marks_of(list(filter(graphs.is_a_leaf_tensor, tensors)))


def executions_of(statements: set[Gate]) -> int:
    return sum(gate.tap.executions for gate in statements)
