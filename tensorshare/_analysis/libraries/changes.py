"""What a library's call has changed, unless it was there to do so."""

from __future__ import annotations

import re

from ..._backends.passive import MISSING
from ..._model import vocabulary as words
from ..._model.source import Kind, Role, Site
from ..._trace.allocations import How
from ..._trace.events import Operation
from ..._trace.libraries import Change
from ..._trace.values import Sort
from ..context.arguments import HANDED_OVER, Part, block_of, look_inside
from ..context.handovers import Changed, Given, Handover
from ..context.state import State
from .uses import is_reached_through

MAX_CHANGED = 64  # that wait for a use
MAX_AT_ONE_CALL = 3
FOLLOWED_STATEMENTS = 8  # are inspected after a change, as one of them may take the object back
# An object also refers to others that it does not own, as a plot does to its figure.
_PRIVATE_TO_ANOTHER = re.compile(r"\..*\._")
_APPENDED = re.compile(r"\[\d+\]$")


def after_returning(state: State, handover: Handover, operation: Operation) -> None:
    is_meant = _is_there_to_write(operation)
    has_changed = bool(operation.writes)
    for given in handover.given:
        is_its_own = given.value.site is handover.call.target
        if is_its_own or (is_meant and operation.site.role is not Role.DISCARDED):
            continue
        obj = MISSING if handover.is_interrupted else given.again()
        changed = _changed_in(state, handover, given, obj, operation)
        has_changed |= bool(given.before.changed) or given.before.is_unsure
        if changed and not is_meant and not _is_an_output(operation, given):
            if not _is_taken_back(given.value.site):
                await_use(state, _change(handover, given, changed), changed, obj)
    operation.has_no_effect = bool(handover.given) and not (has_changed or handover.is_interrupted)


def after_raising(state: State, handover: Handover) -> None:
    """Whatever the call was for, its caller cannot know how far it got."""
    for given in handover.given:
        obj = MISSING if handover.is_interrupted else given.again()
        changed = _changed_in(state, handover, given, obj, None)
        if changed:
            change = _change(handover, given, changed)._replace(has_raised=True)
            await_use(state, change, changed, obj)


def _change(handover: Handover, given: Given, changed: dict[str, Part | None]) -> Change:
    return Change(handover.call, handover.callee, given.value, tuple(changed), handover.stack)


def _is_there_to_write(operation: Operation) -> bool:
    """It gives nothing that is used, or its name or an option says so."""
    result, name = operation.result, operation.name
    if operation.site.role is Role.DISCARDED or (result is not None and result.type == "NoneType"):
        return True
    if words.says_in_place(name) or (name.endswith("_") and not name.endswith("__")):
        return True
    options = operation.keywords.items()
    return any(words.permits_writing(option, value.plain) for option, value in options)


def _is_an_output(operation: Operation, given: Given) -> bool:
    if any(operation.keywords.get(name) is given.value for name in words.OUTPUTS):
        return True
    allocation = given.value.allocation
    return allocation is not None and allocation.born.called_name in words.UNFILLED


def _is_taken_back(given: Site) -> bool:
    """As `state` is in `loss, state = step(state)`."""
    stores = (site for site in given.gate.sites if site.kind >= Kind.BIND)
    return any(is_reached_through(given, store) for store in stores)


def _changed_in(
    state: State, handover: Handover, given: Given, obj: object, operation: Operation | None
) -> dict[str, Part | None]:
    """By path. A model is there to be trained, and its buffers are its own affair."""
    before, value = given.before, given.value
    before.end(obj)
    changed = dict(before.changed)
    hidden = (w for w in (operation.writes if operation else ()) if w.how is How.HIDDEN)
    written = {w.target.key for w in hidden if w.changed and w.target.site is value.site}
    changed |= {part.path: part for part in before.parts if part.path in written}
    has_trained = state.backwards != handover.backwards
    if has_trained and value.sort in (Sort.MODULE, Sort.OTHER):
        return {}
    found: dict[str, Part | None] = {}
    for path, part in changed.items():
        if value.sort is not Sort.MODULE and _PRIVATE_TO_ANOTHER.search(path):
            counts = False
        elif part is None:
            counts = bool(before.parts) and _APPENDED.search(path) is not None
        elif handover.is_interrupted and any(before.writes_to(part)):
            counts = False  # observed code has written it, and is judged for that
        elif value.sort is Sort.MODULE:
            counts = part.layout.type == "Parameter"
        else:
            counts = not (has_trained and part.layout.requires_grad)
        if counts:
            found[path] = part
    return found


def await_use(state: State, change: Change, parts: dict[str, Part | None], obj: object) -> None:
    """`obj` is what was given, if that is at hand."""
    handovers = state.handovers
    library = state.table.libraries.get(change.callee.package)
    if library is not None and not library.has_changed:
        library.site = change.call
        library.has_changed = True
    handovers.changes[change.call] += 1
    if handovers.changes[change.call] > MAX_AT_ONE_CALL:
        return
    inside = look_inside(obj, HANDED_OVER).found.values() if obj is not MISSING else ()
    held = {block for array in inside if (block := block_of(state.capture, array)) is not None}
    written = [part for part in parts.values() if part is not None and part.block is not None]
    handovers.changed.append(Changed(change, state.capture.clock, written, held))
    del handovers.changed[:-MAX_CHANGED]
    state.capture.owed += FOLLOWED_STATEMENTS
    state.sampler.look_closer(change.call)
