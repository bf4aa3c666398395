"""Where an operation's result came from: its origin, its cuts and its rows in the report."""

from __future__ import annotations

from ..._backends import contents
from ..._model import vocabulary as words
from ..._model.layout import Layout
from ..._model.source import NO_LITERAL, Kind, Role
from ..._model.verdicts import SHARING, Memory
from ..._trace.allocations import How
from ..._trace.events import Conversion, Operation
from ..._trace.references import Copied, Link, Reference
from ..._trace.values import Sort, Value
from ..aliasing import containers, reads
from ..autograd import cuts
from ..context import teaching
from ..context.branches import branch_of
from ..context.execution import Execution
from ..context.state import Fetches, State
from ..context.table import Tally
from ..copies import conversions
from ..devices import transfers

Found = list[tuple[Value, Conversion]]  # each input that was converted, and how


def key_of(index: Value | None, container: Value) -> object:
    """A subscript that is one plain string or integer."""
    key = index.plain if index else None
    if type(key) is tuple and len(key) == 1:
        key = key[0]
    if type(key) is int and key < 0 and container.length and container.type != "dict":
        return key + container.length
    return key if type(key) in (str, int) else None


def explain(state: State, execution: Execution, operation: Operation, obj: object) -> None:
    site, result, receiver = operation.site, operation.result, operation.receiver
    assert result is not None
    callee = operation.callee
    if receiver is not None and _is_lookup(operation, receiver):
        _looked_up(state, operation, receiver, result, obj)
        return
    for write in operation.writes:
        if write.target.object_id == result.object_id and write.how is not How.HIDDEN:
            result.cuts = cuts.carried(operation, result)
            cuts.mark(state, result)
            return
    origin = result.origin
    is_its_own = origin is not None and origin.site is site and origin.link is not Link.RETURN
    traced = (
        origin is not None
        and not is_its_own
        and origin.slot.leaves
        and origin.clock > operation.clock
    )
    if traced and origin is not None:
        result.route = origin.route or ()
    if result.sort is Sort.CONTAINER and (result.temporary or site.kind is Kind.CALL):
        state.describer.open(result, obj)
        if is_its_own and any(value.members for value in operation.inputs):
            containers.note_batch(result)
    elif result.sort in (Sort.MODULE, Sort.OPTIMIZER) and operation.name == "deepcopy":
        state.describer.open(result, obj)
    found: Found = []
    if site.kind is not Kind.OPERATOR and site.kind is not Kind.COMPREHENSION:
        if result.sort >= Sort.CONTAINER or result.sort is Sort.NUMBERS or result.members:
            found = conversions.of(state, execution, operation, obj)
    if found:
        operation.conversions = tuple([conversion for _, conversion in found])
    if origin is not None and is_its_own:
        _annotate(state, operation, origin, found)
    if execution.has_tensors or result.sort is Sort.MODULE:
        transfers.follow(state, execution, operation)
    for value, conversion in () if execution.is_partial else found:
        # What observed code has returned, it has counted where it made the copy.
        copied = 0 if traced else conversions.bytes_copied(operation, conversion, obj)
        _enter(state, execution, operation, value, conversion, copied)
    if traced:
        cuts.after_traced(state, operation)
    elif execution.has_tensors or state.yielded or execution.has_cuts:
        cuts.after(state, execution, operation)
    else:
        result.cuts = ()
    for member in result.members if result.cuts and is_its_own else ():
        if member.origin is not None:
            member.origin.cuts = member.cuts or result.cuts
    if words.is_legacy_constructor(callee) and result.layout is not None:
        operation.sizes_only = _was_given_sizes(operation, result.layout)
        result.numbers = contents.numbers(result.layout)


def _was_given_sizes(constructor: Operation, made: Layout) -> bool:
    """A legacy constructor takes integers or a `torch.Size` as sizes, and any other as data."""
    if len(constructor.arguments) != 1:
        return bool(constructor.arguments)
    (given,) = constructor.arguments
    is_spread = constructor.site.keywords[0] == "*"
    if given.site.kind is Kind.LITERAL and given.site.literal is NO_LITERAL:
        return is_spread or len(made.shape or ()) > 1  # unseen, but flat if it was data
    if is_spread:
        is_flat = given.layout is not None and len(given.layout.shape or ()) == 1
        return is_flat or given.type == "Size"
    return given.type in ("int", "Size")


def _is_lookup(operation: Operation, receiver: Value) -> bool:
    if receiver.length is None and receiver.sort is not Sort.CONTAINER:
        return False
    callee = operation.callee
    return operation.site.kind is Kind.SUBSCRIPT or bool(
        callee and callee.package in words.CONTAINER_HOMES
    )


