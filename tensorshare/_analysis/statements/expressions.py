"""What each probe means: a name read, a value bound, an operation ended."""

from __future__ import annotations

from collections.abc import Callable

from ..._instrument.units import is_observed
from ..._model import vocabulary as words
from ..._model.source import Kind, Role, Site
from ..._trace.divergences import Use
from ..._trace.events import Keep
from ..._trace.origins import Gives, Link
from ..._trace.values import Sort, Value
from ..aliasing import containers, reads, references
from ..autograd import cuts
from ..context import teaching
from ..context.execution import Execution
from ..context.state import State
from ..shadow.detecting import mark_used
from . import operations, stores

Handler = Callable[[State, Execution, Site, object, bool], Value | None]
_ITERATOR_HOMES = ("builtins", "collections", "itertools")


def _name(state: State, execution: Execution, site: Site, obj: object, _: bool) -> Value:
    value = state.describer.look(obj, site)
    if value.sort >= Sort.OTHER or value.sort is Sort.NUMBERS:
        references.recall(state, execution, value)
    if value.type == "bool":
        _note_option(state, execution, site, obj)
    return value


def _note_option(state: State, execution: Execution, site: Site, obj: object) -> None:
    if words.permits_writing(site.name, obj):
        call = state.own_variables(execution, site).call
        if call is not None:
            call.permits = True


def _attribute(state: State, execution: Execution, site: Site, obj: object, temp: bool) -> Value:
    owner = execution.values.get(site.target)
    if owner is not None and owner.sort is Sort.ARRAY and site.name != "grad":
        if state.describer.classify(obj).sort is Sort.ARRAY:
            return operations.finish(state, execution, site, obj, temp)
        is_parted = site.is_assertion and site.role is Role.ASSIGNED  # by pytest, from its `()`
        if is_parted and site.name not in words.METADATA:
            state.detector.read(site, owner, Use.ASSERTED)
    elif owner is not None and owner.sort is Sort.ARRAY:
        state.tell("gradient_read", owner)
    # Older versions of torch hold a gradient with no Python reference.
    value = state.describer.look(obj, site, temp and site.name != "grad")
    if value.sort is Sort.ARRAY:
        if not state.tags.take_from(owner, value, execution.clock):
            references.fetch(state, owner, site.name, value)
    elif value.sort >= Sort.OTHER and owner is not None:
        value.entry = owner.entry
    if owner is not None and value.sort >= Sort.NUMBERS and value.sort is not Sort.ARRAY:
        references.recall_attribute(state, owner, value)
    if value.type == "bool" and words.permits_writing(site.name, obj):
        _note_option(state, execution, site, obj)
        for call in state.callers()[1][:2]:  # an object's option holds for the method that asked
            call.permits = True
    return value


def _display(state: State, execution: Execution, site: Site, obj: object, temp: bool) -> Value:
    value = state.describer.look(obj, site, temp)
    parts = [part for part in map(execution.values.get, site.arguments) if part is not None]
    if value.sort is Sort.CONTAINER and execution.live:
        containers.fill(state, value, obj, parts)
    if any(part.cuts for part in parts):
        value.cuts = cuts.merged(part.cuts for part in parts)
    return value


def _choice(state: State, execution: Execution, site: Site, obj: object, _: bool) -> Value:
    value = state.describer.look(obj, site)
    for option in map(execution.values.get, site.arguments):
        if option is not None and option.object_id == value.object_id:
            value.origin = option.origin
            value.handle = option.handle
            value.cuts = option.cuts
            value.entry = option.entry
    if value.origin is None:
        state.tags.guess(value)
    return value


def _index(state: State, execution: Execution, site: Site, obj: object, _: bool) -> Value:
    index = state.describer.index(obj, site)
    if index.members:
        parts = {part.object_id: part for part in map(execution.values.get, site.arguments) if part}
        index.members = tuple(parts.get(member.object_id, member) for member in index.members)
    return index


def _other(state: State, execution: Execution, site: Site, obj: object, temp: bool) -> Value:
    value = state.describer.look(obj, site, temp)
    if not state.tags.take(value, execution.clock):
        state.tags.guess(value)
    return value


