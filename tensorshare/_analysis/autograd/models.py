"""The program's modules: what their parameters are called, and which statement changed them."""

from __future__ import annotations

import weakref
from itertools import islice
from typing import Any

import torch

from ..._backends import autograd, closures, modules
from ..._model import vocabulary as words
from ..._model.callee import Callee
from ..._model.source import Kind, Role, Site
from ..._trace.events import Buffer, Leak, Operation, Repeat
from ..._trace.parameters import Model, Weight
from ..._trace.values import Sort, Value
from ..context.state import ParameterHome, State

MAX_MODELS = 64
MAX_ITEMS = 256
MAX_HOMES = 65_536
UNNAMED = "self"  # of a model that only its own methods have shown so far
_LOOKING = words.listed("isinstance hasattr getattr callable type id len iter enumerate zip")
_Base = torch._C.TensorBase


def _weight(parameter: Any) -> Weight:
    identity = autograd.identity(parameter)
    try:
        memory = _Base.untyped_storage(parameter)._cdata, _Base.storage_offset(parameter)
        shape = tuple(_Base.size(parameter))
    except (RuntimeError, NotImplementedError):  # sparse, or wrapped by a transform
        memory, shape = (identity, 0), ()
    if 0 in shape:  # as a lazy parameter, or one that was sharded away
        memory = identity, 0
    return Weight(identity, memory, shape, _Base.requires_grad.__get__(parameter))


def note_home(state: State, parameter: Any, module: object, name: str) -> None:
    """A new model's parameters often take the addresses of a dead one's, and must not get its past.

    The program would notice a weak reference to a tensor, so its module and its storage are the
    witnesses. One that turns up in a new place is the old one only if both are still there.
    """
    address = autograd.address_of(parameter)
    storage = autograd.storage_of(parameter)
    if storage is None:
        return
    home = state.parameter_homes.pop(address, None)
    if home is not None and (home.module() is not module or home.name != name):
        if home.module() is None or home.storage() is not storage:
            autograd.renew_identity(parameter)
    if len(state.parameter_homes) >= MAX_HOMES:
        del state.parameter_homes[next(iter(state.parameter_homes))]
    state.parameter_homes[address] = ParameterHome(weakref.ref(module), name, weakref.ref(storage))


def leave_dead_home(state: State, tensor: Any) -> None:
    """For a tensor that may be in no module, and must not go by a dead parameter's name."""
    address = autograd.address_of(tensor)
    home = state.parameter_homes.get(address)
    if home is not None and home.module() is None and home.storage() is None:
        del state.parameter_homes[address]
        autograd.renew_identity(tensor)


def _name_at(site: Site) -> str:
    return UNNAMED if site.is_receiver else site.text


def living(state: State, object_id: int) -> Any:
    reference = state.describer.living.get(object_id)
    return reference() if reference else None


def look_over(state: State, object_id: int, site: Site, name: str, copied: bool = False) -> None:
    """Tell the rules of the model that a module is part of, if that is new or has changed."""
    whole = state.part_of.get(object_id, object_id)
    if living(state, whole) is None:
        whole = object_id
    root = living(state, whole)
    if root is None:
        state.models.pop(whole, None)
        return
    parts = list(modules.submodules(root))
    if whole != object_id and not any(id(module) == object_id for _, module in parts):
        del state.part_of[object_id]
        look_over(state, object_id, site, name, copied)
        return
    weights = {}
    with torch._C.DisableTorchFunction():
        for prefix, module in parts:
            for own, parameter in modules.own_parameters(module):
                note_home(state, parameter, module, own)
                weights[prefix + own] = _weight(parameter)
    for _, module in parts[1:]:
        state.part_of[id(module)] = whole
        state.models.pop(id(module), None)
    state.describer.work += len(parts) // 2
    known = state.models.get(whole)
    is_named = known is not None and known.name.isidentifier() and known.name != UNNAMED
    if known is not None and (is_named or whole != object_id):
        name = known.name
    if known is None and len(state.models) >= MAX_MODELS:
        del state.models[next(iter(state.models))]
    if known is None or known.parameters != weights or known.name != name:
        _enter(state, Model(whole, name, site, weights, copied))


def _enter(state: State, model: Model) -> None:
    state.models[model.identity] = model
    state.training.models.note(model)
    state.tell("model", model)


def refresh(state: State, site: Site) -> None:
    """Before a backward pass. Code that is not observed may have changed any of them."""
    for model in list(state.models.values()):
        if model.identity in state.models:
            look_over(state, model.identity, site, model.name)


