"""Whether the program goes on to use what a library's call has changed."""

from __future__ import annotations

from ..._model import vocabulary as words
from ..._model.callee import Callee
from ..._model.overlap import overlaps
from ..._model.source import Kind, Role, Site
from ..._trace.allocations import How
from ..._trace.events import Operation
from ..._trace.libraries import UseAfterChange
from ..._trace.values import Sort, Value
from ..context.arguments import HANDED_OVER, block_of, look_inside
from ..context.handovers import Changed
from ..context.state import State


def is_reached_through(place: Site, store: Site) -> bool:
    """As `out.cache` is through `out`."""
    step: Site | None = place
    while step is not None and step.kind in (Kind.NAME, Kind.ATTRIBUTE, Kind.SUBSCRIPT):
        if step.text == (store.name if store.kind is Kind.BIND else store.text):
            return step.function == store.function
        step = step.target
    return False


def note_store(state: State, store: Site, obj: object) -> None:
    """A program that takes the object back, under any name, knows that it has changed."""
    for changed in list(state.handovers.changed):
        given = changed.change.given
        if store.kind is not Kind.BIND:
            if is_reached_through(given.site, store) and not changed.change.was_kept:
                state.handovers.changed.remove(changed)
        elif store.role is Role.ASSIGNED and id(obj) == given.object_id:
            if is_reached_through(given.site, store):
                state.handovers.changed.remove(changed)
            elif store.target is None or store.target.kind is not Kind.NAME:
                changed.new_names.add(store.variable)


def note_operand(state: State, call: Site, callee: Callee, value: Value, obj: object) -> None:
    """An object is used when it is handed over again, and a model also when it runs."""
    if value.sort is Sort.ARRAY or callee.package in words.CONTAINER_HOMES:
        return
    is_receiver = value.site is call.target
    if is_receiver and (value.sort is not Sort.MODULE or callee.name in words.LISTINGS):
        return
    for changed in list(state.handovers.changed):
        if changed.change.given.object_id == value.object_id and _is_unaware(changed, value.site):
            inside = look_inside(obj, HANDED_OVER).found.values()
            if any(block_of(state.capture, array) in changed.held for array in inside):
                _tell(state, changed, call)


def _is_unaware(changed: Changed, place: Site) -> bool:
    if place.kind is Kind.NAME:
        return place.variable not in changed.new_names
    return place.text == changed.change.given.site.text


def note_reads(state: State, operation: Operation) -> None:
    arrays = [array for value in operation.reads for array in value.arrays() if array.allocation]
    for changed in list(state.handovers.changed) if arrays else ():
        if any(_meets(changed, array) for array in arrays):
            if operation.site.is_assertion or operation.name.startswith("assert"):
                state.handovers.changed.remove(changed)  # it checks the change, or fails on it
            else:
                _tell(state, changed, operation.site)


def _meets(changed: Changed, array: Value) -> bool:
    allocation, layout = array.allocation, array.layout
    assert allocation is not None and layout is not None
    parts = (part for part in changed.written if part.block is allocation.block)
    if not any(overlaps(part.layout, layout) is not False for part in parts):
        return False
    is_its_result = any(step.site is changed.change.call for step in array.lineage())
    later = (past for past in allocation.log if past.clock > changed.clock)
    return not is_its_result and not any(past.how is How.STORE and past.exact for past in later)


def _tell(state: State, changed: Changed, site: Site) -> None:
    state.handovers.changed.remove(changed)
    state.tell("use_after_change", UseAfterChange(changed.change, site, state.stack()))
