"""What each probe means: a name read, a value bound, an operation ended."""

from __future__ import annotations

from collections.abc import Callable
from types import FrameType

from ..._capture import Cell
from ..._instrument.units import is_observed
from ..._model import vocabulary as words
from ..._model.source import Kind, Role
from ..._trace.divergences import Use
from ..._trace.events import Keep
from ..._trace.references import Gives, Link
from ..._trace.values import Sort, Value
from ..aliasing import reads
from ..autograd import cuts, routes
from ..context import teaching
from ..context.execution import Execution
from ..context.state import State
from . import operations, stores

Handler = Callable[[State, Execution, Cell, object], Value | None]
_RUNS_HOOKS = "Module._call_impl"
_ITERATOR_HOMES = ("builtins", "collections", "itertools")


def annotate(cell: Cell, value: Value) -> None:
    """What has been found of a value goes with its references, and to those that fork from them."""
    for reference in (cell.reference, cell.made):
        if reference is not None:
            reference.cuts = value.cuts
            reference.route = value.route
            reference.layout = reference.layout or (value.layout if value.arrays() else None)


def _as_it_came(state: State, execution: Execution, cell: Cell, obj: object) -> Value:
    value = state.describer.look(obj, cell.slot.site, cell)
    value.route = (value.origin and value.origin.route) or ()
    return value


def _attribute(state: State, execution: Execution, cell: Cell, obj: object) -> Value:
    site = cell.slot.site
    owner = execution.values.get(site.target)
    if owner is not None and owner.sort is Sort.ARRAY and site.name != "grad":
        if state.describer.classify(obj).sort is Sort.ARRAY:
            return operations.finish(state, execution, cell, obj)
        is_parted = site.is_assertion and site.role is Role.ASSIGNED  # by pytest, from its `()`
        if is_parted and site.name not in words.METADATA:
            state.detector.read(site, owner, Use.ASSERTED)
    elif owner is not None and owner.sort is Sort.ARRAY:
        state.tell("gradient_read", owner)
        if state.keeper is not None:
            state.keeper.gradient_read(owner, site)
    value = state.describer.look(obj, site, cell)
    value.temporary &= site.name != "grad"  # older versions of torch hold it with no reference
    if owner is not None and owner.sort is Sort.MODULE and value.sort >= Sort.MODULE:
        if not owner.site.is_receiver:
            reads.of_model(state, site, owner)
    return value


def _display(state: State, execution: Execution, cell: Cell, obj: object) -> Value:
    site = cell.slot.site
    value = state.describer.look(obj, site, cell)
    parts = [part for part in map(execution.values.get, site.arguments) if part is not None]
    if value.sort is Sort.CONTAINER and execution.live and cell.slot.inputs:
        state.describer.open(value, obj)
    if any(part.cuts for part in parts):
        value.cuts = cuts.merged(part.cuts for part in parts)
    return value


def _index(state: State, execution: Execution, cell: Cell, obj: object) -> Value:
    site = cell.slot.site
    index = state.describer.index(obj, site)
    if index.members:
        parts = {part.object_id: part for part in map(execution.values.get, site.arguments) if part}
        index.members = tuple(parts.get(member.object_id, member) for member in index.members)
    return index


def _bind(state: State, execution: Execution, cell: Cell, obj: object) -> None:
    site, name = cell.slot.site, cell.made
    value = None if execution.is_partial else execution.values.get(site.target)
    if value is None or value.object_id != id(obj):
        value = _as_it_came(state, execution, cell, obj)
        if site.role is Role.LOOP_VARIABLE and state.describer.living:
            sources = state.loops.get((site.source, site.statement), [])
            value.route = routes.of_loop_variable(sources, site)
    value.note_kind(site)
    if name is None:
        return
    if site.role is Role.PARAMETER and value.sort >= Sort.CONTAINER and _is_a_hook(state.frame):
        site.seen.is_given_to_a_hook = True
    name.route = value.route
    name.layout = value.layout if value.sort is Sort.ARRAY else None
    if value.sort is Sort.MODULE and state.graphs is not None:
        state.modules.named(state, site, value)
    if name.link is Link.NAME and value.arrays():
        state.describer.watch(value)
        if site.target and cell.replaced and cell.replaced in value.lineage():
            reads.of_rollback(state, site, value, cell.replaced)
        if execution.has_tensors:
            state.tell("keep", Keep(site, value, None, name, replaced=cell.former))


def _is_a_hook(frame: FrameType) -> bool:
    """The function that runs a module's hooks also calls its `forward`."""
    caller = frame.f_back
    is_run_by_a_module = caller is not None and caller.f_code.co_qualname.startswith(_RUNS_HOOKS)
    return is_run_by_a_module and frame.f_code.co_name != "forward"


def _store(state: State, execution: Execution, cell: Cell, obj: object) -> None:
    stores.finish_store(state, execution, cell.slot.site, cell)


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
            state.describer.open(value, obj)
        loop = site.parent.span if site.parent else site.statement  # a comprehension, or a `for`
        sources = state.loops[site.source, loop] = _looped_over(execution, value)
        for source in sources:
            if source.layout is not None and len(source.layout.shape or ()) < 2:
                state.detector.read(site, source)
                if state.gpu is not None and source.layout.library == "numpy":
                    state.gpu.read_on_the_host(site, source)  # a tensor's items are views
            reads.of_repeats(state, site, source)
            reads.of_immutable_items(state, site, source)
    elif role is Role.TESTED and value.sort is Sort.ARRAY:
        teaching.read(value, is_looked_at=False, is_used=False)
        state.detector.read(site, value)
        if state.gpu is not None:
            state.gpu.read_on_the_host(site, value)


def _leaves(state: State, execution: Execution, value: Value, obj: object) -> None:
    site = value.site
    if site.role is Role.RETURNED and value.type != "NoneType" and execution.call is not None:
        routine = execution.call.routine
        routine.gives = max(routine.gives, Gives.SUMMARY if value.is_summary else Gives.VALUE)
    if value.object_id in state.capture.log.outdated and value.sort is Sort.CONTAINER:
        state.describer.open(value, obj)
        reads.of_repeats(state, site, value)
    if execution.has_tensors and value.arrays():
        caller = state.frame.f_back
        escapes = caller is None or not is_observed(caller.f_code)
        state.tell("keep", Keep(site, value, None, escapes=escapes))
    if site.role is Role.RETURNED and value.cuts:
        cuts.returned(state, value)
    if site.role is Role.YIELDED and value.cuts:
        state.yielded[site.source, site.statement] = value.clock, value.cuts


HANDLERS: dict[Kind, Handler] = {
    Kind.NAME: _as_it_came,
    Kind.ATTRIBUTE: _attribute,
    Kind.SUBSCRIPT: operations.finish,
    Kind.CALL: operations.finish,
    Kind.OPERATOR: operations.finish,
    Kind.COMPREHENSION: operations.finish,
    Kind.DISPLAY: _display,
    Kind.CHOICE: _as_it_came,
    Kind.INDEX: _index,
    Kind.OTHER: _as_it_came,
    Kind.BIND: _bind,
    Kind.STORE_ATTRIBUTE: _store,
    Kind.STORE_ITEM: _store,
    Kind.UPDATE: stores.finish_update,
}