def after_call(state: State, operation: Operation) -> None:
    """Any call but a forward pass may change the modules that it is given, or make one."""
    callee, result = operation.callee, operation.result
    only_lists = operation.name in words.LISTINGS and operation.name != "requires_grad_"
    if callee is None or callee.is_module or only_lists or _only_looks(callee):
        return
    is_within_a_library = callee.observed and operation.site.source.is_installed
    if operation.name in ("append", "add_module") and operation.receiver and operation.arguments:
        _appended(state, operation.site, operation.receiver, operation.arguments[-1])
    if operation.name == "deepcopy" and result is not None and operation.arguments:
        _find_leaks(state, operation.site, operation.arguments[0], result)
    # A library passes a model through hundreds of its own helpers, whose statements are seen.
    for value in (result,) if is_within_a_library else (*operation.inputs, result):
        if value is not None and value.sort is Sort.MODULE:
            is_new = value is result and value.temporary
            name = value.type if value is result else _name_at(value.site)
            if is_new:
                state.part_of.pop(value.object_id, None)
                state.models.pop(value.object_id, None)
            look_over(state, value.object_id, operation.site, name)


def _only_looks(callee: Callee) -> bool:
    return callee.package == "builtins" and callee.name in _LOOKING


def _find_leaks(state: State, site: Site, source: Value, result: Value) -> None:
    original, copy = living(state, source.object_id), living(state, result.object_id)
    if source.sort is not Sort.MODULE or original is None or copy is None:
        return
    weights = {id(parameter) for _, parameter in modules.parameters(original)}
    for prefix, module in modules.submodules(copy):
        for name, function, is_called in modules.functions(module):
            for variable, held in closures.held_by(function):
                if not weights.isdisjoint(map(id, modules.reached_by(function, held))):
                    path = prefix + name
                    state.tell("leak", Leak(site, id(copy), source.text, path, variable, is_called))


def after_store(state: State, site: Site, owner: Value, stored: Value) -> None:
    if stored.sort is Sort.MODULE or stored.type == "Parameter":
        made = stored.origin.root.copied if stored.origin else None
        calls = (part for part in site.gate.sites if part.kind is Kind.CALL and part.target)
        called = [call.name or call.target.name for call in calls if call.target]
        copied = bool(made and made.explicit) or "deepcopy" in called
        look_over(state, owner.object_id, site, _name_at(owner.site), copied)


def named(state: State, site: Site, value: Value) -> None:
    """A variable is a better name for a model than its class."""
    known = state.models.get(value.object_id)
    if known is not None and known.name in (value.type, UNNAMED) and site.role is Role.ASSIGNED:
        _enter(state, known._replace(name=site.name))


def _identities(obj: object) -> frozenset[int]:
    with torch._C.DisableTorchFunction():
        return frozenset(map(autograd.identity, modules.trainable_in(obj)))


def _appended(state: State, site: Site, container: Value, item: Value) -> None:
    layer = living(state, item.object_id) if item.sort is Sort.MODULE else None
    if layer is not None:
        key = container.object_id, _identities(layer)
        if key[1] and state.appended.get(site) == key:
            state.tell("repeat", Repeat(site, key[1], 2))
        state.appended[site] = key


def find_repeats(state: State, site: Site, container: Any) -> None:
    """In a list or dict that `*`, a comprehension or `fromkeys` has just made."""
    if site.kind is not Kind.COMPREHENSION and site.name not in ("Mult", "fromkeys"):
        return
    if type(container) not in (list, tuple, dict):
        return
    items = container.values() if type(container) is dict else container
    counts: dict[frozenset[int], int] = {}
    for item in islice(items, MAX_ITEMS):
        if state.describer.classify(item).sort < Sort.MODULE:
            return
        identities = _identities(item)
        counts[identities] = counts.get(identities, 0) + 1
    for identities, times in counts.items():
        if identities and times > 1:
            state.tell("repeat", Repeat(site, identities, times))


def buffers_with_graphs(state: State) -> list[Buffer]:
    """Raises TooDeep."""
    found = []
    for model in list(state.models.values()):
        root = living(state, model.identity)
        for path, tensor in modules.buffers(root) if root is not None else ():
            node = autograd.grad_fn(tensor) if _Base.requires_grad.__get__(tensor) else None
            if node is not None:
                name = f"{model.name}.{path}"
                earlier = state.buffer_nodes.get(name)
                number = state.buffer_nodes[name] = autograd.sequence_of(node)
                behind = map(autograd.sequence_of, autograd.walk([tensor]))
                holds = earlier is not None and earlier != number and earlier in behind
                allocation = state.describer.look(tensor, model.site).allocation
                found.append(Buffer(name, allocation, number, holds))
    return found
