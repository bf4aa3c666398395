"""Which inputs an operation reads, and in what way. Each read goes to the shadow's detector."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..._capture import Cell
from ..._model import vocabulary as words
from ..._model.callee import Callee
from ..._model.layout import Trait
from ..._model.source import Kind, Site
from ..._model.verdicts import SHARING
from ..._trace.allocations import How
from ..._trace.divergences import Use
from ..._trace.events import Operation, Write
from ..._trace.references import Link, Reference
from ..._trace.values import Sort, Value
from ..context import teaching
from ..context.execution import Started
from ..context.state import State
from ..shadow.slots import slot_of
from . import containers
from .indexing import selected

_LEAVE_WEIGHTS_ALONE = (words.LISTINGS | words.SETTINGS | words.KEEPERS | {"zero_grad"}) - {
    "state_dict"
}
MIN_COPIES = 3  # two could be a pair of before and after


def inputs_read(operation: Operation, started: Started | None) -> Sequence[Value]:
    """The inputs whose elements the operation used, and did not merely pass on."""
    inputs = [value for value in operation.inputs if value.sort is Sort.ARRAY or value.members]
    callee, kind, receiver = operation.callee, operation.site.kind, operation.receiver
    if not inputs or kind is Kind.COMPREHENSION or operation.name in words.KEEPING_FUNCTIONS:
        return ()
    if operation.name in ("Is", "IsNot"):
        return ()
    if callee is not None and (callee.observed or words.is_metadata(callee)):
        return ()
    is_a_state = receiver is not None and receiver.sort in (Sort.MODULE, Sort.OPTIMIZER)
    if receiver is not None and receiver.sort < Sort.ARRAY and not is_a_state:
        if callee is None or receiver.length is not None:
            return ()
    passed_on = {c.source.site for c in operation.conversions if c.memory in SHARING}
    if started is not None:
        passed_on.update(pending.write.target.site for pending in started.writes)
    if receiver is not None and is_a_state and operation.name != "forward":
        passed_on.add(receiver.site)
    result = operation.result
    if result is not None and result.sort is Sort.CONTAINER:
        if callee is None or (callee.package in words.PLAIN_PACKAGES and not operation.conversions):
            passed_on.update(value.site for value in inputs if value.sort is Sort.CONTAINER)
    if result is not None and result.sort is Sort.OPTIMIZER:
        return ()
    if started is not None:
        passed_on.update(value.site for value in inputs if _was_written_inside(operation, value))
    return [value for value in inputs if value.site not in passed_on]


def _was_written_inside(call: Operation, value: Value) -> bool:
    """The callee handed it to observed code, as `Function.apply` and decorators do. What that
    code wrote has not come back to the caller yet."""
    logs = (array.allocation.log for array in value.arrays() if array.allocation is not None)
    return any(log and log[-1].clock > call.clock and not log[-1].is_unseen for log in logs)


def check(state: State, operation: Operation, inputs: Sequence[Value]) -> None:
    site, result, index = operation.site, operation.result, operation.index
    given = (*inputs, index) if index is not None and index.members else inputs
    arrays = [array for value in given for array in value.arrays()]
    if not arrays:
        return
    # Against other data, or into more than one number, its values have gone into the program.
    is_used = result is None or not result.is_summary or len({a.allocation for a in arrays}) > 1
    if site.kind is Kind.OPERATOR and result is not None and result.sort is Sort.ARRAY:
        is_used |= arrays[0].is_summary  # it had only one element to begin with
    for array in arrays:
        is_looked_at = not _only_feeds_itself(operation, array)
        teaching.read(array, is_looked_at=is_looked_at, is_used=is_used or index is not None)
    written = [array for array in arrays if array.allocation and array.allocation.log]
    if not written:
        return
    for value in inputs:
        of_repeats(state, site, value)
        _of_one_among_copies(state, site, value)
    asserts = site.is_assertion or operation.name.startswith("assert")
    if operation.name in words.COPIERS and operation.receiver is not None:
        _check_restore(state, site, operation.receiver.arrays(), written)
    elif len(written) > 1:
        _check_pairs(state, site, _outside_models(written, inputs))
    for array in written:
        layout = None
        if array is operation.receiver and index is not None:
            layout = selected(array, index)
        if asserts:
            copied_at = _when_copied(array, arrays)
            state.detector.read(site, array, Use.ASSERTED, layout, copied_at=copied_at)
        else:
            state.detector.read(site, array, Use.PLAIN, layout)
        if array.origin is not None and not _only_feeds_itself(operation, array):
            state.capture.log.note_use(
                array.origin, is_used or layout is not None, state.sampler.clock
            )


def _when_copied(array: Value, operands: list[Value]) -> int:
    """When this and another operand were copied from the same data, or else 0."""
    for other in operands:
        if array.origin is None or other.origin is None or other.allocation is array.allocation:
            continue
        if other.origin.data == array.origin.data and other.allocation and not other.allocation.log:
            return max(other.origin.root.clock, array.origin.root.clock)
    return 0


def _of_one_among_copies(state: State, site: Site, container: Value) -> None:
    """A container holds several copies of some data, and once the changing data itself."""
    if len(container.members) <= MIN_COPIES:
        return
    origins = (member.origin for member in container.members if member.origin is not None)
    # One copy may be reached by several ways, and counts once.
    data_of_copy = {one.root: one.data for one in origins if one.root.link is Link.COPY}
    copies = Counter(data_of_copy.values())
    for member in container.members:
        origin = member.origin
        if (
            origin is not None
            and origin.root.link is not Link.COPY
            and copies[origin.data] >= MIN_COPIES
        ):
            state.detector.read(site, member, Use.AMONG_COPIES)


def _only_feeds_itself(operation: Operation, array: Value) -> bool:
    """As the first `x` in `np.sqrt(x, out=x)`, or the second in `x[x < 0] = 0`."""
    if any(write.target.origin is array.origin for write in operation.writes):
        return True
    store = operation.site.gate.sites[-1]
    target = store.target if store.kind is Kind.STORE_ITEM else None
    return (
        target is not None and target.kind is Kind.NAME and target.variable == array.site.variable
    )


def _outside_models(arrays: list[Value], inputs: Sequence[Value]) -> list[Value]:
    """A call that is handed a model beside its own state need not take them for two things."""
    inside = {id(one) for value in inputs if value.sort is Sort.MODULE for one in value.members}
    return [array for array in arrays if id(array) not in inside]


def _check_pairs(state: State, site: Site, arrays: list[Value]) -> None:
    first: dict[object, Value] = {}
    for array in arrays:
        other = first.setdefault((array.allocation, array.layout and array.layout.region), array)
        is_tied = other.site is array.site and bool(array.allocation and array.allocation.trained)
        is_tied |= ".param_groups[" in array.key + other.key  # an optimizer beside its model
        # Whether two models are one is for the rule on models to say.
        is_tied |= bool(
            array.route
            and other.route
            and array.is_parameter
            and other.is_parameter
            and array.site.kind is other.site.kind is Kind.ATTRIBUTE
        )
        if (other.site is not array.site or other.key != array.key) and not is_tied:
            state.detector.read(site, array, Use.PAIRED, partner=other.origin)
            state.detector.read(site, other, Use.PAIRED, partner=array.origin)


def _check_restore(
    state: State, site: Site, targets: Sequence[Value], sources: Sequence[Value]
) -> None:
    by_region = {(t.allocation, t.layout.region): t for t in targets if t.layout is not None}
    for source in sources:
        target = by_region.get((source.allocation, source.layout.region)) if source.layout else None
        if target is not None and target is not source:
            state.detector.read(site, source, Use.RESTORED, partner=target.origin)


def before_writes(state: State, started: Started) -> None:
    """An update reads its own target, and any write may be given its target as a source."""
    for pending in started.writes:
        write = pending.write
        allocation = write.target.allocation
        if write.how is How.UPDATE and write.name != "shuffle":
            teaching.read(write.target, is_looked_at=False, is_used=False)
        if allocation is None or not allocation.log:
            continue
        for operand in write.operands:
            if "out" in write.site.keywords and operand.sort is not Sort.ARRAY:
                continue  # as in `f(*args, out=out)`, where no name tells the two apart
            for source in operand.arrays():
                if source.allocation is allocation and source.layout is not None:
                    _from_its_own_memory(state, write, source)
        if write.how is How.UPDATE and write.name != "shuffle":
            state.detector.read(write.site, write.target, layout=write.layout)


def _from_its_own_memory(state: State, write: Write, source: Value) -> None:
    assert source.layout is not None
    site, target = write.site, write.target
    if source.layout.region != write.layout.region:
        return
    if write.how is How.STORE:
        state.detector.read(site, source, Use.RESTORED, partner=target.origin)
    else:
        state.detector.read(site, source, Use.PAIRED, partner=target.origin)
        state.detector.read(site, target, Use.PAIRED, write.layout, source.origin)


def of_rollback(state: State, site: Site, value: Value, replaced: Reference | None) -> None:
    """A name is given the bytes that it has already."""
    if replaced is not None and value.origin is not None and value.sort is Sort.ARRAY:
        is_whole = replaced.object_id == value.object_id
        if is_whole or (
            replaced.layout and value.layout and replaced.layout.region == value.layout.region
        ):
            state.detector.read(site, value, Use.RESTORED, partner=replaced)


def of_models_given(state: State, operation: Operation, callee: Callee) -> None:
    """A call uses the weights of a model that it is a method of, or that a library is handed."""
    if operation.name in _LEAVE_WEIGHTS_ALONE or words.is_metadata(callee):
        return
    for model in (value for value in operation.inputs if value.sort is Sort.MODULE):
        if model.origin is not None and (model is operation.receiver or not callee.observed):
            of_model(state, operation.site, model)
            state.capture.note_run(model.origin)


def of_model(state: State, site: Site, model: Value) -> None:
    teaching.read(model, is_looked_at=True, is_used=True)
    slot_of(model.site).weights_met = state.capture.log.weight_writes
    if model.origin is not None and model.origin.block.log:
        state.detector.read(site, state.describer.weights_of(model.site, model.origin))


def of_layer(state: State, layer: Cell) -> None:
    """A model that is called as if it were a method."""
    site, reference = layer.slot.site, layer.reference
    if reference is not None:
        if reference.block.log:
            state.detector.read(site, state.describer.weights_of(site, reference))
        state.capture.note_run(reference)


def of_immutable_items(state: State, site: Site, container: Value) -> None:
    """The capture cannot follow these, so a loop over them counts as a read of each."""
    for member in container.members:
        if member.layout is not None and member.layout.trait is Trait.IMMUTABLE:
            state.detector.read(site, member)


def of_repeats(state: State, site: Site, container: Value) -> None:
    """A container is used that was given the same bytes again and again, with other content."""
    if len(container.members) < 2:
        return
    for array in containers.repeated(container):
        for earlier in containers.superseded_keeps(state, container, array):
            entry = Value(container.site, array.object_id, array.type, Sort.ARRAY)
            entry.layout = array.layout
            entry.allocation = array.allocation
            entry.origin = earlier
            state.detector.read(site, entry, Use.COLLECTED)
