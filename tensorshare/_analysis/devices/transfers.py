"""Where each value would lie if the program's `device` were a GPU, and which calls would move it.

On a CPU, `x.to(device)` gives `x` back, so the place belongs to the reference, not the memory:
the result would be on the GPU, and `x` on the host. A call is a **transfer** if it would cross from
one to the other. A value whose past was not seen has no known place.
"""

from __future__ import annotations

import sys

from ..._backends import modules
from ..._model import vocabulary as words
from ..._model.source import Kind, Site
from ..._trace.events import Operation
from ..._trace.origins import Link, Place
from ..._trace.values import Sort, Value
from ..context.execution import Execution
from ..context.state import State


def follow(state: State, execution: Execution, operation: Operation) -> None:
    """After an operation whose result has its origin."""
    result, callee = operation.result, operation.callee
    assert result is not None
    is_torchs = callee is not None and callee.package == "torch"
    asked, goal = _destination(execution, operation) if is_torchs else (False, None)
    if result.sort is Sort.MODULE and asked:
        _move_model(state, operation, result, goal)
    if result.origin is None or result.origin.site is not operation.site:
        return
    if result.origin.link is Link.CALL and asked and operation.conversions:
        start = operation.conversions[0].source.would_lie
        result.origin.place = goal or Place.UNKNOWN
        is_possible = Place.DEVICE in (start, goal) and start is not goal and goal is not None
        if is_possible:
            result.origin.is_transfer = operation.is_transfer = True
            result.origin.is_doubtful = start is None
    elif operation.name == "from_numpy":
        result.origin.place = result.origin.place and Place.HOST
        if result.allocation is not None and result.allocation.place is None:
            result.allocation.place = Place.HOST
    elif result.origin.parent is None and result.allocation is not None:
        result.allocation.place = goal if asked else _computed_at(state, operation)


def _destination(execution: Execution, operation: Operation) -> tuple[bool, Place | None]:
    """Whether the call names a device, and where that would be."""
    if operation.name in words.DEVICE_CALLS:
        return True, Place.HOST if operation.name == "cpu" else Place.DEVICE
    named = operation.keywords.get("device")
    if named is None and operation.name in ("to", "type_as") and operation.arguments:
        named = operation.arguments[0]
    if named is None:
        return False, None
    if named.sort is Sort.ARRAY:
        return True, named.would_lie
    if named.sort is not Sort.DEVICE and named.type != "str":
        return False, None
    site = named.site
    owner = execution.values.get(site.target) if site.kind is Kind.ATTRIBUTE else None
    if owner is not None and owner.sort is Sort.ARRAY:  # as `x.device`
        return True, owner.would_lie
    return True, Place.HOST if _spells_cpu(site) else Place.DEVICE


def _spells_cpu(site: Site) -> bool:
    """As `"cpu"` or `torch.device("cpu")`, which no choice of device can change."""
    if site.kind is Kind.CALL and len(site.arguments) == 1:
        site = site.arguments[0]
    return site.literal == "cpu"


def _computed_at(state: State, operation: Operation) -> Place | None:
    callee = operation.callee
    receiver = operation.receiver
    if receiver is not None and receiver.object_id in state.model_places:
        return state.model_places[receiver.object_id]
    places = {array.would_lie for value in operation.inputs for array in value.arrays()}
    if Place.DEVICE in places:
        return Place.DEVICE
    is_plain = callee is None or (callee.package == "torch" and not callee.is_module)
    has_unknown = None in places or any(value.sort is Sort.OTHER for value in operation.arguments)
    return Place.HOST if is_plain and not has_unknown and not _has_a_default_device() else None


def _has_a_default_device() -> bool:
    """After `torch.set_default_device`, or under `with torch.device(...)`."""
    return sys.modules["torch"]._C._len_torch_function_stack() > 0


def _move_model(state: State, operation: Operation, model: Value, goal: Place | None) -> None:
    """A module moves its own tensors, so every reference to them follows."""
    reference = state.describer.living.get(model.object_id)
    root = reference() if reference else None
    if root is None or goal is None:
        return
    for _, module in modules.submodules(root):
        state.model_places[id(module)] = goal
    for _, tensor in (*modules.parameters(root), *modules.buffers(root)):
        allocation = state.describer.look(tensor, operation.site).allocation
        if allocation is not None:
            allocation.place = goal
            allocation.foreign = True
