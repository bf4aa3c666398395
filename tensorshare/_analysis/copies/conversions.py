"""Which inputs of an operation its result is a conversion of, with the verdicts."""

from __future__ import annotations

from typing import Any

from ..._backends import backend_of, contents, layout_of
from ..._backends.containers import Reach, members
from ..._model import vocabulary as words
from ..._model.groups import overlapping_pairs
from ..._model.layout import Layout, Trait
from ..._model.reasons import Request, reason
from ..._model.source import Kind
from ..._model.verdicts import SHARING, Gradient, Memory, gradient_verdict, memory_verdict
from ..._trace.events import Conversion, Operation
from ..._trace.values import Sort, Value
from ..context.describing import MAX_MEMBERS, MAX_VISITS
from ..context.execution import Execution
from ..context.state import State

MAX_REASONS = 20_000


def _holds_data(value: Value) -> bool:
    return bool(value.arrays()) or (value.sort is Sort.NUMBERS and bool(value.length))


def main_source(operation: Operation) -> Value | None:
    """The input that a conversion call converts."""
    if operation.site.kind is not Kind.CALL:
        return operation.receiver
    receiver = [operation.receiver] if operation.receiver else []
    arguments = operation.arguments
    if operation.name in words.TAKE_AN_ARGUMENT:
        receiver = []  # it lends only its dtype and device
    elif operation.name == "compress" and not receiver:
        arguments = arguments[1:]  # its condition comes first
    keywords = operation.keywords
    named = [keywords[name] for name in keywords if name not in words.NO_DATA_KEYWORDS]
    return next(filter(_holds_data, [*receiver, *arguments[:1], *named]), None)


def _memory(source: Value, result: Value) -> Memory:
    assert source.layout is not None and result.layout is not None
    if source.allocation is not result.allocation and source.allocation is not None:
        if not source.allocation.is_alive:
            return Memory.COPIED  # the call has freed it, and the result may have got its address
    elif source.object_id == result.object_id:
        return Memory.ALIASED
    return memory_verdict(source.layout, result.layout, source.owner == result.owner)


def _may_meet(source: Value, result: Value) -> bool:
    one, other = source.layout, result.layout
    if one is None or other is None or one.allocation is None or other.allocation is None:
        return True
    end, other_end = (
        one.allocation + one.allocation_bytes,
        other.allocation + other.allocation_bytes,
    )
    return one.allocation <= other_end and other.allocation <= end


def _sharing_pair(value: Value, result: Value) -> tuple[Value, Value, Memory] | None:
    sources, results = value.arrays(), result.arrays()
    pairs = [(a, b) for a in sources for b in results] if len(sources) * len(results) < 8 else None
    if pairs is None:
        both = [*sources, *results]
        layouts: list[Any] = [array.layout for array in both]
        pairs = [(both[i], both[j]) for i, j in overlapping_pairs(layouts, len(sources))]
    for source, made in pairs:
        if not _may_meet(source, made):
            continue
        memory = _memory(source, made)
        if memory in SHARING:
            whole = source is value and made is result
            return source, made, memory if whole else Memory.SHARED
    return None


def _copies(source: Value, result: Value, operation: Operation) -> bool:
    """Whether a result that shares nothing is the source's data all the same."""
    callee = operation.callee
    if callee is None:
        indexes = operation.site.kind is Kind.SUBSCRIPT or operation.name in ("values", "data")
        return indexes and result.sort is Sort.ARRAY
    if words.is_conversion(callee):
        if source.sort is Sort.ARRAY or result.sort is Sort.ARRAY:
            return _holds_data(result) or (result.sort is Sort.NUMBERS and source.requires_grad)
        return callee.name == "deepcopy" and bool(result.members)
    if result.sort is not Sort.ARRAY or result.layout is None:
        return False
    if callee.observed:
        return bool(source.origin and result.origin and source.origin.data == result.origin.data)
    return callee.package not in words.ARRAY_PACKAGES and _has_same_elements(source, result)


def _has_same_elements(source: Value, result: Value) -> bool:
    """For a call into an unknown library. Its argument must still be there to be read."""
    old, new = source.layout, result.layout
    if old is None or new is None or old.size != new.size or source.temporary:
        return False
    sample = contents.numbers(new, 8)
    if sample is None or len(set(sample)) < 2 or sample != contents.numbers(old, 8):
        return False
    return contents.numbers(new) == contents.numbers(old)


def _request(operation: Operation, no_grad: bool) -> Request:
    callee, name = operation.callee, operation.name
    if callee is None:
        index = operation.index
        return Request(gather=bool(index and index.members), no_grad=no_grad)
    if not words.is_conversion(callee):
        return Request(no_grad=no_grad)
    given = [*operation.arguments, *operation.keywords.values()]
    like = name == "to" and any(value.sort is Sort.ARRAY for value in operation.arguments)
    named_device = name == "to" and any(value.type == "str" for value in operation.arguments)
    legacy = words.is_legacy_constructor(callee)
    forced = operation.keywords.get("copy")
    casts = name in words.DTYPE_CALLS or like or legacy or asks_for_dtype(operation)
    return Request(
        "copy=True" if forced and forced.plain is True else name,
        dtype=casts and name not in ("frombuffer", "view"),
        device=name in words.DEVICE_CALLS
        or like
        or named_device
        or "device" in operation.keywords
        or any(value.sort is Sort.DEVICE for value in given),
        layout=name in words.LAYOUT_CALLS,
        reshape=name in words.RESHAPES,
        copy=_asks_for_copy(operation, callee.package, name),
        gather=name in words.GATHERS,
        no_grad=no_grad,
    )