def _bind(state: State, execution: Execution, site: Site, obj: object, _: bool) -> None:
    if site.slot == 0 and site.role is Role.PARAMETER:
        execution.variables = state.enter(site)
    value = execution.values.get(site.target)
    if value is None or value.object_id != id(obj):
        value = state.describer.look(obj, site)
        references.arrived(state, execution, value)
    value.note_kind(site)
    if value.type == "bool" and site.role is Role.PARAMETER:
        _note_option(state, execution, site, obj)
    if value.length and site.role is Role.PARAMETER and _gathers_arguments(state, site):
        containers.of_arguments(state, value, obj)
        state.tags.bind(state.variables(execution, site), site, value, Link.ITEM)
    else:
        references.bind(state, execution, site, value)


def _gathers_arguments(state: State, parameter: Site) -> bool:
    """As `*args` and `**kwargs` do. Code objects list them after the other parameters."""
    code = state.frame.f_code
    named = code.co_argcount + code.co_kwonlyargcount
    return parameter.name not in code.co_varnames[:named]


def _store(state: State, execution: Execution, site: Site, obj: object, _: bool) -> None:
    stores.finish_store(state, execution, site)


def _update(state: State, execution: Execution, site: Site, obj: object, _: bool) -> None:
    stores.finish_update(state, execution, site, obj)


def _looped_over(execution: Execution, value: Value) -> list[Value]:
    """What the items come from, also through `zip`, `enumerate` and `items()`."""
    site, values = value.site, execution.values
    callee = values[site.target].callee if site.target in values else None
    if value.sort is not Sort.OTHER or callee is None or callee.package not in _ITERATOR_HOMES:
        return [value]
    inputs = [values[part] for part in (site.target, *site.arguments) if part in values]
    inputs = [given for given in inputs if given.sort >= Sort.OTHER or given.length]
    return [inner for given in inputs for inner in _looped_over(execution, given)]


def on_its_way(state: State, execution: Execution, value: Value, obj: object) -> None:
    """The value leaves the expression: returned, yielded, tested or looped over."""
    site, role = value.site, value.site.role
    if role is Role.RETURNED or role is Role.YIELDED:
        _leaves(state, execution, value, obj)
    elif role is Role.ITERATED:
        if value.sort is Sort.CONTAINER and not value.members:
            containers.open_up(state, value, obj)
        loop = site.parent.span if site.parent else site.statement  # a comprehension, or a `for`
        sources = state.loops[site.source, loop] = _looped_over(execution, value)
        for source in sources:
            if source.layout is not None and len(source.layout.shape or ()) < 2:
                state.detector.read(site, source)
            reads.of_repeats(state, site, source)
            reads.of_immutable_items(state, site, source)
    elif role is Role.TESTED and value.sort is Sort.ARRAY:
        teaching.read(value, is_looked_at=False, is_used=False)
        state.detector.read(site, value)


def _leaves(state: State, execution: Execution, value: Value, obj: object) -> None:
    site = value.site
    if site.role is Role.RETURNED and value.type != "NoneType":
        call = state.own_variables(execution, site).call
        if call is not None and not state.frame.f_code.co_name.startswith("<"):
            gives = Gives.SUMMARY if value.is_summary else Gives.VALUE
            call.routine.gives = max(call.routine.gives, gives)
            function = site.source, site.function
            state.gives[function] = max(state.gives.get(function, gives), gives)
    if value.sort < Sort.OTHER and not value.cuts:
        return
    if value.object_id in state.tags.histories and value.sort is Sort.CONTAINER:
        containers.open_up(state, value, obj)
        reads.of_repeats(state, site, value)
    for array in value.arrays():
        mark_used(array, value.clock)
    if execution.has_tensors and value.arrays():
        caller = state.frame.f_back
        escapes = caller is None or not is_observed(caller.f_code)
        state.tell("keep", Keep(site, value, None, escapes=escapes))
    if site.role is Role.RETURNED and value.cuts:
        cuts.returned(state, value)
    if site.role is Role.YIELDED and value.cuts:
        state.yielded[site.source, site.statement] = value.clock, value.cuts
    state.tags.offer(site, value)
    if site.role is Role.YIELDED:
        containers.yielded(state, value)


HANDLERS: dict[Kind, Handler] = {
    Kind.NAME: _name,
    Kind.ATTRIBUTE: _attribute,
    Kind.SUBSCRIPT: operations.finish,
    Kind.CALL: operations.finish,
    Kind.OPERATOR: operations.finish,
    Kind.COMPREHENSION: operations.finish,
    Kind.DISPLAY: _display,
    Kind.CHOICE: _choice,
    Kind.INDEX: _index,
    Kind.OTHER: _other,
    Kind.BIND: _bind,
    Kind.STORE_ATTRIBUTE: _store,
    Kind.STORE_ITEM: _store,
    Kind.UPDATE: _update,
}
