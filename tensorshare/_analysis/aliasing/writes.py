"""Writes: those that an operation announces by its form, and those that show only afterwards."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ..._backends import contents
from ..._model import vocabulary as words
from ..._model.callee import Callee
from ..._model.layout import Layout, Trait
from ..._model.overlap import overlaps
from ..._model.source import Kind, Role, Site
from ..._trace.allocations import How, Past
from ..._trace.events import Operation, Write
from ..._trace.references import Link, Reference
from ..._trace.values import Sort, Value
from ..context import teaching
from ..context.execution import Execution, Pending, Started
from ..context.state import State
from ..shadow.slots import slot_of
from .indexing import selected

_PLAIN_ARITHMETIC = ("ndarray", "Tensor", "Parameter")  # a subclass may compute otherwise
_HARMLESS_PACKAGES = ("builtins", "copy", "math", "collections", "itertools", "tensorshare")


def _is_writable(value: Value | None) -> bool:
    layout = value.layout if value and value.sort is Sort.ARRAY else None
    return layout is not None and layout.trait is not Trait.IMMUTABLE


def _announce(
    started: Started, target: Value, index: Value | None, how: How, operands: list[Value]
) -> None:
    layout = target.layout
    if layout is None or not _is_writable(target):
        return
    if index is not None and index.masks:
        how = How.MASKED
    part = None if index is None or index.masks else selected(target, index)
    layout = part or layout
    operation = started.operation
    write = Write(operation.site, target, layout, how, operation.name, operands)
    write.index = index
    is_a_kernel = operation.callee is not None and operation.callee.effects.is_kernel
    write.is_located = (index is None or part is not None) and not is_a_kernel
    started.writes.append(Pending(write))


def before_store(state: State, execution: Execution, started: Started) -> None:
    operation = started.operation
    target, given = operation.receiver, operation.arguments
    if target is not None and target.sort is Sort.ARRAY:
        how = How.UPDATE if given and _stems_from(execution, given[0], target) else How.STORE
        _announce(started, target, operation.index, how, given)


def _stems_from(execution: Execution, stored: Value, target: Value) -> bool:
    """Whether the right side of a store was computed from the target's own memory."""
    if stored.allocation is target.allocation:
        return False
    start, end = stored.site.span[:2], stored.site.span[2:]
    return any(
        value.allocation is target.allocation
        and start <= value.site.span[:2]
        and value.site.span[2:] <= end
        for value in execution.values.values()
    )


def before_update(state: State, execution: Execution, started: Started) -> None:
    operation, place = started.operation, started.operation.site.target
    assert place is not None
    target = execution.values.get(place)
    if target is None and place.kind is not Kind.NAME:
        target = _updated_part(execution, operation, place)
    operation.receiver = target
    if target is not None:
        _note_mover(operation, target)
    operation.inputs = [target, *operation.arguments] if target else operation.arguments
    if target is not None:
        _announce(started, target, operation.index, How.UPDATE, operation.arguments)


def _updated_part(execution: Execution, operation: Operation, place: Site) -> Value | None:
    owner = execution.values.get(place.target)
    if owner is not None and owner.sort is Sort.OTHER and place.target is not None:
        owner = execution.values.get(place.target.target)  # as in `table.loc[...] += 1`
        owner = owner if owner is not None and owner.sort is Sort.ARRAY else None
    if owner is None:
        return None
    index = execution.value(place.index)
    if owner.sort is Sort.ARRAY:
        operation.index = index
        return owner if place.kind is Kind.STORE_ITEM or place.name in words.SAME_ELEMENTS else None
    wanted = owner.object_id, index.plain if index else None
    return next((member for member in owner.members if member.place == wanted), None)


def _note_mover(operation: Operation, owner: Value) -> None:
    """Almost any method of a buffer may move its data, as `append` and `close` do."""
    is_a_buffer = owner.layout is not None and owner.layout.library == "buffer"
    if owner.allocation is not None and (is_a_buffer or operation.name in words.MOVERS):
        owner.allocation.mover = operation.site


