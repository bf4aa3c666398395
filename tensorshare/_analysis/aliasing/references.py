"""Variables and attributes: binding them, and finding what a value was bound to."""

from __future__ import annotations

import ast

from ..._model import syntax
from ..._model.source import Kind, Role, Site
from ..._trace.allocations import Allocation
from ..._trace.divergences import Use
from ..._trace.events import Keep
from ..._trace.origins import Handle, Link, Origin
from ..._trace.values import Sort, Value
from ..autograd import routes
from ..context.execution import Execution
from ..context.state import State
from ..shadow.detecting import mark_used

RECENT = 64  # probes, within which a yield still counts as the source of a loop's item
MAX_ATTRIBUTES = 2048


def recall(state: State, execution: Execution, value: Value) -> None:
    captured = state.replay.variable(value)
    if captured is not None and captured.is_replayed:
        execution.variables = None  # the replay may have found that this is another call
    variables = state.variables(execution, value.site)
    if state.tags.recall(variables, value.site.variable, value, captured):
        return
    if value.sort < Sort.MODULE:
        return
    # It was bound by a lambda, a `with`, an import, or a statement that sampling skipped.
    passed = state.tags.received(value)
    if passed is None:
        state.tags.guess(value)
    is_parameter = passed is not None and value.site.is_inner
    handle = state.tags.bind(
        variables, value.site, value, Link.PARAMETER if is_parameter else Link.NAME
    )
    value.origin = value.handle = handle
    if handle is not None and not is_parameter:
        handle.guessed = True


def fetch(state: State, holder: Value | None, key: object, value: Value) -> None:
    """An array that was read from an attribute or a container."""
    if value.temporary or holder is None:
        state.tags.guess(value)
    else:
        state.tags.fetch((holder.object_id, key), value, holder.entry)


def recall_attribute(state: State, owner: Value, value: Value) -> None:
    """For a number or container, which has no allocation to file its history on."""
    handle = state.attributes.get((owner.object_id, value.site.name))
    if handle is None or handle.object_id != value.object_id:
        if value.sort not in (Sort.CONTAINER, Sort.MODULE):
            return
        handle = _store_other(state, owner, value.site, value)
    value.origin = value.handle = handle
    value.cuts = handle.cuts
    value.entry = value.entry or handle.outer


def _store_other(state: State, owner: Value, site: Site, value: Value) -> Handle:
    if len(state.attributes) > MAX_ATTRIBUTES:
        state.attributes.clear()
    handle = state.attributes[owner.object_id, site.name] = state.tags.fork(Link.NAME, site, value)
    return handle


def store_attribute(
    state: State, execution: Execution, site: Site, owner: Value, value: Value
) -> None:
    if value.sort is Sort.ARRAY:
        place = owner.object_id, site.name
        _forget_a_dead_holder(state, execution, site, place, value)
        replaced = state.tags.slot(place, value) or _slot_at(place, value)
        if replaced is not None and replaced.site.kind is site.kind:
            _check_rollback(state, site, value, replaced)
        mark_used(value, value.clock)
        handle = state.tags.store(place, site, value, Link.NAME)
    elif value.sort >= Sort.OTHER or value.cuts:
        handle = _store_other(state, owner, site, value)
        for member in value.members:
            if member.handle is not None:
                member.handle.passing = False
    else:
        return
    if value.arrays():
        state.tell("keep", Keep(site, value, owner, handle), execution.has_tensors)


def unpacked_into_attribute(state: State, execution: Execution, site: Site, owner: Value) -> None:
    """As in `self.y, t = step(self.y)`, where the attribute may get back the array that it had."""
    place = owner.object_id, site.name
    for source in execution.values.values():
        for member in source.members if source.site.role is Role.ASSIGNED else ():
            if state.tags.slot(place, member) is not None:
                state.tags.store(place, site, member, Link.NAME)


def _forget_a_dead_holder(
    state: State, execution: Execution, site: Site, place: tuple[int, object], value: Value
) -> None:
    """An object that is being initialised may have the id of a dead one that held these bytes."""
    if _slot_at(place, value) and site.function.endswith(("__init__", "__post_init__")):
        call = state.own_variables(execution, site).call
        if call is not None:
            state.tags.forget_dead_holder(place[0], value, call.clock)


def _slot_at(place: tuple[int, object], value: Value) -> Handle | None:
    slots = value.allocation.slots if value.allocation else None
    return slots.get(place) if slots else None


def _check_rollback(state: State, site: Site, value: Value, replaced: Handle) -> None:
    """A name is given the bytes that it has already."""
    if replaced.memory is value.allocation and replaced.layout and value.layout:
        if replaced.layout.region == value.layout.region:
            state.detector.read(site, value, Use.RESTORED, partner=replaced)


def arrived(state: State, execution: Execution, value: Value) -> None:
    """Find where a parameter, a loop's item or an unpacked item came from."""
    site = value.site
    captured = state.replay.arrival(value)
    _as_inspected(state, execution, value)
    if captured is not None and _is_better(captured, value.origin):
        value.origin = captured
        if isinstance(captured, Handle):
            value.cuts = value.cuts or captured.cuts
        if captured.layout is not None and value.layout is not None:
            if captured.layout.region != value.layout.region:
                value.origin = Origin(Link.VIEW, site, value.clock, value.layout, captured)


