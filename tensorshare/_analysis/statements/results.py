"""Where an operation's result came from: its origin, its cuts and its rows in the report."""

from __future__ import annotations

from ..._backends import contents
from ..._model import vocabulary as words
from ..._model.layout import Layout
from ..._model.source import NO_LITERAL, Kind, Role
from ..._model.verdicts import SHARING, Memory
from ..._trace.allocations import How
from ..._trace.events import Conversion, Operation
from ..._trace.origins import Copied, Link, Origin
from ..._trace.values import Sort, Value
from ..aliasing import containers, reads
from ..autograd import cuts
from ..context import teaching
from ..context.branches import branch_of
from ..context.execution import Execution
from ..context.ledger import Tally
from ..context.replaying import cache_of
from ..context.state import Fetches, State
from ..copies import conversions
from ..devices import transfers

_CONTAINER_HOMES = ("builtins", "collections", "queue")
Found = list[tuple[Value, Conversion]]  # each input that was converted, and how


def key_of(index: Value | None, container: Value) -> object:
    """A subscript that is one plain string or integer."""
    key = index.plain if index else None
    if type(key) is tuple and len(key) == 1:
        key = key[0]
    if type(key) is int and key < 0 and container.length and container.type != "dict":
        return key + container.length
    return key if type(key) in (str, int) else None


def from_observed_code(state: State, execution: Execution, result: Value) -> None:
    """For a result that is no array: it may yet stem from a tensor, or hold an argument's."""
    if result.sort is Sort.NUMBERS or result.sort is Sort.OTHER:
        if not state.tags.take(result, execution.clock) and state.yielded:
            result.cuts = cuts.from_generator(state, execution, result.site)


def explain(state: State, execution: Execution, operation: Operation, obj: object) -> None:
    site, result, receiver = operation.site, operation.result, operation.receiver
    assert result is not None
    callee = operation.callee
    if receiver is not None and _is_lookup(operation, receiver):
        _looked_up(state, operation, receiver, result, obj)
        return
    for write in operation.writes:
        if write.target.object_id == result.object_id and write.how is not How.HIDDEN:
            result.origin = write.target.origin
            result.cuts = cuts.carried(operation, result)
            cuts.mark(state, result)
            return
    traced = state.tags.take(result, operation.clock if operation.callee else execution.clock)
    if result.sort is Sort.CONTAINER:
        if not traced and result.temporary and not (callee and callee.observed):
            containers.fill(state, result, obj, operation.inputs, execution.clock)
        elif site.kind is Kind.CALL:
            is_new = not traced and result.temporary and result.type == "tuple"
            containers.open_up(state, result, obj, made_since=operation.clock if is_new else 0)
    elif result.sort in (Sort.MODULE, Sort.OPTIMIZER) and operation.name == "deepcopy":
        containers.open_up(state, result, obj)
    found: Found = []
    if site.kind is not Kind.OPERATOR and site.kind is not Kind.COMPREHENSION:
        if result.sort >= Sort.CONTAINER or result.sort is Sort.NUMBERS or result.members:
            found = conversions.of(state, execution, operation, obj)
    if found:
        operation.conversions = tuple([conversion for _, conversion in found])
    for _, conversion in found:
        if conversion.memory in SHARING:
            made = conversion.result
            state.describer.lend(conversion.source, made, obj if made is result else None)
    if result.sort is Sort.ARRAY and callee is not None and callee.memoised:
        _from_cache(state, operation, result)
    elif result.sort is Sort.ARRAY and not traced:
        _give_origin(state, operation, result, found)
    if execution.has_tensors or result.sort is Sort.MODULE:
        transfers.follow(state, execution, operation)
    for value, conversion in found:
        # What observed code has returned, it has counted where it made the copy.
        copied = 0 if traced else conversions.bytes_copied(operation, conversion, obj)
        _enter(state, execution, operation, value, conversion, copied)
    if traced:
        cuts.after_traced(state, operation)
    elif execution.has_tensors or state.yielded or execution.has_cuts:
        cuts.after(state, execution, operation)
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
        callee and callee.package in _CONTAINER_HOMES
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
    if result.sort is Sort.ARRAY:
        if not state.tags.take(result, operation.clock + 1) or not result.temporary:
            state.tags.fetch((container.object_id, key), result, container.entry)
    elif result.sort is Sort.CONTAINER and result.temporary and (not takes or key is None):
        if not container.members or operation.name != "copy":
            result.entry = container.entry
        else:
            containers.fill(state, result, obj, [container])
    elif result.sort >= Sort.OTHER:
        result.entry = container.entry
        result.origin = Origin(Link.ITEM, site, result.clock, None, container.origin)
        is_stored = any(step.is_attribute for step in container.lineage())
        if is_stored and result.type == "tuple" and site.role is Role.ASSIGNED:
            containers.open_up(state, result, obj)  # a record, which may be unpacked at once
    result.cuts = result.cuts or container.cuts