def _looked_up(
    state: State, operation: Operation, container: Value, result: Value, obj: object
) -> None:
    site = operation.site
    key = key_of(operation.index, container)
    if operation.callee is not None and operation.arguments:
        key = key_of(operation.arguments[0], container)
    takes = site.kind is Kind.SUBSCRIPT or operation.name in words.TAKERS
    is_latest = container.length is not None and key == container.length - 1
    if takes and not is_latest and (result.sort >= Sort.CONTAINER):
        reads.of_repeats(state, site, container)
    if site.kind is Kind.SUBSCRIPT and container.length:
        _note_store(state, container.length)
    if result.type == "tuple" and site.role is Role.ASSIGNED:
        state.describer.open(result, obj)  # a record, which may be unpacked at once
    result.cuts = result.cuts or container.cuts


def _note_store(state: State, parts: int) -> None:
    function = state.fetching_function()
    if function is None:
        return
    fetches = state.fetches.setdefault(function, Fetches(state.sampler.clock, parts))
    fetches.parts = max(fetches.parts, parts)


def _annotate(state: State, operation: Operation, origin: Reference, found: Found) -> None:
    """For the reference that the capture has made for this very result."""
    slot = origin.slot
    slot.example = origin
    origin.callee = operation.callee
    sharing = [conversion for _, conversion in found if conversion.memory in SHARING]
    for source, made, *_ in sharing:
        assert source.layout is not None and made.layout is not None
        if made.origin is not None and made.layout.writable and source.layout.writable is False:
            made.origin.unlocks = True
        if operation.site.kind is Kind.SUBSCRIPT:
            _note_store(state, (source.layout.shape or (0,))[0])
        if origin.link is Link.CALL and _is_rearranged(operation, source, made):
            slot.is_view = True
            teaching.unfork(origin, Link.VIEW)
    if origin.link is Link.NEW and found and all(c.memory is Memory.COPIED for _, c in found):
        _as_copy(operation, origin, *found[0])


def _is_rearranged(operation: Operation, source: Value, made: Value) -> bool:
    """A NumPy function that gives other elements, or in another order, is there to give a view."""
    old, new, callee = source.layout, made.layout, operation.callee
    if old is None or new is None or callee is None or callee.package != "numpy":
        return False
    if old.library != "numpy" or operation.name in words.RESHAPES:
        return False
    is_reordered = bool(old.contiguous) and not new.contiguous
    return is_reordered or (old.address, old.size, old.itemsize) != (
        new.address,
        new.size,
        new.itemsize,
    )


def _as_copy(operation: Operation, origin: Reference, value: Value, conversion: Conversion) -> None:
    source = conversion.source
    assert source.layout is not None
    explicit = conversions.is_explicit_copy(operation)
    ownerless = value.temporary and not value.handles()
    origin.link = Link.COPY
    origin.copied = Copied(value.site, source.layout, conversion.reason, ownerless, explicit)
    if source.origin is not None:
        origin.data = source.origin.data
        origin.slot.copies = value.site.slot if source is value else -1


def _is_listed(operation: Operation, value: Value) -> bool:
    """As by `model.state_dict()`, and not by `dict(a=model)`."""
    return value.sort is Sort.MODULE and value is operation.receiver


def _only_moves(conversion: Conversion) -> bool:
    """It copied only because it crossed from one device to another."""
    old, new = conversion.source.layout, conversion.result.layout
    if old is None or new is None or conversion.memory is not Memory.COPIED:
        return False
    return old.device != new.device and old.dtype == new.dtype and old.address is not None


def _enter(
    state: State,
    execution: Execution,
    operation: Operation,
    value: Value,
    conversion: Conversion,
    copied: int,
) -> None:
    source, made = conversion.source, conversion.result
    repacked = made.key and made.object_id == source.object_id and not _is_listed(operation, value)
    if operation.site.is_generated or (
        repacked and not (operation.callee and operation.callee.observed)
    ):
        return  # the same arrays in another container
    row = state.table.conversion(operation.site, value, conversion, copied)
    if operation.site.source.is_installed:
        row.note_caller(state.users_line(state.frame))
    row.may_lack_some |= bool(execution.gate.tap.skipped and branch_of(operation.site))
    row.depends_on_device |= operation.is_transfer or _only_moves(conversion)
    slot = teaching.listed(operation, value, conversion.memory)
    measured = teaching.measured(operation) if row.varies else None
    state.sampler.count_as(operation.site, Tally(state.table, row, copied, slot, measured))
    if conversion.memory is Memory.SHARED and operation.result is not None:
        state.table.maps.draw(operation.site, source, operation.result)
    if id(row) not in state.outcomes:
        state.outcomes.add(id(row))
        if state.sampler.runs_of(execution.gate) > 1 and state.sampler.schedule.is_afresh:
            state.sampler.restart(execution.gate)