def before_call(state: State, started: Started, callee: Callee) -> None:
    operation = started.operation
    if operation.receiver is not None:
        _note_mover(operation, operation.receiver)
    if operation.name in words.MOVERS:
        return
    _announced_by_call(started, callee)
    is_permitted = _is_permitted(operation)
    if started.writes and operation.name not in words.NORMALISERS:
        return
    if not is_permitted and not _may_write(operation, callee):
        return
    known = [pending.write.target for pending in started.writes]
    for value in operation.inputs:
        if value.sort is not Sort.MODULE or not callee.is_module:
            started.suspected += [a for a in value.arrays() if _is_writable(a) and a not in known]
    for array in started.suspected if is_permitted else ():
        if array.layout is not None and not array.key:
            teaching.written(array, is_certain=False)
            if not _has_changed_before(state, array):
                started.checksums[array] = contents.checksum(array.layout)


def _is_permitted(operation: Operation) -> bool:
    """For a conversion, `copy=False` only asks it to share."""
    options = operation.keywords.items()
    permits = any(words.permits_writing(name, value.plain) for name, value in options)
    return operation.name not in words.CONVERSIONS and (permits or "max_norm" in operation.keywords)


def _may_write(operation: Operation, callee: Callee) -> bool:
    """The array libraries say when they write, unless a flag or spread arguments hide it."""
    if callee.package in _HARMLESS_PACKAGES or callee.package == "_heapq":
        return False
    if callee.package not in words.ARRAY_PACKAGES or callee.is_module:
        return not operation.name.startswith("assert")
    if operation.receiver is not None and operation.receiver.sort is Sort.MODULE:
        return operation.name not in words.LISTINGS
    if operation.site.role is Role.DISCARDED:
        return not operation.name.startswith("assert") and not words.is_metadata(callee)
    has_flag = any(value.type == "bool" for value in operation.inputs)
    is_spread = "*" in operation.site.keywords or "**" in operation.keywords
    may_hide = has_flag or is_spread or operation.name in words.NORMALISERS
    return may_hide and operation.name not in words.CONVERSIONS


def _given_as(
    operation: Operation, callee: Callee, parameters: Collection[int | str]
) -> list[Value]:
    """The inputs for these positions and names. No position is known after a `*`."""
    keywords = operation.site.keywords
    known = keywords.index("*") if "*" in keywords else len(operation.arguments)
    positional: list[Value | None] = [*operation.arguments[:known]]
    if callee.is_bound:
        positional.insert(0, operation.receiver if operation.site.name else None)
    given = dict(enumerate(positional)) | operation.keywords
    if callee.effects.packed_at is not None:
        packed = given.get(callee.effects.packed_at) or given.get("args")
        items = packed.members if packed else ()
        return [item for item in items if item.place and item.place[1] in parameters]
    return [value for value in map(given.get, parameters) if value is not None]


def _announced_by_call(started: Started, callee: Callee) -> None:
    operation, effects = started.operation, callee.effects
    outputs = _given_as(operation, callee, effects.outputs or ("out",))
    updated = _given_as(operation, callee, effects.written) if effects.written else []
    if not outputs and not updated:
        return
    others = (value for value in operation.inputs if value not in outputs and value not in updated)
    operands = [value for value in others if value is not operation.receiver or value.arrays()]
    for target in (*outputs, *updated):
        if target.arrays() and not target.key:
            teaching.written(target, is_certain=True)
        for array in target.arrays():
            _announce(
                started, array, None, _how(operation, array, target in outputs, operands), operands
            )


def _how(operation: Operation, target: Value, is_output: bool, operands: list[Value]) -> How:
    if operation.name in words.MASKED_WRITERS or "where" in operation.keywords:
        return How.MASKED
    if not is_output:
        return How.STORE if operation.name in words.FILLERS else How.UPDATE
    sources = (array.allocation for value in operands for array in value.arrays())
    return How.UPDATE if target.allocation in sources else How.STORE


