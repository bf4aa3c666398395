"""Where a module's tensors would lie, and what moves them with no transfer in sight.

`Module.to` swaps the `.data` of each parameter and replaces each buffer, and `p.data = ...` does
the first by hand. A library that is handed a model may do either whenever it likes, as trainers
do. Each leaves a `Move` on the allocation, which says what follows it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..._backends import modules, sketches
from ..._backends.base import weak_entry
from ..._model import vocabulary as words
from ..._model.callee import Callee
from ..._model.source import Site
from ..._trace.allocations import Allocation
from ..._trace.events import Operation
from ..._trace.references import Move, Place
from ..._trace.values import Sort, Value
from ..context.state import ModulePlace, State
from . import choices

_STAY_PUT = ("torch.nn.modules", "torch.nn.utils", "torch.optim", "torch.serialization")
_HANDS_NOTHING_OVER = words.SETTINGS | words.LISTINGS


def _modules_in(state: State, model: Value) -> Iterator[object]:
    reference = state.describer.living.get(model.object_id)
    root = reference() if reference else None
    return (module for _, module in modules.submodules(root)) if root is not None else iter(())


def place_of_module(state: State, module_id: int) -> Place | None:
    known = state.model_places.get(module_id)
    return known.place if known else None


def _tensors_of(module: object) -> list[tuple[str, object]]:
    return [*modules.own_parameters(module), *modules.own_buffers(module)]


def _put(state: State, module: object, place: Place, made_there: Iterable[int] = ()) -> None:
    alive = weak_entry(module, state.model_places)
    state.model_places[id(module)] = ModulePlace(place, frozenset(made_there), alive)


def made(state: State, layer: Value, place: Place) -> None:
    """One of torch's own layers is new, and has made its tensors there."""
    for module in _modules_in(state, layer):
        plain = (one for _, one in _tensors_of(module) if sketches.has_own_memory(type(one)))
        found = (sketches.of_tensor(tensor) for tensor in plain)
        _put(state, module, place, (sketch[0] for sketch in found if sketch))


def move_model(state: State, site: Site, model: Value, goal: Place) -> None:
    for module in _modules_in(state, model):
        before = state.model_places.get(id(module))
        if before is not None and before.place is Place.UNKNOWN:
            continue  # a library has it, and may move it again at any time
        _put(state, module, goal)
        for name, tensor in _tensors_of(module):
            value = state.describer.look(tensor, site)
            if value.allocation is None or value.layout is None:
                continue
            is_original = before is not None and value.layout.address in before.made_there
            start = before.place if before and is_original else value.allocation.place
            swapped = id(tensor) if value.type == "Parameter" else 0
            _record(
                value.allocation, Move(site, value.clock, start, goal, swapped, id(module), name)
            )


def _record(allocation: Allocation, move: Move) -> None:
    """A move to where the tensors are already changes nothing, so the earlier one stands."""
    earlier = allocation.move
    allocation.block.is_foreign = True
    if earlier is not None and earlier.goal is move.goal:
        return
    start = earlier.goal if earlier else move.start
    if start is Place.HOST and choices.has_moves_that_did_not_run(move.site.source):
        start = None
    allocation.move = move._replace(start=start)


def rebound(state: State, site: Site, tensor: Value, data: Value) -> None:
    """`tensor.data = data`, where both lie in the same memory here."""
    start, goal = tensor.would_lie, data.would_lie
    if tensor.allocation is not None and tensor.allocation is data.allocation and goal is not start:
        clock = state.sampler.clock
        tensor.allocation.move = Move(site, clock, start, goal or Place.UNKNOWN, tensor.object_id)


def _may_swap_tensors(operation: Operation) -> bool:
    """Two methods of a module put tensors in it that can lie anywhere."""
    assign = operation.keywords.get("assign")
    takes_them_over = operation.name == "load_state_dict" and assign is not None and assign.plain
    return operation.name == "_apply" or bool(takes_them_over)


def before_call(state: State, operation: Operation, callee: Callee) -> None:
    """Of code that is not observed. It may call back before it returns, as `fit` does."""
    is_torchs_own = callee.module.startswith(_STAY_PUT) and not _may_swap_tensors(operation)
    if callee.package in words.PLAIN_PACKAGES or is_torchs_own:
        return
    if callee.is_module or words.is_metadata(callee):
        return
    for value in operation.inputs:
        if value is operation.receiver and operation.name in _HANDS_NOTHING_OVER:
            continue
        if value.sort is Sort.MODULE:
            move_model(state, operation.site, value, Place.UNKNOWN)
        for array in value.members if value.sort is Sort.CONTAINER else ():
            holder = array.place[0] if array.place else 0
            if array.allocation and (array.type == "Parameter" or holder in state.model_places):
                array.allocation.move = Move(operation.site, array.clock, None, Place.UNKNOWN)
