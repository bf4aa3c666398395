"""Compares what a library's call is handed, just before it begins and when it has ended.

An array is compared by its address, and any other object through a weak reference. A list or dict
takes none, so it is held during the call, if the program holds it too. No probe runs when a call
raises. So the next statement is inspected, whichever it is: if the call is not on its stack, the
call has raised, and in either case nothing is held any longer.
"""

from __future__ import annotations

import weakref
from _thread import get_ident
from types import FrameType

from ..._backends.base import module_of, takes_weak_references
from ..._instrument.gate import Gate
from ..._model.callee import Callee
from ..._model.source import Site
from ..._model.syntax import contains
from ..._trace.events import Operation
from ..._trace.values import Sort, Value
from ..context.arguments import HANDED_OVER, Argument
from ..context.handovers import Given, Handover
from ..context.state import State
from ..context.table import Library
from . import changes, hoards, loans
from .packages import is_of_a_library

FIRST_LOOKS = 3  # at one call in a round; later ones come ever more seldom
MAX_UNDER_WAY = 16
_COMPARED = (Sort.OTHER, Sort.MODULE, Sort.CONTAINER, Sort.ARRAY)


def hand_over(state: State, call: Site, callee: Callee, value: Value, obj: object) -> None:
    """For each operand, as it is evaluated."""
    handovers = state.handovers
    key = id(state.frame), call
    handover = handovers.under_way.get(key)
    if handover is None or handover.has_begun:  # as one that raised in an earlier execution has
        if not callee.module and value.site is call.target:  # its `__getattr__` has the method
            home = module_of(type(obj))
            callee = Callee(call.name, home.partition(".")[0], home, native=False)
        if not is_of_a_library(state, callee):
            return
        if len(handovers.under_way) >= MAX_UNDER_WAY:
            _unguard(state, handovers.under_way.pop(next(iter(handovers.under_way))))
        handover = handovers.under_way[key] = Handover(call, callee, state.backwards, state.stack())
        handovers.looks[call] += 1
    if not handover.is_guarded:
        handover.is_guarded = True
        state.capture.owed += 1
    if value.sort in (Sort.ARRAY, Sort.OPTIMIZER, Sort.MODULE) or value.members:
        _note_library(state, handover, value)
    if value.sort in _COMPARED and _is_due(state, call):
        handover.operands.append((value, obj))


def _is_due(state: State, call: Site) -> bool:
    looks = state.handovers.looks[call]
    return looks <= FIRST_LOOKS or looks & (looks - 1) == 0 or state.sampler.exhaustive


def _note_library(state: State, handover: Handover, value: Value) -> None:
    library = state.table.libraries.setdefault(handover.callee.package, Library(handover.call))
    library.has_models |= value.sort in (Sort.OPTIMIZER, Sort.MODULE)


def _unguard(state: State, handover: Handover) -> None:
    if handover.is_guarded:
        handover.is_guarded = False
        state.capture.owed = max(state.capture.owed - 1, 0)


def begin(state: State, call: Site) -> None:
    """After its last operand."""
    handover = state.handovers.under_way.get((id(state.frame), call))
    if handover is not None:
        _look_at_operands(state, handover)
        handover.has_begun = True


def _look_at_operands(state: State, handover: Handover) -> None:
    operands, handover.operands = handover.operands, []
    for value, obj in operands:
        is_receiver = value.site is handover.call.target
        if is_receiver:
            handover.receiver = weakref.ref(obj) if _takes_a_weak_reference(value, obj) else None
            loans.before_call(state, handover, obj)
        # An object may change itself. Only a model's weights are looked at, for a call that raises.
        if is_receiver and (value.sort is not Sort.MODULE or handover.callee.is_module):
            continue
        depth = HANDED_OVER._replace(is_by_level=value.sort is not Sort.MODULE)
        before = Argument(obj, depth, state.capture)
        if before.parts:
            _note_library(state, handover, value)
        if before.parts or value.sort is Sort.OTHER:
            handover.given.append(_given(handover, value, obj, before))


def _given(handover: Handover, value: Value, obj: object, before: Argument) -> Given:
    if value.sort is Sort.ARRAY or value.temporary:
        return Given(value, before, None, False)
    if _takes_a_weak_reference(value, obj):
        return Given(value, before, weakref.ref(obj), False)
    if handover.is_interrupted:
        return Given(value, before, None, False)
    return Given(value, before, lambda: obj, True)


def _takes_a_weak_reference(value: Value, obj: object) -> bool:
    """An array would, and `resize` and `swap_tensors` would then raise."""
    return value.sort is not Sort.ARRAY and takes_weak_references(obj)


def meet_statement(state: State, gate: Gate, frame: FrameType) -> None:
    """An inspection begins while calls are under way, or have raised."""
    under_way = state.handovers.under_way
    for key, handover in list(under_way.items()):
        if not handover.is_guarded:
            continue
        handover.is_guarded = False  # this statement has used that up
        is_a_part = contains(handover.call.span, gate.sites[-1].span)  # as a comprehension is
        if _is_below(frame, key[0]) or (id(frame) == key[0] and is_a_part):
            handover.is_interrupted = True
            _look_at_operands(state, handover)
            handover.given = [_let_go(one) for one in handover.given]
            continue
        del under_way[key]
        if handover.has_begun and handover.thread == get_ident():
            changes.after_raising(state, handover)


def _is_below(frame: FrameType, caller: int) -> bool:
    above = frame.f_back
    while above is not None and id(above) != caller:
        above = above.f_back
    return above is not None


def _let_go(given: Given) -> Given:
    return given._replace(fetch=None, is_held=False) if given.is_held else given


def take(state: State, call: Site) -> Handover | None:
    """The call has returned."""
    handover = state.handovers.under_way.pop((id(state.frame), call), None)
    if handover is not None:
        _unguard(state, handover)
    return handover if handover is not None and handover.has_begun else None


def finish(state: State, handover: Handover, operation: Operation, result: object) -> None:
    changes.after_returning(state, handover, operation)
    loans.after_call(state, handover, operation, result)
    if state.backwards != handover.backwards:
        hoards.find(state, handover)