def _has_changed_before(state: State, target: Value) -> bool:
    """By this way. From then on a write counts without a look at every byte."""
    if target.origin is None or target.allocation is None:
        return True
    block = target.allocation.block
    slot = slot_of(target.site)
    is_private = block.holders <= 1 and not block.is_foreign and not slot.may_be_spared
    return is_private or state.capture.log.has_changed_bytes(target.origin, slot)


def about_to_run(state: State, execution: Execution, started: Started) -> None:
    describer = state.describer
    operation = started.operation
    operation.writes = tuple([pending.write for pending in started.writes])
    if state.graphs is not None:
        operation.sequence = state.graphs.now()
    for array in (*(write.target for write in operation.writes), *started.suspected):
        allocation = array.allocation
        if allocation is not None and allocation.digested_at <= describer.fence:
            if not allocation.watched:
                allocation.digest = None  # it was not kept current
            describer.sync(array)
    for pending in started.writes:
        write = pending.write
        allocation = write.target.allocation
        if allocation is not None and allocation.on_host:
            is_large = allocation.size > contents.WHOLE_BYTES
            pending.before = contents.fingerprint(write.layout) if is_large else allocation.digest
            if is_large and not _has_changed_before(state, write.target):
                pending.checksum = contents.checksum(write.layout)
        if allocation is not None:
            _predict(pending)
            if not write.is_exact and _may_be_drawn(state, write.target):
                pending.content = contents.extent_as_a_number(write.layout)
        if write.layout.writable is False or write.target.read_only is not None:
            state.tell("before_write", write)


def _may_be_drawn(state: State, target: Value) -> bool:
    """Its memory is shared, or is a copy in which a write could be lost."""
    is_a_copy = target.origin is not None and target.origin.root.copied is not None
    return is_a_copy or bool(target.allocation and state.table.maps.has_map_of(target.allocation))


def _predict(pending: Pending) -> None:
    """Where a source lies in the target's allocation, work out now what should arrive."""
    write = pending.write
    allocation = write.target.allocation
    gathers = write.index.members if write.index is not None else ()
    if gathers and write.how is How.UPDATE:
        layouts = [m.layout for m in gathers if m.layout and m.sort is Sort.ARRAY]
        write.repeats = len(layouts) == len(gathers) and contents.has_repeats(layouts)
    if write.name == "shuffle":
        pending.expected = contents.distinct_rows(write.layout)
        # A GPU's rows cannot be counted. A tensor's are views, so each swap loses one.
        is_a_tensor = write.layout.library == "torch" and (write.layout.shape or (0,))[0] > 2
        write.rows_lost = is_a_tensor and write.layout.device != "cpu"
    elif len(write.operands) == 1 and not gathers and write.target.type in _PLAIN_ARITHMETIC:
        (source,) = write.operands
        if allocation is None or source.allocation is not allocation or source.layout is None:
            return
        since = (past for past in allocation.log if past.clock > source.clock)
        since = (past for past in since if past.changed is not False)
        if any(past.exact and overlaps(past.layout, source.layout) for past in since):
            write.arrived = False  # an earlier store of this statement has overwritten it
        elif source.layout.region != write.layout.region and overlaps(source.layout, write.layout):
            pending.expected = contents.predicted(write.name, write.layout, source.layout)
            if not allocation.on_host and write.name in contents.ARITHMETIC:
                write.arrived = False  # a GPU's threads read and write in no set order


def _has_changed(state: State, array: Value) -> bool | None:
    allocation = array.allocation
    if allocation is None:
        return None
    before = allocation.digest
    allocation.digest = state.describer.digest(allocation)
    allocation.digested_at = state.sampler.clock
    allocation.is_explained = False
    return None if before is None or allocation.digest is None else before != allocation.digest


