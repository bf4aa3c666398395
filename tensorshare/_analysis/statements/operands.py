"""What an enclosing operation will need of a value, noted while the object is still at hand."""

from __future__ import annotations

import types
from typing import Any

from ..._backends import contents
from ..._backends.passive import MISSING, about_to_fetch, attribute, is_read_only, key_fetched
from ..._model import vocabulary as words
from ..._model.callee import Callee
from ..._model.source import Kind, Role, Site
from ..._trace.values import Sort, Value
from ..aliasing import containers, references
from ..autograd import cuts
from ..context import teaching
from ..context.execution import Execution
from ..context.state import State

_OPENING_METHODS = words.KEEPERS | words.TAKERS | {"copy", "values", "items"}


def as_input(
    state: State, execution: Execution, parent: Site, value: Value, obj: object, key: object
) -> None:
    kind = parent.kind
    if execution.has_tensors and value.requires_grad and kind is not Kind.ATTRIBUTE:
        cuts.before_use(state, parent, value, obj)
    if parent.index is value.site:
        if value.sort is not Sort.INDEX:
            index = execution.values[value.site] = state.describer.index(obj, value.site)
            if value.sort is Sort.ARRAY:
                index.members = (value,)
    elif kind is Kind.CALL:
        _of_call(state, execution, parent, value, obj)
    elif kind is Kind.UPDATE and parent.target is value.site and value.sort is Sort.ARRAY:
        references.hold_if_lender(state, execution, value, obj)
    elif parent.target is not value.site:
        opens = kind is not Kind.CHOICE and parent.name not in ("In", "NotIn")
        if value.sort is Sort.CONTAINER and not value.members and opens:
            containers.open_up(state, value, obj)
    elif parent.parent is not None and parent.parent.kind is Kind.UPDATE and kind > Kind.BIND:
        _about_to_update(state, execution, parent, value, obj, key)
    elif kind is Kind.STORE_ATTRIBUTE and value.sort is Sort.MODULE:
        replaced = state.describer.classify(attribute(obj, parent.name))
        parent.seen.replaces_a_parameter |= replaced.name == "Parameter"
    elif kind is Kind.ATTRIBUTE:
        if parent.name == "data":
            cuts.before_cut(state, value, obj)
        if not parent.seen.kinds:  # only the first time
            parent.seen.is_read_only = is_read_only(obj, parent.name)
    elif value.sort is Sort.CONTAINER and not value.members and kind is not Kind.STORE_ATTRIBUTE:
        stored = execution.values.get(parent.arguments[0]) if parent.arguments else None
        gets_arrays = stored is not None and (stored.arrays() or value.temporary)
        if (
            (kind is not Kind.SUBSCRIPT and kind is not Kind.STORE_ITEM)
            or gets_arrays
            or value.object_id in state.tags.histories
        ):
            containers.open_up(state, value, obj)


def _about_to_update(
    state: State, execution: Execution, place: Site, owner: Value, obj: Any, key: object
) -> None:
    """For `a.b += ...` and `a[k] += ...`, look at what Python is about to fetch."""
    if owner.sort is Sort.ARRAY and (place.kind is Kind.STORE_ITEM or place.name != "grad"):
        return
    key = key_fetched(place, key)
    item = obj.grad if owner.sort is Sort.ARRAY else about_to_fetch(place, obj, key)
    if item is MISSING:
        if owner.sort is Sort.CONTAINER:
            containers.open_up(state, owner, obj)
        return
    value = execution.values[place] = state.describer.look(item, place)
    execution.live = True
    if value.sort is Sort.ARRAY:
        if owner.sort is not Sort.ARRAY:
            teaching.updates_an_array(place, owner.site)
        references.fetch(state, owner, key, value)
        references.hold_if_lender(state, execution, value, item)
    elif place.kind is Kind.STORE_ATTRIBUTE and value.sort >= Sort.NUMBERS:
        references.recall_attribute(state, owner, value)
    if value.sort is Sort.CONTAINER:
        containers.open_up(state, value, item)


def _of_call(state: State, execution: Execution, call: Site, value: Value, obj: object) -> None:
    if call.target is value.site:
        _as_callee(state, execution, call, value, obj)
    elif value.sort < Sort.MODULE and not value.length:
        return
    callee = callee_of(state, execution, call)
    if callee is not None and value.sort is Sort.MODULE and state.graphs is not None:
        cuts.before_module_call(state, callee, value, obj)
    if callee is None or callee.observed:
        if value.sort is Sort.CONTAINER and not value.members and is_spread(call, value.site):
            containers.open_up(state, value, obj)
        return
    if call.target is not value.site and value.sort in (Sort.CONTAINER, Sort.MODULE):
        if not value.members and (not words.is_metadata(callee) or call.role is Role.ITERATED):
            containers.open_up(state, value, obj)
    if value.layout is None and not value.members:
        return
    if execution.has_tensors and (words.may_cut(callee) or callee.name in words.DISCRETE):
        cuts.before_cut(state, value, obj)
    if value.layout is None:
        return
    if words.is_legacy_constructor(callee):
        is_list = value.sort is Sort.NUMBERS
        layout = value.layout
        value.numbers = (
            contents.listed_numbers(obj, layout) if is_list else contents.numbers(layout)
        )


def is_spread(call: Site, argument: Site) -> bool:
    """As `*argument` or `**argument`."""
    stars = zip(call.arguments, call.keywords, strict=True)
    return any(one is argument and keyword in ("*", "**") for one, keyword in stars)


def _as_callee(state: State, execution: Execution, call: Site, value: Value, obj: object) -> None:
    if call.name:
        callee = state.callees.of_method(call, obj, value.sort is Sort.ARRAY)
    else:
        callee = state.callees.of(obj)
    value.callee = callee
    if value.sort is Sort.ARRAY:
        references.hold_if_lender(state, execution, value, obj)
        return
    if value.members or callee.observed:
        return
    if value.sort is Sort.CONTAINER and call.name in _OPENING_METHODS:
        if call.name not in words.TAKERS or value.object_id in state.tags.histories:
            containers.open_up(state, value, obj)
    elif value.sort is Sort.MODULE:
        if not callee.is_module or state.sampler.is_thorough(execution.gate):
            containers.open_up(state, value, obj)


def callee_of(state: State, execution: Execution, call: Site) -> Callee | None:
    """A global callee has no probe, and is looked up here if it turns out to matter."""
    target = call.target
    value = execution.values.get(target)
    if value is None and target is not None and target.slot < 0:
        obj = _global(state, target)
        if obj is MISSING:
            return None
        value = execution.values[target] = state.describer.look(obj, target)
        if value.sort >= Sort.OTHER and target.kind is Kind.NAME:
            references.recall(state, execution, value)
        _as_callee(state, execution, call, value, obj)
    return value.callee if value is not None else None


def _global(state: State, site: Site) -> object:
    if site.target is not None:
        owner = _global(state, site.target)
        if type(owner) is types.ModuleType:
            return owner.__dict__.get(site.name, MISSING)
        return MISSING if owner is MISSING else attribute(owner, site.name)
    found = dict.get(state.frame.f_globals, site.name, MISSING)
    builtins = state.frame.f_builtins
    return (
        builtins.get(site.name, MISSING) if found is MISSING and type(builtins) is dict else found
    )
