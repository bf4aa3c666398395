"""What each probe means: a name read, a value bound, an operation ended."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._backends import backend_of
from .._backends.passive import MISSING, attribute, method
from .._evidence import vocabulary as words
from .._evidence.events import Dangling, Keep, Operation
from .._evidence.source import Kind, Role, Site
from .._evidence.values import Link, Origin, Sort, Value
from . import contents, cuts, operations, training
from .callees import identify
from .compiling import is_observed
from .probe import Probe
from .state import State

_ENTERED = (Kind.ATTRIBUTE, Kind.SUBSCRIPT, Kind.STORE_ATTRIBUTE)
_ITERATOR_HOMES = ("builtins", "collections")
_OPENING_METHODS = words.KEEPERS | {"copy", "values", "items"}


def see(state: State, probe: Probe, obj: Any, temporary: bool) -> None:
    site = probe.site
    value = _HANDLERS[site.kind](state, probe, obj, temporary)
    if value is not None:
        probe.execution.values[site] = value
        if site.parent is not None:
            as_input(state, probe, site.parent, value, obj)
        if site.role is not Role.OPERAND:
            _on_its_way(state, probe, value)
    if site.completes is not None:
        operations.start(state, probe, site.completes)
    _report_stranded(state, value)


def _look(
    state: State, probe: Probe, site: Site, obj: Any, temporary: bool, new: bool = False
) -> Value:
    parent = site.parent
    if parent is not None and parent.index is site:
        return state.looker.index(obj, site)
    value = state.looker.look(obj, site, deep=False, new=new)
    value.temporary = temporary
    is_target = parent is not None and parent.target is site
    if value.sort is Sort.CONTAINER:
        opens = not (parent and is_target) or (
            parent.name in _OPENING_METHODS
            if parent.kind is Kind.CALL
            else parent.kind not in _ENTERED
        )
    else:
        opens = value.sort is Sort.MODULE and parent is not None and parent.kind is Kind.CALL
        if opens and is_target:
            callee = _callee(site, obj)
            opens = not callee.observed and (probe.execution.thorough or not callee.is_module)
    if opens:
        state.looker.open(value, obj)
    return value


def _callee(target: Site, obj: Any) -> Any:
    name = target.parent.name if target.parent else ""
    callee = identify(method(obj, name) if name else obj)
    # JAX and TensorFlow attach an array's methods under other names.
    is_method = name and callee.package in words.ARRAY_PACKAGES and backend_of(obj) is not None
    return callee._replace(name=name) if is_method else callee


def as_input(state: State, probe: Probe, parent: Site, value: Value, obj: Any) -> None:
    """Note what the enclosing operation will need, while the object is still at hand."""
    site = value.site
    if parent.kind is Kind.CALL:
        if parent.target is site:
            value.callee = _callee(site, obj)
        target = probe.execution.value(parent.target)
        callee = target.callee if target else None
        if callee is not None:
            training.before_call(state, probe, parent, callee, value, obj)
            if words.may_cut(callee):
                training.before_cut(state, value, obj)
            foreign = not callee.observed and callee.package not in words.ARRAY_PACKAGES
            if value.layout and (foreign or words.is_legacy_constructor(callee)):
                if value.fingerprint is not None:
                    value.numbers = contents.numbers(value.layout)
                elif value.sort is Sort.NUMBERS and callee.package == "torch":
                    value.numbers = contents.listed_numbers(obj, value.layout)
    elif parent.target is site and parent.kind in (Kind.ATTRIBUTE, Kind.STORE_ATTRIBUTE):
        if parent.name == "data":
            training.before_cut(state, value, obj)
        stored = attribute(obj, parent.name)
        value.stores = stored is not MISSING
        if value.stores and parent.parent and parent.parent.kind is Kind.UPDATE:
            place = probe.execution.values[parent] = state.looker.look(stored, parent)
            _stored_attribute(state, probe, value, place)


def _name(state: State, probe: Probe, obj: Any, temporary: bool) -> Value:
    value = _look(state, probe, probe.site, obj, False)
    return named(state, probe, value)


def named(state: State, probe: Probe, value: Value) -> Value:
    if value.type != "index":
        value.path = (value.site,)
        state.names.recall(probe.scope_of(value.site), value, state.clock, probe.execution.scope)
    return value


def _stored_attribute(state: State, probe: Probe, owner: Value, value: Value) -> None:
    if owner.path is not None:
        value.path = (*owner.path, (Kind.ATTRIBUTE, value.site.name))
    state.names.recall(owner.object_id, value, state.clock, probe.execution.scope)
    if value.handle and value.handle.parent is None and owner.sort is Sort.CONTAINER:
        value.origin = Origin(Link.ITEM, value.site, state.clock, value.layout, owner.origin)


def _attribute(state: State, probe: Probe, obj: Any, temporary: bool) -> Value:
    value = _look(state, probe, probe.site, obj, temporary)
    owner = probe.execution.value(probe.site.target)
    if owner is None or value.type == "index":
        return value
    if owner.stores or probe.site.name == "grad":
        _stored_attribute(state, probe, owner, value)
    elif owner.sort is Sort.ARRAY and value.sort is Sort.ARRAY:
        operations.finish(state, probe, value, obj)
    elif value.sort is Sort.ARRAY:
        state.names.trace(value)
    return value


def _operation(state: State, probe: Probe, obj: Any, temporary: bool) -> Value:
    site, execution = probe.site, probe.execution
    if site.kind is Kind.CALL and site.target and site.target not in execution.values:
        _unprobed_receiver(state, probe, site.target)
    target = execution.value(site.target)
    inner = target is not None and target.callee is not None and target.callee.observed
    recycled = any(value.object_id == id(obj) for value in execution.values.values())
    new = temporary and not inner and (site.kind is Kind.OPERATOR or not recycled)
    if site.parent is not None and site.parent.index is site:
        operations.finish(state, probe, state.looker.look(obj, site, new=new), obj)
        return state.looker.index(obj, site)
    value = _look(state, probe, site, obj, temporary, new)
    if value.sort is Sort.CONTAINER and site.kind is Kind.CALL and not value.members:
        state.looker.open(value, obj)
    operations.finish(state, probe, value, obj)
    return value


def _unprobed_receiver(state: State, probe: Probe, target: Site) -> None:
    obj = dict.get(probe.frame.f_globals, target.name, MISSING)
    if target.kind is Kind.NAME and obj is not MISSING:
        anchor = state.looker.anchor
        value = probe.execution.values[target] = named(
            state, probe, _look(state, probe, target, obj, False)
        )
        value.callee, state.looker.anchor = _callee(target, obj), anchor


def _display(state: State, probe: Probe, obj: Any, temporary: bool) -> Value:
    value = _look(state, probe, probe.site, obj, temporary)
    parts = [part for part in map(probe.execution.value, probe.site.arguments) if part]
    origins = {part.object_id: part.origin for part in parts}
    for member in value.members:
        member.origin = origins.get(member.object_id)
    for part in parts:
        state.names.publish(part)
    value.cuts = cuts.merged(part.cuts for part in parts)
    value.origin = Origin(Link.NEW, probe.site, state.clock, None, None)
    return value


def _choice(state: State, probe: Probe, obj: Any, temporary: bool) -> Value:
    value = _look(state, probe, probe.site, obj, temporary)
    for option in map(probe.execution.values.get, probe.site.arguments):
        if option is not None and option.object_id == value.object_id:
            value.origin, value.handle = option.origin, option.handle
            value.cuts, value.path = option.cuts, option.path
    return value


def _other(state: State, probe: Probe, obj: Any, temporary: bool) -> Value:
    value = _look(state, probe, probe.site, obj, temporary)
    state.names.trace(value, probe.execution.clock)
    return value


def _bind(state: State, probe: Probe, obj: Any, temporary: bool) -> None:
    site, execution = probe.site, probe.execution
    value = execution.values.get(site.target) if site.target else None
    if value is None or value.object_id != id(obj):
        value = _look(state, probe, site, obj, False)
        if site.role is Role.LOOP_VARIABLE:
            _from_loop(state, probe, value)
        else:
            state.names.trace(value, 0 if value.arrays() else max(state.clock - 30, 1))
    link = Link.PARAMETER if site.role is Role.PARAMETER else Link.NAME
    operations.bind(state, probe, probe.scope_of(site), site, value, link, None)


def _looped_over(probe: Probe, value: Value) -> list[Value]:
    """What the items come from, also through `zip`, `enumerate` and `items()`."""
    site, values = value.site, probe.execution.values
    callee = values[site.target].callee if site.target in values else None
    if value.sort is not Sort.OTHER or callee is None or callee.package not in _ITERATOR_HOMES:
        return [value]
    inputs = [values[part] for part in (site.target, *site.arguments) if part in values]
    return [inner for given in inputs for inner in _looped_over(probe, given)]


def _from_loop(state: State, probe: Probe, value: Value) -> None:
    candidates: list[Value] = state.loops.get((probe.execution.scope, probe.site.statement)) or []
    first = next((array.allocation for array in value.arrays()), None)
    ids = {array.object_id for array in value.arrays()}
    for over in candidates if first else ():
        if over.sort is Sort.ARRAY and over.allocation is first:
            value.origin = Origin(Link.VIEW, over.site, state.clock, value.layout, over.origin)
            value.cuts = over.cuts
            return
        holds_it = len(candidates) == 1 or any(m.object_id in ids for m in over.members)
        if over.sort is Sort.CONTAINER and holds_it:
            value.origin = Origin(Link.ITEM, over.site, state.clock, value.layout, over.origin)
            return
    state.names.trace(value)


def _store(state: State, probe: Probe, obj: Any, temporary: bool) -> None:
    operations.finish_store(state, probe)


def _update(state: State, probe: Probe, obj: Any, temporary: bool) -> None:
    operations.finish_update(state, probe, obj)


def _on_its_way(state: State, probe: Probe, value: Value) -> None:
    """The value leaves the expression: returned, yielded, tested or looped over."""
    site, role = value.site, value.site.role
    if role is Role.ITERATED:
        state.loops.put((probe.execution.scope, site.statement), _looped_over(probe, value))
    if not value.arrays() and not value.cuts:
        return
    if role in (Role.TESTED, Role.ITERATED):
        is_flat = value.layout is not None and len(value.layout.shape or ()) < 2
        operation = Operation(site, [value], state.clock)
        operation.reads = (value,) if is_flat or value.members else ()
        operation.passing = True
        state.tell("operation", operation)
    elif role in (Role.RETURNED, Role.YIELDED):
        caller = probe.frame.f_back
        escapes = caller is None or not is_observed(caller.f_code)
        state.tell("keep", Keep(site, value, None, escapes=escapes))
        if role is Role.YIELDED and value.cuts:
            state.yielded.put((site.source, site.statement), (state.clock, value.cuts))
        for leaving in (*value.members, value):
            if leaving.origin is not None or leaving is value:
                leaving.origin = Origin(Link.RETURN, site, state.clock, None, leaving.origin)
                state.names.publish(leaving)


def _report_stranded(state: State, value: Value | None) -> None:
    looker = state.looker
    while looker.memory.moves:
        view, mover = looker.memory.moves.pop()
        state.moves.put(view.object_id, (view.origin, mover))
    while looker.stranded:
        view = looker.stranded.pop()
        if view is value:  # the program itself used it
            owner = looker.memory.owner(view.owner)
            made, moved = (
                state.moves.get(view.object_id) or state.moves.get(view.owner) or (None, None)
            )
            made = made or (owner.lent if owner else None) or view.origin
            state.tell("dangling", Dangling(view, made, moved))


_HANDLERS: dict[Kind, Callable[[State, Probe, Any, bool], Value | None]] = {
    Kind.NAME: _name,
    Kind.ATTRIBUTE: _attribute,
    Kind.SUBSCRIPT: _operation,
    Kind.CALL: _operation,
    Kind.OPERATOR: _operation,
    Kind.COMPREHENSION: _operation,
    Kind.DISPLAY: _display,
    Kind.CHOICE: _choice,
    Kind.INDEX: _other,
    Kind.OTHER: _other,
    Kind.BIND: _bind,
    Kind.STORE_ATTRIBUTE: _store,
    Kind.STORE_ITEM: _store,
    Kind.UPDATE: _update,
}
