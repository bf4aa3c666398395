"""An operation from just before it runs to just after: its writes, reads and conversions."""

from __future__ import annotations

from ..._capture import Cell
from ..._model import vocabulary as words
from ..._model.source import Kind, Role, Site
from ..._trace.events import Operation
from ..._trace.values import Sort, Value
from ..aliasing import containers, reads, writes
from ..autograd import cuts
from ..context import teaching
from ..context.execution import Execution, Started
from ..context.state import State
from ..copies import mapped
from ..devices import moves, transfers
from ..libraries import calls, uses
from . import operands, results, stores


def assemble(state: State, execution: Execution, site: Site) -> Operation:
    """The operation with the inputs that have been seen."""
    operation = Operation(site, execution.clock)
    if site.kind is Kind.CALL:
        callee = operation.callee = operands.callee_of(state, execution, site)
        operation.name = callee.name if callee and callee.name else site.name
    target = execution.values.get(site.target)
    if target is not None:
        if (
            target.sort is Sort.OTHER
            and target.site.name in words.INDEXERS
            and not operation.callee
        ):
            table = execution.values.get(target.site.target)
            target = table if table is not None and table.sort is Sort.ARRAY else target
        if target.sort is not Sort.CODE:
            operation.receiver = target
            operation.inputs.append(target)
    keywords = site.keywords
    for number, argument in enumerate(site.arguments):
        value = execution.value(argument) or Value(argument, 0, "", Sort.OTHER)
        operation.inputs.append(value)
        keyword = keywords[number] if keywords else None
        if keyword is None or keyword == "*":
            operation.arguments.append(value)
        else:
            operation.keywords[keyword] = value
    if site.index is not None:
        operation.index = execution.value(site.index)
    return operation


def start(state: State, execution: Execution, site: Site) -> None:
    operation = assemble(state, execution, site)
    operation.clock = state.sampler.clock
    started = execution.started[site] = Started(operation, state.gpu.now() if state.gpu else 0)
    if state.keeper is not None:
        state.keeper.before_operation(operation)
    if state.files.mapped:
        mapped.before_operation(state, operation)
    if site.kind is Kind.CALL:
        callee = operation.callee
        if callee is not None and state.describer.living:
            reads.of_models_given(state, operation, callee)
        if callee is not None and not callee.observed:
            may_raise = operation.name.startswith("assert") and not words.is_metadata(callee)
            if callee.is_module or may_raise:
                reads.check(state, operation, [v for v in operation.inputs if v.arrays()])
            writes.before_call(state, started, callee)
            if state.describer.living:
                moves.before_call(state, operation, callee)
    elif site.kind is Kind.STORE_ITEM:
        for earlier in [other for other in execution.started if other.kind is Kind.STORE_ITEM][:-1]:
            stores.finish_store(state, execution, earlier, None)  # as in `a[i], a[j] = a[j], a[i]`
        writes.before_store(state, execution, started)
    elif site.kind is Kind.STORE_ATTRIBUTE and site.name == "data":
        stores.before_rebinding(state, operation)
    elif site.kind is Kind.UPDATE:
        writes.before_update(state, execution, started)
    if started.writes or started.suspected:
        writes.about_to_run(state, execution, started)


def finish(state: State, execution: Execution, cell: Cell, obj: object) -> Value:
    """After a call, subscript, attribute read, operator or comprehension."""
    site = cell.slot.site
    started = execution.started.pop(site, None)
    if started is not None:
        execution.look_at_lenders()
        writes.measure(state, started)
    if site.kind is Kind.CALL:
        state.describer.fence = state.sampler.clock - 1
    result = state.describer.look(obj, site, cell)
    if result.sort is Sort.DEVICE and site.kind is Kind.CALL:
        transfers.note_device(state, site, obj)
    handover = calls.take(state, site) if state.handovers.under_way else None
    is_idle = not execution.live and result.sort < Sort.GRAD_MODE and not result.length
    if is_idle and handover is None:
        if state.files.mapped and site.kind is Kind.CALL:
            mapped.after_call(state, Operation(site, execution.clock))
        if state.yielded and not result.cuts and result.sort in (Sort.NUMBERS, Sort.OTHER):
            result.cuts = cuts.from_generator(state, execution, site)
        return result
    operation = started.operation if started else assemble(state, execution, site)
    operation.result = result
    results.explain(state, execution, operation, obj)
    if state.meter is not None:
        state.meter.note_operation(operation)
    if started is not None:
        writes.note_version(started, result)
        reads.before_writes(state, started)
    operation.reads = reads.inputs_read(operation, started)
    reads.check(state, operation, operation.reads)
    if started is not None and (started.writes or started.suspected):
        writes.record(state, execution, started)
    if site.kind is Kind.CALL and not (operation.callee and operation.callee.observed):
        if state.files.mapped:
            mapped.after_call(state, operation)
        mapped.note_result(state, operation, result)
    if state.handovers.changed:
        uses.note_reads(state, operation)
    if handover is not None:
        calls.finish(state, handover, operation, obj)
    if state.gpu is not None:
        state.gpu.operation(operation, started.time if started else execution.time)
    if execution.is_partial:
        return result
    if state.keeper is not None:
        state.keeper.after_operation(operation)
        if result.sort is Sort.OPTIMIZER and operation.callee and operation.callee.is_class:
            state.keeper.made(obj, site)
    teaching.computed_with(operation)
    state.tell_operation(operation, execution.has_tensors)
    if state.graphs is not None:
        _follow_modules(state, operation, result, obj)
    if operation.name in words.KEEPERS:
        _kept_by_call(state, execution, operation)
    return result


def _follow_modules(state: State, operation: Operation, result: Value, obj: object) -> None:
    if result.sort is Sort.GRAD_MODE:
        state.switches[id(state.frame)] = operation.site, id(state.frame.f_code)
        if operation.name == "set_grad_enabled" and operation.site.role is Role.DISCARDED:
            state.grad_mode_set_at = operation.site
    elif result.sort is Sort.CONTAINER and result.temporary:
        state.modules.find_repeats(state, operation.site, obj)
    if result.sort is Sort.MODULE or any(value.sort is Sort.MODULE for value in operation.inputs):
        state.modules.after_call(state, operation)


def _kept_by_call(state: State, execution: Execution, operation: Operation) -> None:
    container = operation.receiver
    if operation.name in words.KEEPING_FUNCTIONS and operation.arguments:
        container = operation.arguments[0]
    if container is None or container.length is None or not operation.arguments:
        return
    key = operation.arguments[0].plain if operation.name == "setdefault" else None
    containers.kept(state, execution, operation.site, container, key, operation.arguments[-1])
