"""Arrays of the program's that a library's object keeps, and that its methods may change later."""

from __future__ import annotations

from ..._backends import contents
from ..._backends.base import takes_weak_references, weak_entry
from ..._backends.passive import MISSING
from ..._model import vocabulary as words
from ..._trace.events import Operation
from ..._trace.libraries import Change
from ..._trace.values import Sort, Value
from ..context.arguments import HANDED_OVER, Part, block_of, look_inside
from ..context.handovers import Handover, Loan
from ..context.state import State
from .changes import await_use

MAX_LOANS = 16  # to one object


def before_call(state: State, handover: Handover, receiver: object) -> None:
    loans, _ = state.handovers.loans.get(id(receiver), ((), None))
    handover.loans = [(loan, _fingerprint(state, loan.part)) for loan in loans]


def _fingerprint(state: State, part: Part) -> int | None:
    block, address = part.block, part.layout.address
    is_there = block is not None and address and state.capture.memory.lends(block, address)
    return contents.fingerprint(part.layout) if is_there else None


def after_call(state: State, handover: Handover, operation: Operation, result: object) -> None:
    for loan, before in () if handover.is_interrupted else handover.loans:
        after = _fingerprint(state, loan.part)
        if before is not None and after is not None and before != after:
            change = Change(handover.call, handover.callee, loan.value, ("",), handover.stack)
            await_use(state, change, {"": loan.part}, MISSING)
    lent = [given for given in handover.given if _could_be_harmed(given.value)]
    is_made = operation.result is not None and operation.result.sort in (Sort.OTHER, Sort.MODULE)
    keeper = result if is_made else handover.receiver and handover.receiver()
    if not lent or keeper is None or not takes_weak_references(keeper):
        return
    inside = look_inside(keeper, HANDED_OVER).found.values()
    kept = {block_of(state.capture, array) for array in inside} - {None}
    new = [Loan(one.value, part) for one in lent for part in one.before.parts if part.block in kept]
    if new:
        known = state.handovers.loans
        earlier, _ = known.get(id(keeper), ([], None))
        known[id(keeper)] = [*earlier, *new][-MAX_LOANS:], weak_entry(keeper, known)


def _could_be_harmed(value: Value) -> bool:
    """A parameter is there to be updated, and an array that was never filled to be filled."""
    allocation = value.allocation
    if allocation is None or value.requires_grad or allocation.block.is_trained:
        return False
    return allocation.born.called_name not in words.UNFILLED
