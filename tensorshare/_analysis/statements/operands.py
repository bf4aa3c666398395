"""What an enclosing operation will need of a value, noted while the object is still at hand."""

from __future__ import annotations

import types

from ..._backends import contents
from ..._backends.passive import MISSING, attribute, is_read_only
from ..._capture import Cell
from ..._instrument.gate import Gate
from ..._model import vocabulary as words
from ..._model.callee import Callee
from ..._model.source import Kind, Role, Site
from ..._trace.values import Sort, Value
from ..autograd import cuts
from ..context import teaching
from ..context.callees import MEMOISED
from ..context.execution import Execution
from ..context.state import State
from ..libraries import calls, uses
from ..shadow.slots import slot_of

_OPENING_METHODS = words.KEEPERS | words.TAKERS | {"copy", "values", "items"}
_OF_AN_OPTIMIZER = ("zero_grad", "state_dict", "load_state_dict")


def as_input(state: State, execution: Execution, parent: Site, value: Value, obj: object) -> None:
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
        if value.sort >= Sort.OTHER and not execution.is_partial:
            _on_its_way_to_a_library(state, execution, parent, value, obj)
    elif kind is Kind.UPDATE and parent.target is value.site and value.sort is Sort.ARRAY:
        execution.hold_if_lender(value, obj)
    elif parent.target is not value.site:
        opens = kind is not Kind.CHOICE and parent.name not in ("In", "NotIn")
        if value.sort is Sort.CONTAINER and not value.members and opens:
            state.describer.open(value, obj)
    elif parent.parent is not None and parent.parent.kind is Kind.UPDATE and kind > Kind.BIND:
        if value.sort is Sort.CONTAINER and parent not in execution.values:
            state.describer.open(value, obj)  # its subscript is not known yet
    elif kind is Kind.STORE_ATTRIBUTE and value.sort is Sort.MODULE:
        replaced = state.describer.classify(attribute(obj, parent.name))
        parent.seen.replaces_a_parameter |= replaced.name == "Parameter"
        if parent.name == "requires_grad":
            state.describer.open(value, obj)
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
            or value.object_id in state.capture.log.outdated
        ):
            state.describer.open(value, obj)


def about_to_update(state: State, execution: Execution, item: Cell) -> None:
    """For `a.b += ...` and `a[k] += ...`, with what Python is about to fetch."""
    place = item.slot.site
    owner = execution.values.get(place.target)
    if item.fetched is MISSING and owner is not None and owner.sort is Sort.ARRAY:
        return  # an element, which is no object of its own
    value = execution.values[place] = state.describer.look(item.fetched, place, item)
    execution.live = True
    execution.hold_if_lender(value, item.fetched)
    if value.sort is Sort.CONTAINER:
        state.describer.open(value, item.fetched)


def _of_call(state: State, execution: Execution, call: Site, value: Value, obj: object) -> None:
    if call.target is value.site:
        _as_callee(state, execution, call, value, obj)
    elif value.sort < Sort.MODULE and not value.length:
        return
    callee = callee_of(state, execution, call)
    if callee is not None and value.sort is Sort.MODULE and state.graphs is not None:
        cuts.before_module_call(state, callee, value, obj)
    if callee is None or callee.observed:
        return
    if call.target is not value.site and value.sort in (Sort.CONTAINER, Sort.MODULE):
        if not value.members and (not words.is_metadata(callee) or call.role is Role.ITERATED):
            state.describer.open(value, obj)
    if value.layout is None and not value.members:
        return
    may_cut = words.may_cut(callee) or callee.name in words.DISCRETE or call in state.cutting_calls
    if execution.has_tensors and may_cut:
        cuts.before_cut(state, value, obj)
    if value.layout is None:
        return
    if words.is_legacy_constructor(callee):
        is_list = value.sort is Sort.NUMBERS
        layout = value.layout
        value.numbers = (
            contents.listed_numbers(obj, layout) if is_list else contents.numbers(layout)
        )


def _on_its_way_to_a_library(
    state: State, execution: Execution, call: Site, value: Value, obj: object
) -> None:
    callee = callee_of(state, execution, call)
    if callee is None or callee.observed:
        return
    if state.handovers.changed:
        uses.note_operand(state, call, callee, value, obj)
    calls.hand_over(state, call, callee, value, obj)


def _as_callee(state: State, execution: Execution, call: Site, value: Value, obj: object) -> None:
    if call.name:
        callee = state.callees.of_method(call, obj, value.sort is Sort.ARRAY)
    else:
        callee = state.callees.of(obj)
    value.callee = callee
    state.training.has_unseen_zeroings |= teaching.may_zero_unseen(call, callee)
    teaching.calls(call, callee)
    if state.gpu is not None:
        state.gpu.note_callee(call, callee, obj)
    if state.meter is not None:
        state.meter.note_callee(call, obj)
    execution.hold_if_lender(value, obj)
    if value.sort in (Sort.MODULE, Sort.OPTIMIZER) and state.keeper is not None:
        state.keeper.method_called(call, obj)
        execution.live |= call.name in _OF_AN_OPTIMIZER
    if value.sort is Sort.ARRAY or value.members or callee.observed:
        return
    if value.sort is Sort.OTHER and callee.is_bound and state.graphs is not None:
        cuts.before_method(state, value, obj)
    if value.sort is Sort.CONTAINER and call.name in _OPENING_METHODS:
        if call.name not in words.TAKERS or value.object_id in state.capture.log.outdated:
            state.describer.open(value, obj)
    elif value.sort is Sort.OPTIMIZER and call.name == "load_state_dict":
        state.describer.open(value, obj)
    elif value.sort is Sort.MODULE:
        has_new_writer = slot_of(value.site).weights_met != state.capture.log.weight_writes
        if not callee.is_module or state.sampler.is_thorough(execution.gate) or has_new_writer:
            state.describer.open(value, obj)


def callee_of(state: State, execution: Execution, call: Site) -> Callee | None:
    """A global callee has no probe, and is looked up here if it turns out to matter."""
    target = call.target
    value = execution.values.get(target)
    if value is None and target is not None and target.slot < 0:
        obj = _global(state.frame, target)
        if obj is MISSING:
            return None
        value = execution.values[target] = state.describer.look(obj, target)
        _as_callee(state, execution, call, value, obj)
    return slot_of(call).callee if value is None else value.callee


def find_caches(gate: Gate, frame: types.FrameType, state: State) -> None:
    """The capture must know a memoised function before its first result, whatever it is given."""
    for call in gate.sites:
        if call.kind is Kind.CALL and call.target is not None and call.target.slot < 0:
            owner = _global(frame, call.target)
            function = attribute(owner, call.name) if call.name else owner
            if type(function) is MEMOISED:
                teaching.calls(call, state.callees.of(function))


def _global(frame: types.FrameType, site: Site) -> object:
    if site.target is not None:
        owner = _global(frame, site.target)
        if type(owner) is types.ModuleType:
            return owner.__dict__.get(site.name, MISSING)
        return MISSING if owner is MISSING else attribute(owner, site.name)
    found = dict.get(frame.f_globals, site.name, MISSING)
    builtins = frame.f_builtins
    return (
        builtins.get(site.name, MISSING) if found is MISSING and type(builtins) is dict else found
    )
