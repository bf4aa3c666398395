"""The end of an assignment to an attribute or item, and of an augmented assignment."""

from __future__ import annotations

from ..._backends import contents
from ..._capture import Cell
from ..._model.source import Kind, Site
from ..._trace.allocations import How, Past
from ..._trace.divergences import Use
from ..._trace.events import Keep, Operation, Rebinding
from ..._trace.values import Sort, Value
from ..aliasing import containers, reads, writes
from ..autograd import cuts
from ..context import teaching
from ..context.execution import Execution
from ..context.state import State
from ..devices import moves
from . import results

MAX_REBOUND, MAX_REBINDINGS = 4096, 8  # tensors, and rebindings of each


def before_rebinding(state: State, operation: Operation) -> None:
    """`tensor.data = ...` swaps the memory under a tensor that autograd may have saved."""
    tensor = operation.receiver
    if tensor is None or tensor.layout is None or not operation.arguments or not state.graphs:
        return
    data = operation.arguments[0]
    if data.sort is not Sort.ARRAY:
        return
    if tensor.allocation is not None and tensor.has_bytes_of(data) and tensor.origin is not None:
        _note_restore(state, operation.site, tensor)
    state.tell("rebinding", Rebinding(operation.site, tensor, data))
    moves.rebound(state, operation.site, tensor, data)
    edge = tensor.layout.edge
    if edge is None or edge.kind != "leaf" or tensor.origin is None:
        return
    past = Past(
        operation.site,
        tensor.origin,
        tensor.layout,
        state.sampler.clock,
        How.STORE,
        name="data",
        stack=state.stack(),
        digest=contents.fingerprint(tensor.layout),
        sequence=state.graphs.now(),
    )
    if len(state.rebound) > MAX_REBOUND:
        state.rebound.clear()
    state.rebound[edge.number] = [*state.rebound.get(edge.number, ())[-MAX_REBINDINGS:], past]
    state.sequence_written = state.graphs.now()[1]
    state.graph_seen = True


def _note_restore(state: State, site: Site, tensor: Value) -> None:
    """It changes no byte, and shows that the writes before it were meant for this tensor."""
    assert tensor.allocation and tensor.origin and tensor.layout
    if tensor.allocation.log:
        stack, calls = state.callers()
        past = Past(
            site, tensor.origin, tensor.layout, state.sampler.clock, How.STORE, False, False
        )
        past = past._replace(stack=stack, restores=True)
        state.describer.writes.append(tensor.allocation, past, next(iter(calls), None))


def finish_store(state: State, execution: Execution, site: Site, cell: Cell | None) -> None:
    started = execution.started.pop(site, None)
    if started is None or started.operation.receiver is None:
        return
    operation, owner = started.operation, started.operation.receiver
    stored = operation.arguments[0] if operation.arguments else None
    if owner.sort is Sort.MODULE and stored is not None and state.graphs is not None:
        state.modules.after_store(state, site, owner, stored)
    if site.kind is Kind.STORE_ATTRIBUTE:
        if state.keeper is not None:
            state.keeper.after_operation(operation)
        if "grad" in site.name.lower() and stored is not None and stored.type == "bool":
            state.tell_operation(operation, execution.has_tensors)
        if stored is not None and site.name == "data" and owner.has_bytes_of(stored):
            state.detector.read(site, stored, Use.RESTORED, partner=owner.origin)
        elif stored is not None and stored.arrays() and cell is not None:
            state.describer.watch(stored)
            if cell.replaced is not None and cell.replaced.site.kind is site.kind:
                reads.of_rollback(state, site, stored, cell.replaced)
            state.tell("keep", Keep(site, stored, owner, cell.made), execution.has_tensors)
        return
    if owner.sort is Sort.ARRAY:
        writes.measure(state, started)
        reads.before_writes(state, started)
        operation.reads = [value for value in operation.arguments if value.arrays()]
        reads.check(state, operation, operation.reads)
        writes.record(state, execution, started)
        if state.gpu is not None:
            state.gpu.operation(operation, started.time)
        if stored is not None and stored.cuts and owner.origin is not None:
            owner.origin.cuts = cuts.merged([stored.cuts, owner.cuts])
        if stored is not None and stored.sort is Sort.ARRAY and stored.site.kind is Kind.OPERATOR:
            teaching.mute(stored.site, len(site.gate.sites) == site.slot + 1)
    elif stored is not None and owner.length is not None:
        key = results.key_of(operation.index, owner)
        containers.kept(state, execution, site, owner, "?" if key is None else key, stored)
    if owner.arrays() and not execution.is_partial:
        state.tell_operation(operation, execution.has_tensors)


def finish_update(state: State, execution: Execution, cell: Cell, obj: object) -> None:
    """`obj` is the new value, if the target is a plain name."""
    site = cell.slot.site
    started = execution.started.pop(site, None)
    if started is None or site.target is None:
        return
    operation, place = started.operation, site.target
    target = operation.receiver
    if not any(value.arrays() or value.cuts for value in operation.inputs):
        return
    execution.look_at_lenders()
    if place.kind is Kind.NAME and (target is None or id(obj) != target.object_id):
        started.writes.clear()  # the operator made a new object
    writes.measure(state, started)
    if target is not None and target.length is not None and operation.name == "Add":
        containers.kept(state, execution, site, target, None, operation.arguments[0])
    reads.before_writes(state, started)
    operation.reads = reads.inputs_read(operation, started)
    reads.check(state, operation, operation.reads)
    writes.record(state, execution, started)
    if state.gpu is not None:
        state.gpu.operation(operation, started.time)
    holder = cell.made or (target.origin if target else None)
    if place.kind is Kind.NAME and (execution.has_tensors or not started.writes):
        result = operation.result = state.describer.look(obj, place, cell if cell.made else None)
        result.origin = holder
        result.cuts = cuts.carried(operation, result)
        cuts.mark(state, result)
        if cell.made is not None and execution.has_tensors and result.arrays():
            state.tell("keep", Keep(place, result, None, cell.made))
    updated = operation.result or target
    if holder is not None and updated is not None:
        holder.cuts = cuts.carried(operation, updated)
    if not execution.is_partial:
        state.tell_operation(operation, execution.has_tensors)
