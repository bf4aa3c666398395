"""Whether a gradient that is still the same tensor has been set to zero.

A write through `.data` leaves the version counter alone, so on the host the bytes decide. Reading
them is slow, and a loop mostly clears in one way. So once several clearings agree, few are read.

On a GPU the bytes are never read, and `_foreach_zero_` leaves the counter alone too. A fused
optimizer's `zero_grad(set_to_none=False)` calls it. So each call of those two is noted as it runs.
Callers disable `__torch_function__`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from ..._backends import contents, layout_of
from ..._backends.autograd import grad
from ..._backends.torch import BACKEND
from ..._trace.ledger import Ledger, Record

EVERY_LOOK = 8  # clearings of one kind, after which a gradient's bytes are seldom read


def is_blank(tensor: Any) -> bool | None:
    """Whether its gradient is all zero. None where the bytes cannot be read."""
    return contents.is_zero(layout_of(grad(tensor), BACKEND))


class Clearings:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._zeroed_after: dict[int, int] = {}  # how many passes had begun, by the tensor's id
        self.unread: set[Record] = set()  # the bytes of their gradients cannot be read

    def note_zeroed(self, tensors: Iterable[object]) -> None:
        """A gradient that takes the id of one of these comes from a later pass, and so is safe."""
        self._zeroed_after.update(dict.fromkeys(map(id, tensors), self._ledger.passes))

    def is_cleared(self, record: Record, tensor: Any, has_counter_moved: bool) -> bool:
        """Whether nothing is left in the tensor's gradient of the passes in its record."""
        if not has_counter_moved:
            return self._is_cleared_with_no_trace(record, tensor)
        is_cleared = self._is_zero(record, tensor)
        record.cleared_in_place += is_cleared
        return is_cleared

    def _is_cleared_with_no_trace(self, record: Record, tensor: Any) -> bool:
        """With two optimizers, each pass finds the other's gradients waiting for their clearing.

        If the marks have shown every clearing so far, they are believed, until a step seems to use
        some gradient again. One that only its bytes show to be cleared is read at powers of two.
        """
        if record in self.unread:
            return self._was_zeroed(record, tensor)
        blank = record.blank_looks
        shows_clearings = not blank and record.shown_clearings > EVERY_LOOK
        if shows_clearings and not self._ledger.carries:
            return False
        is_read = blank <= EVERY_LOOK or blank & (blank - 1) == 0
        is_cleared = self._is_zero(record, tensor) if is_read else True
        record.blank_looks += is_cleared
        return is_cleared

    def _is_zero(self, record: Record, tensor: Any) -> bool:
        is_zero = None if record in self.unread else is_blank(tensor)
        if is_zero is None:
            self.unread.add(record)
            return self._was_zeroed(record, tensor)
        return is_zero

    def _was_zeroed(self, record: Record, tensor: Any) -> bool:
        """Whether a call that was noted has covered it, since the latest pass that added to it."""
        latest = record.passes[-1].number
        if self._zeroed_after.get(id(grad(tensor)), 0) >= latest:
            return True
        return any(holder.cleared_after >= latest for holder in record.holders)