def _ends_later(operation: Operation) -> bool:
    """A collective may only have begun when its call returns."""
    return operation.callee is not None and operation.callee.module.startswith("torch.distributed")


def measure(state: State, started: Started) -> None:
    """Straight after the operation, before anything else looks at its memory."""
    for pending in started.writes:
        write = pending.write
        write.changed = _has_changed(state, write.target)
        allocation = write.target.allocation
        if write.changed is False and allocation and allocation.size > contents.WHOLE_BYTES:
            sampled = not contents.is_read_whole(write.layout)
            differs = contents.fingerprint(write.layout) != pending.before
            # An explicit write is a write, unless every byte is known to be as it was.
            write.changed = differs or (None if sampled else False)
            if write.changed is None and pending.checksum is not None:
                write.changed = contents.checksum(write.layout) != pending.checksum
        elif write.changed is False and allocation and pending.before is not None:
            write.changed = allocation.digest != pending.before  # a setter has seen the new bytes
        if allocation and write.changed is False and _ends_later(started.operation):
            write.changed = allocation.digest = None
        if pending.content is not None:
            content = contents.extent_as_a_number(write.layout)
            write.difference = None if content is None else content ^ pending.content
        if pending.expected is not None:
            _compare_with_prediction(write, pending.expected)
    operation = started.operation
    for array in started.suspected:
        allocation = array.allocation
        if allocation is None or array.layout is None:
            continue
        state.describer.writes.catch_up(allocation, array.layout)
        during = [past for past in allocation.log if past.clock > operation.clock]
        if not allocation.is_alive or not all(past.is_unseen for past in during):
            continue  # the call has freed it, or observed code inside the call wrote it
        is_changed = _has_changed(state, array) or bool(during)
        before = started.checksums.get(array)
        if not is_changed and (before is None or before == contents.checksum(array.layout)):
            continue
        write = Write(operation.site, array, array.layout, How.HIDDEN, operation.name, [])
        write.changed = True
        operation.writes += (write,)


def note_version(started: Started, result: Value) -> None:
    """A layer that gives its input back may write and change nothing. Autograd counts that."""
    operation = started.operation
    for array in () if operation.writes else started.suspected:
        if array.object_id == result.object_id and array.version != result.version and array.layout:
            write = Write(operation.site, array, array.layout, How.HIDDEN, operation.name, [])
            write.changed = False if array.layout.device == "cpu" else None
            operation.writes += (write,)


def _compare_with_prediction(write: Write, expected: Any) -> None:
    if write.name == "shuffle":
        whole = (write.layout.shape or (0,))[0] <= contents.MAX_ROWS
        rows = contents.distinct_rows(write.layout) or 0
        write.rows_lost = rows < (expected if whole else 0.9 * expected)
    else:
        write.arrived = contents.holds(write.layout, expected)


