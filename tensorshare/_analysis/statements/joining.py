"""Begins to inspect an execution in its middle, where the capture has met something new.

The values of the earlier probes are gone by then. Their references are known, and so is the layout
of each array that has been inspected or written before. That is enough to tell how it is read.
"""

from __future__ import annotations

from ..._backends import sketches
from ..._capture import Cell, Run
from ..._capture.annotations import Followed
from ..._model.layout import Layout
from ..._trace.values import Sort, Value
from ..context.execution import Execution
from ..context.state import State
from ..shadow.log import allocation_of
from ..shadow.slots import slot_of
from . import operands

_NOT_INSPECTED = Layout("array", "", requires_grad=None, opaque="it was not inspected")


def cells_before(run: Run, present: Cell) -> list[Cell]:
    found = []
    cell = run.latest
    while cell is not None:
        found += [cell] if cell is not present else []
        cell = cell.earlier
    return found[::-1]


def has_lost_arrays(cells: list[Cell]) -> bool:
    return any(cell.kind in (Followed.FOREIGN, Followed.TENSOR, Followed.NDARRAY) for cell in cells)


def recover(state: State, execution: Execution, present: Value) -> None:
    cells, execution.earlier = execution.earlier, ()
    for cell in cells:
        site, parent = cell.slot.site, cell.slot.site.parent
        reference = state.describer.living.get(cell.object_id) or cell.block.witness
        model = reference() if cell.kind == Followed.MODEL and reference else None
        if model is not None and id(model) == cell.object_id and parent is not None:
            value = execution.values[site] = state.describer.look(model, site, cell)
            operands.as_input(state, execution, parent, value, model)
        else:
            value = execution.values[site] = _recovered(state, cell, present)
            value.callee = slot_of(parent).callee if parent and parent.target is site else None
        if cell.item is not None and cell.slot.item is not None:
            execution.values[cell.item.slot.site] = _recovered(state, cell.item, present)
        state.describer.watch(value)
        execution.live = True


def _recovered(state: State, cell: Cell, present: Value) -> Value:
    reference = cell.reference
    value = Value(cell.slot.site, cell.object_id, "", Sort.OTHER)
    value.origin = reference
    value.clock = state.sampler.clock
    if reference is None or cell.kind < Followed.TENSOR or cell.block.root is None:
        return value
    value.sort = Sort.ARRAY
    known = (*reference.lineage(), cell.block.home or reference)
    layouts = (one.layout for one in known if one.object_id == cell.object_id and one.layout)
    value.layout = next(layouts, _NOT_INSPECTED)
    value.allocation = allocation_of(cell.block)
    if present.layout is not None and value.allocation is present.allocation:
        if cell.object_id == present.object_id:
            value.layout = present.layout
        elif value.layout is _NOT_INSPECTED and reference.sketch is not None:
            value.layout = sketches.as_layout(reference.sketch, present.layout)
    if value.layout is not _NOT_INSPECTED:
        state.describer.writes.catch_up(value.allocation, value.layout)
    return value
