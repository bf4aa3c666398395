"""Where each value would lie if the program's `device` were a GPU, and which calls would move it.

On a CPU, `x.to(device)` gives `x` back, so the place belongs to the reference, not the memory:
the result would be on the GPU, and `x` on the host. A call is a **transfer** if it would cross from
one to the other. It is **doubtful** unless both of its ends are known, and a place is known only
where the whole way to it was seen.
"""

from __future__ import annotations

import sys

from ..._model import vocabulary as words
from ..._model.source import Kind, Site
from ..._trace.events import Operation
from ..._trace.references import Link, Place, Reference
from ..._trace.values import Sort, Value
from ..context.execution import Execution
from ..context.state import State
from . import choices, moves

MAX_DEVICES = 256
_DEVICE_KEYWORDS = ("device", "map_location")
_MOVES_ITS_RECEIVER = words.DEVICE_CALLS | {"to", "type", "type_as"}


def follow(state: State, execution: Execution, operation: Operation) -> None:
    """After an operation whose result has its origin."""
    result, callee = operation.result, operation.callee
    assert result is not None
    if result.sort is Sort.MODULE:
        _follow_module(state, execution, operation, result)
    origin = result.origin
    if origin is None or origin.site is not operation.site:
        return
    is_torchs = callee is not None and callee.package == "torch"
    goal = _destination(state, execution, operation) if is_torchs else None
    if origin.link is Link.CALL and goal is not None and operation.conversions:
        _transferred(operation, origin, goal)
    elif operation.name == "from_numpy":
        origin.place = Place.HOST
    elif origin.link is Link.CALL and not is_torchs:
        origin.place = Place.UNKNOWN  # a library has handed it back, perhaps from a move
    elif origin.parent is None and result.allocation is not None:
        result.allocation.place = goal or _computed_at(state, operation)


def note_device(state: State, call: Site, device: object) -> None:
    """A `torch.device` is an object of its own, so it is known wherever it goes.

    It is held so that no other takes its id. It is small, immutable and none of the user's data.
    """
    if "device" in (call.name, call.target.name if call.target else ""):
        if len(state.devices) >= MAX_DEVICES:
            del state.devices[next(iter(state.devices))]
        state.devices[id(device)] = call, device


def _follow_module(state: State, execution: Execution, operation: Operation, module: Value) -> None:
    callee, receiver = operation.callee, operation.receiver
    if callee is None or callee.observed:
        return
    if receiver is not None and receiver.object_id == module.object_id:
        goal = _destination(state, execution, operation)
        if goal is not None:
            moves.move_model(state, operation.site, module, goal)
    elif callee.is_class and callee.package == "torch":
        if all(value.sort < Sort.OTHER or value.layout for value in operation.inputs):
            goal = _destination(state, execution, operation)
            place = goal or _computed_at(state, operation)
            if place is not None and place is not Place.UNKNOWN:
                moves.made(state, module, place)


def _transferred(operation: Operation, origin: Reference, goal: Place) -> None:
    start = operation.conversions[0].source.would_lie
    if start is Place.HOST and choices.has_moves_that_did_not_run(operation.site.source):
        start = None
    origin.place = goal
    may_cross = start is not goal and (start is not None or goal is Place.DEVICE)
    if may_cross and not (goal is Place.UNKNOWN and _follows_a_tensor(operation)):
        origin.is_transfer = operation.is_transfer = True
        origin.is_doubtful = start is None or goal is Place.UNKNOWN


def _named_device(operation: Operation) -> Value | None:
    for keyword in _DEVICE_KEYWORDS:
        if keyword in operation.keywords:
            return operation.keywords[keyword]
    if operation.name in _MOVES_ITS_RECEIVER and operation.arguments:
        return operation.arguments[0]
    return None


def _follows_a_tensor(operation: Operation) -> bool:
    """As `x.to(y)` and `x.to(y.device)`, which are mostly there to be no move at all."""
    named = _named_device(operation)
    if named is None or named.sort is Sort.ARRAY:
        return True
    owner = named.site.target if named.site.kind is Kind.ATTRIBUTE else None
    return named.sort is Sort.CODE or (owner is not None and "torch" in owner.seen.kinds)


def _destination(state: State, execution: Execution, operation: Operation) -> Place | None:
    """None if the call names no device."""
    if operation.name in words.DEVICE_CALLS:
        return Place.HOST if operation.name == "cpu" else Place.DEVICE
    named = _named_device(operation)
    if named is None:
        return Place.UNKNOWN if "**" in operation.keywords or operation.name == "load" else None
    if named.sort is Sort.ARRAY:
        return named.would_lie or Place.UNKNOWN
    if named.sort is Sort.DTYPE or named.type == "NoneType":
        return Place.UNKNOWN if operation.name == "load" else None
    site = named.site
    owner = execution.values.get(site.target) if site.kind is Kind.ATTRIBUTE else None
    if owner is not None and owner.sort is Sort.ARRAY:  # as `x.device`
        return owner.would_lie or Place.UNKNOWN
    if named.sort is Sort.DEVICE and named.object_id in state.devices:
        place = choices.place_assigned_at(state.devices[named.object_id][0])
        return choices.place_named_at(site) if place is Place.UNKNOWN else place
    if named.sort is Sort.DEVICE or named.type == "str":
        return choices.place_named_at(site)
    return Place.UNKNOWN


def _computed_at(state: State, operation: Operation) -> Place | None:
    callee, receiver = operation.callee, operation.receiver
    given = [value for value in operation.inputs if value.sort is not Sort.MODULE]
    places = {array.would_lie for value in given for array in value.arrays()}
    if callee is not None and callee.package != "torch" and not callee.is_module:
        return None
    if Place.DEVICE in places:
        return Place.DEVICE
    if callee is not None and callee.is_module and receiver is not None:
        is_on_the_device = moves.place_of_module(state, receiver.object_id) is Place.DEVICE
        return Place.DEVICE if is_on_the_device and Place.HOST not in places else None
    is_chosen = (
        callee is not None and words.is_legacy_constructor(callee) and not operation.site.name
    )
    has_unknown = None in places or any(value.sort is Sort.OTHER for value in operation.inputs)
    return None if has_unknown or is_chosen or _has_a_default_device() else Place.HOST


def _has_a_default_device() -> bool:
    """After `torch.set_default_device`, or under `with torch.device(...)`."""
    return sys.modules["torch"]._C._len_torch_function_stack() > 0