def record(state: State, execution: Execution, started: Started) -> None:
    """Put each write in its allocation's log, and tell the rules."""
    operation = started.operation
    if not started.writes and not any(write.how is How.HIDDEN for write in operation.writes):
        operation.writes = ()
        return
    state.sampler.saw_write(execution.gate)
    stack = state.stack()
    digests = {pending.write: pending.before for pending in started.writes}
    if operation.sequence is not None:
        state.sequence_written = operation.sequence[1]
        state.graph_seen |= execution.has_tensors
    options = operation.keywords.items()
    permitted = any(words.permits_writing(k, v.plain) and "copy" not in k for k, v in options)
    for write in operation.writes:
        write.stack = stack
        target, allocation = write.target, write.target.allocation
        origin = _written_through(operation, write)
        if any(_could_promote(operand, write.layout) for operand in write.operands):
            write.site.seen.mixes_dtypes = True
        if allocation is not None and origin is not None:
            is_shuffle = write.name == "shuffle"  # whatever the order was, it is now a random one
            given = [operand for operand in write.operands if operand.arrays()]
            past = Past(
                site=write.site,
                origin=origin,
                layout=write.layout,
                clock=state.sampler.clock,
                how=How.STORE if is_shuffle else write.how,
                changed=write.changed,
                exact=write.is_exact,
                name=write.name,
                package=operation.callee.package if operation.callee else "",
                stack=stack,
                permitted=permitted,
                accumulates=write.name in words.ACCUMULATORS and bool(given),
                digest=digests.get(write),
                version=target.version,
                sequence=operation.sequence,
                target=None if target.key else target.site,
                in_function=state.graphs is not None and state.graphs.inside_function(),
                restores=write.how is How.STORE and any(map(target.has_bytes_of, write.operands)),
                takes_data=any(not operand.is_summary for operand in given),
                began=operation.clock + 1 if write.site.kind is Kind.UPDATE else 0,
            )
            past = state.describer.writes.append(allocation, past, execution.call)
            for step in origin.lineage() if past.takes_data else ():
                if step.link is Link.PARAMETER and step.call in past.calls:
                    step.call.routine.gathers |= not step.site.is_receiver
            if write.how is How.HIDDEN and operation.callee and operation.callee.is_module:
                teaching.written(target, is_certain=False)  # as by `ReLU(inplace=True)`
            if target.origin is not None:
                has_changed = write.changed is not False
                state.capture.log.note_way(
                    target.origin, slot_of(target.site), has_changed, past.clock
                )
            if origin is not allocation.home:
                _look_for_repeats(state, write, past)
            state.table.maps.write(allocation, past, write.difference)
        if execution.is_partial:
            continue
        if write.how is How.HIDDEN and write.changed and target.site is not operation.site.target:
            state.sampler.count_as(operation.site, state.table.mutation(operation.site, target))
        state.tell("write", write, execution.has_tensors)


def _could_promote(operand: Value, target: Layout) -> bool:
    """Python's own numbers take the array's dtype. A NumPy scalar's type is named for its dtype."""
    if operand.type in ("list", "tuple"):
        return True
    if operand.layout is not None and operand.sort is Sort.ARRAY:
        return operand.layout.dtype not in (target.dtype, "bool")
    is_a_scalar = operand.sort is Sort.NUMBERS and operand.plain is None
    return is_a_scalar and operand.type not in (target.dtype, "int")


def _written_through(operation: Operation, write: Write) -> Reference | None:
    """`y = layer(x)` reads as if it left `x` alone, so such a write belongs to `y`."""
    result = operation.result
    if write.how is How.HIDDEN and result is not None and result.origin is not None:
        if result.allocation is write.target.allocation and result.origin.site is write.site:
            if result.origin.link is Link.CALL and write.site.role is not Role.DISCARDED:
                result.origin.source = slot_of(write.target.site)
                result.origin.is_given_whole = not write.target.key
                return result.origin
    return write.target.origin


def _look_for_repeats(state: State, write: Write, past: Past) -> None:
    """A write into what `__getitem__` fetched may meet itself only an epoch later."""
    allocation = write.target.allocation
    if past.changed is False or allocation is None or write.layout.size <= 1:
        return
    functions = (write.site.function, *(function for _, _, function in past.stack))
    fetch = next((function for function in functions if function.endswith("__getitem__")), "")
    fetches = state.fetches.get(fetch)
    if fetches is None or not fetches.parts:
        return
    # A record inside a list is stored too. Its age tells it from one that this fetch has made.
    is_old = allocation.clock < fetches.since
    stores = (s for s in past.origin.lineage() if s.is_stored or (is_old and s.link is Link.KEEP))
    store = next(stores, None)
    if store is None:
        return
    is_refilled = any(old.how is How.STORE and old.exact for old in allocation.log)
    if not is_refilled:
        state.detector.refetched(allocation, past, store, fetches.parts)