def _note_store(state: State, parts: int) -> None:
    function = state.fetching_function()
    if function is None:
        return
    fetches = state.fetches.setdefault(function, Fetches(state.sampler.clock, parts))
    fetches.parts = max(fetches.parts, parts)


def _from_cache(state: State, operation: Operation, result: Value) -> None:
    """A memoised function is a container that holds its results."""
    assert operation.callee is not None
    place = cache_of(operation.callee)
    slot = state.tags.slot(place, result)
    if slot is None:
        if result.origin is None:
            state.tags.guess(result)
        slot = state.tags.store(place, operation.site, result, Link.KEEP)
    result.origin = Origin(Link.RETURN, operation.site, result.clock, result.layout, slot)
    result.origin.callee = operation.callee


def _give_origin(state: State, operation: Operation, result: Value, found: Found) -> None:
    site, allocation = operation.site, result.allocation
    sharing = next((pair for pair in found if pair[1].memory is not Memory.COPIED), None)
    if sharing is not None and sharing[1].source.allocation is allocation:
        source = sharing[1].source
        is_view = site.kind is not Kind.CALL or operation.name in words.ALWAYS_VIEWS
        link = Link.VIEW if is_view else Link.CALL
        origin = Origin(link, site, result.clock, result.layout, source.origin)
        if allocation is not None and not is_view:
            state.tags.settle(allocation, origin)
        if site.kind is Kind.SUBSCRIPT and source.layout:
            _note_store(state, (source.layout.shape or (0,))[0])
    elif allocation is not None and allocation.clock < result.clock:
        state.tags.guess(result)
        return
    else:
        origin = (
            allocation.home
            if allocation
            else Origin(Link.NEW, site, result.clock, result.layout, None)
        )
        if allocation is not None and not result.temporary:
            allocation.foreign = True
        if found and sharing is None:
            _as_copy(operation, origin, *found[0])
        elif allocation is not None and operation.name == "from_dlpack" and result.layout:
            # A capsule hides whose memory this is.
            allocation.foreign = True
            allocation.on_host = result.layout.device == "cpu"
            state.tags.watch(allocation)
            origin = Origin(Link.CALL, site, result.clock, result.layout, origin)
    origin.callee = operation.callee
    result.origin = origin


def _as_copy(operation: Operation, origin: Origin, value: Value, conversion: Conversion) -> None:
    source = conversion.source
    assert source.layout is not None
    explicit = conversions.is_explicit_copy(operation)
    ownerless = value.temporary and not value.handles()
    origin.link = Link.COPY
    origin.copied = Copied(value.site, source.layout, conversion.reason, ownerless, explicit)
    if source.origin is not None:
        origin.data = source.origin.data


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
    borrower = state.describer.owners.get(made.owner) if made.owner != source.owner else None
    if borrower is not None and borrower.lender is not None and borrower.lent is None:
        borrower.lent = made.origin
        if borrower.read_only and made.layout and made.layout.writable:
            made.read_only = made.origin
    repacked = made.key and made.object_id == source.object_id and not _is_listed(operation, value)
    if operation.site.is_generated or (
        repacked and not (operation.callee and operation.callee.observed)
    ):
        return  # the same arrays in another container
    row = state.ledger.conversion(operation.site, value, conversion, copied)
    row.may_lack_some |= bool(execution.gate.tap.skipped and branch_of(operation.site))
    row.depends_on_device |= operation.is_transfer or _only_moves(conversion)
    slot = teaching.listed(operation, value, conversion.memory)
    measured = teaching.measured(operation) if row.varies else None
    state.sampler.count_as(operation.site, Tally(state.ledger, row, copied, slot, measured))
    if conversion.memory is Memory.SHARED and operation.result is not None:
        state.ledger.draw(operation.site, source, operation.result)
    if id(row) not in state.outcomes:
        state.outcomes.add(id(row))
        if state.sampler.runs_of(execution.gate) > 1 and state.sampler.schedule.is_afresh:
            state.sampler.restart(execution.gate)