def _is_better(captured: Origin, inspected: Origin | None) -> bool:
    """The capture saw a part of the way that the analysis did not."""
    if captured.link is Link.GUESS:
        return False
    if inspected is None or inspected.link is Link.GUESS:
        return True
    return captured.is_replayed and captured not in inspected.lineage()


def _as_inspected(state: State, execution: Execution, value: Value) -> None:
    site = value.site
    if site.role is Role.PARAMETER:
        argument = state.tags.received(value)
        if argument is not None and execution.variables and execution.variables.call:
            execution.variables.call.site = argument.site.parent
        elif value.allocation is not None:
            value.allocation.foreign |= value.allocation.clock >= value.clock
            state.tags.guess(value)
            if _is_its_written_default(site, value.allocation):
                value.origin = value.allocation.home
    elif site.role is Role.LOOP_VARIABLE:
        sources = state.loops.get((site.source, site.statement), [])
        _from_one_of(state, _in_turn(sources, site), value)
        if state.describer.living:
            value.route = routes.of_loop_variable(sources, site)
    else:
        assigned = (v for v in execution.values.values() if v.site.role is Role.ASSIGNED)
        _from_one_of(state, list(assigned), value)


def _is_its_written_default(parameter: Site, allocation: Allocation) -> bool:
    """As in `def f(total=np.zeros(3))`, where each call that passes none gets that one array."""
    writers = allocation.log[-1].origin.lineage() if allocation.log else ()
    if not any(step.site is parameter for step in writers):
        return False
    return isinstance(syntax.default_of(parameter), ast.Call)


def _in_turn(sources: list[Value], name: Site) -> list[Value]:
    """Through `zip`, the last names of a loop take their items from its sources in order."""
    if len(sources) < 2:
        return sources
    names = sum(site.role is Role.LOOP_VARIABLE for site in name.gate.sites)
    position = name.slot - (names - len(sources))
    return [sources[position]] if position >= 0 else sources


def _from_one_of(state: State, sources: list[Value], value: Value) -> None:
    only = sources[0] if len(sources) == 1 else None
    if value.sort is not Sort.ARRAY:
        if not state.tags.take_from(only, value, value.clock - RECENT):
            containers = [source for source in sources if source.sort >= Sort.OTHER]
            value.entry = next((source.entry for source in containers if source.entry), None)
            is_a_result = only is not None and only.temporary and only.site.kind is Kind.CALL
            if value.sort is Sort.CONTAINER and is_a_result:  # nothing shows that it lasts
                value.origin = Origin(Link.NEW, value.site, value.clock, None, None)
            if value.sort is Sort.NUMBERS and value.type == "float" and len(sources) == 1:
                value.cuts = sources[0].cuts
        return
    for source in sources:
        if source.sort is Sort.ARRAY and source.allocation is value.allocation:
            value.origin = Origin(Link.VIEW, source.site, value.clock, value.layout, source.origin)
            value.cuts = source.cuts
            return
    for source in (s for s in sources if any(m.object_id == value.object_id for m in s.members)):
        member = next(m for m in source.members if m.object_id == value.object_id)
        if member.place is not None:
            state.tags.fetch(member.place, value, source.entry)
            value.cuts = value.cuts or source.cuts
            return
    if state.tags.take_from(only, value, value.clock - RECENT):
        return
    nested = state.tags.place_in_offered(value, value.clock - RECENT)
    slot = state.tags.latest_slot(value, value.clock - RECENT)
    whole = next((s for s in sources if state.tags.slot((s.object_id, None), value)), None)
    if whole is not None:
        state.tags.fetch((whole.object_id, None), value, whole.entry)
    elif nested is not None:
        state.tags.fetch(nested, value, only.entry if only else None)
    elif slot is not None:
        value.origin = slot
        value.cuts = slot.cuts
    else:
        state.tags.guess(value)


def bind(state: State, execution: Execution, site: Site, value: Value) -> None:
    if site.role is Role.PARAMETER:
        link = Link.PARAMETER
    else:
        link = Link.NAME if site.name.isidentifier() else Link.ITEM
    variables = state.variables(execution, site)
    if link is Link.NAME and value.allocation is not None and value.allocation.log:
        replaced = variables.handles.get(site.variable)
        is_assigned = site.target is not None and value.handle is not None
        if replaced is not None and is_assigned and replaced in value.lineage():
            _check_rollback(state, site, value, replaced)
    if value.sort is Sort.MODULE and state.graphs is not None:
        state.modules.named(state, site, value)
    handle = state.tags.bind(variables, site, value, link)
    if link is Link.NAME and execution.has_tensors and value.arrays():
        state.tell("keep", Keep(site, value, None, handle))


def hold_if_lender(state: State, execution: Execution, value: Value, obj: object) -> None:
    """It is about to be called or updated, which could move its memory from under a view."""
    owner = state.describer.owners.get(value.owner)
    if owner is not None and owner.dependants and owner.living_dependants():
        execution.lenders += (obj,)


def look_at_lenders(state: State, execution: Execution, site: Site) -> None:
    for obj in execution.lenders:
        state.describer.look(obj, site)
    execution.lenders = ()