def asks_for_dtype(operation: Operation) -> bool:
    given = operation.arguments[0 if operation.receiver else 1 :]
    return "dtype" in operation.keywords or any(
        value.sort is Sort.DTYPE or value.type == "type" for value in given
    )


def _gradient(source: Layout, made: Value, obj: Any, memory: Memory) -> Gradient:
    reaches: bool | None = memory is Memory.ALIASED and made.requires_grad
    if source.requires_grad and not reaches:
        if made.key:
            inside = dict(members(obj, limit=MAX_VISITS, width=MAX_MEMBERS))
            obj = inside.get(made.key)
        backend = backend_of(obj)
        reaches = backend.reaches(obj, source) if backend else False
    return gradient_verdict(source, reaches)


def of(
    state: State, execution: Execution, operation: Operation, obj: object
) -> list[tuple[Value, Conversion]]:
    """Each input that was converted, with the pair of arrays that stands for it."""
    result, callee = operation.result, operation.callee
    assert result is not None
    main = None
    found = []
    for value in operation.inputs:
        if value.sort is not Sort.ARRAY and not _holds_data(value):
            continue
        if value.sort is Sort.MODULE and operation.name == "forward":
            continue
        pair = _sharing_pair(value, result)
        if pair is None:
            main = main or main_source(operation)
            candidate = value is main or (callee is not None and callee.observed)
            if not candidate or not _copies(value, result, operation):
                continue
            arrays = value.arrays() or (value,)
            source = next((array for array in arrays if array.requires_grad), arrays[0])
            made = (result.arrays() or (result,))[0]
            made.layout = made.layout or Layout(made.type, "python", "cpu", trait=Trait.OBJECTS)
            pair = source, made, _memory(source, made)
        source, made, memory = pair
        assert source.layout is not None
        gradient = _gradient(source.layout, made, obj, memory)
        if gradient is Gradient.CUT and state.graphs and state.graphs.inside_function():
            gradient = Gradient.UNKNOWN  # the function's own backward decides
        why = _why(state, operation, source, made, memory, gradient)
        found.append((value, Conversion(source, made, memory, gradient, why)))
    return found


def bytes_copied(operation: Operation, conversion: Conversion, obj: object) -> int:
    """A deep copy takes each allocation once, and torch takes the whole of it."""
    made = conversion.result
    if conversion.memory is not Memory.COPIED or made.layout is None:
        return 0
    is_deep = operation.name == "deepcopy"
    if not made.key and not is_deep:
        return made.layout.bytes
    sizes: dict[object, int] = {}
    for _, array in members(obj, reach=Reach.ATTRIBUTES if is_deep else Reach.CONTAINERS):
        backend = backend_of(array)
        layout = layout_of(array, backend) if backend else made.layout
        is_whole = is_deep and layout.library == "torch" and layout.allocation
        key = layout.allocation if is_whole else id(array)
        sizes[key] = layout.allocation_bytes if is_whole else layout.bytes
    return sum(sizes.values())


def _why(
    state: State,
    operation: Operation,
    source: Value,
    made: Value,
    memory: Memory,
    gradient: Gradient,
) -> str:
    """Wording a reason costs more than the rest of a probe, so each is worded once."""
    old, new = source.layout, made.layout
    assert old is not None and new is not None
    no_grad = gradient is Gradient.CUT and bool(state.graphs and not state.graphs.grad_enabled())
    sides = old.type, old.device, old.dtype, old.shape, old.byte_strides, old.trait, old.opaque
    results = new.type, new.device, new.dtype, new.shape, new.byte_strides, new.requires_grad
    key = (
        operation.site,
        operation.name,
        memory,
        gradient,
        no_grad,
        old.address == new.address,
        sides,
        results,
    )
    why = state.table.reasons.get(key)
    if why is None:
        if len(state.table.reasons) > MAX_REASONS:
            state.table.reasons.clear()
        why = reason(old, new, memory, gradient, _request(operation, no_grad))
        state.table.reasons[key] = why
    return why


def is_explicit_copy(operation: Operation) -> bool:
    callee, name = operation.callee, operation.name
    if callee is None or callee.package in words.PLAIN_PACKAGES:
        return callee is not None
    return words.is_conversion(callee) and _asks_for_copy(operation, callee.package, name)


def _asks_for_copy(operation: Operation, package: str, name: str) -> bool:
    forced = operation.keywords.get("copy")
    if forced is not None:
        return forced.plain is True
    return name in words.ALWAYS_COPIES or (name in ("flatten", "array") and package == "numpy")
