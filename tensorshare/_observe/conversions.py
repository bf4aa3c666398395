"""Which inputs of an operation its result is a conversion of, with the verdicts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._analysis.groups import overlapping_pairs
from .._analysis.layout import Layout, Trait
from .._analysis.reasons import Request, reason
from .._analysis.verdicts import SHARING, Gradient, Memory, gradient_verdict, memory_verdict
from .._backends import backend_of
from .._backends.containers import members
from .._evidence import vocabulary as words
from .._evidence.events import Conversion, Operation
from .._evidence.source import Kind
from .._evidence.values import Handle, Sort, Value
from . import contents
from .looking import MAX_MEMBERS, MAX_VISITS, Looker

_MAYBE_REUSED = "the argument may have been freed, and its address given to the result"


def _holds_data(value: Value) -> bool:
    return bool(value.arrays()) or (value.sort is Sort.NUMBERS and bool(value.length))


def main_source(operation: Operation) -> Value | None:
    """The input that a conversion call converts."""
    if operation.site.kind is not Kind.CALL:
        return operation.receiver
    receiver = [operation.receiver] if operation.receiver else []
    given = [*receiver, *operation.arguments[:1], *operation.keywords.values()]
    return next(filter(_holds_data, given), None)


def _may_have_died(source: Value, operation: Operation, looker: Looker) -> bool | None:
    """A Python function can drop a temporary argument before it allocates its result."""
    if operation.callee is None or operation.callee.native or not source.temporary:
        return False
    owner = looker.memory.owner(source.owner)
    if source.layout and source.layout.library == "torch":
        return owner is None or owner.allocation is not source.allocation
    return None if not any(isinstance(step, Handle) for step in source.lineage()) else False


def _memory(source: Value, result: Value, operation: Operation, looker: Looker) -> Memory:
    assert source.layout is not None and result.layout is not None
    if source.object_id == result.object_id and source.allocation is result.allocation:
        verdict = Memory.ALIASED
    else:
        verdict = memory_verdict(source.layout, result.layout, source.owner == result.owner)
    if verdict in (Memory.COPIED, Memory.UNKNOWN):
        return verdict
    died = _may_have_died(source, operation, looker)
    if died is None and source.origin and source.origin not in result.lineage():
        traced = result.origin is not None and operation.callee and operation.callee.observed
        return Memory.COPIED if traced else Memory.UNKNOWN
    return Memory.COPIED if died else verdict


def _sharing_pair(
    value: Value, result: Value, operation: Operation, looker: Looker
) -> tuple[Value, Value, Memory] | None:
    sources, results = value.arrays(), result.arrays()
    pairs = [(a, b) for a in sources for b in results] if len(sources) * len(results) < 8 else None
    if pairs is None:
        both = [*sources, *results]
        layouts: list[Any] = [array.layout for array in both]
        pairs = [(both[i], both[j]) for i, j in overlapping_pairs(layouts, len(sources))]
    for source, made in pairs:
        memory = _memory(source, made, operation, looker)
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
    same_size = source.layout and source.layout.size == result.layout.size
    if not same_size or result.fingerprint is None or len(set(source.numbers or ())) < 2:
        return False
    return source.numbers == contents.numbers(result.layout)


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
    flattens = name in ("flatten", "array") and callee.package == "numpy"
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
        copy=forced.plain is True if forced else name in words.ALWAYS_COPIES or flattens,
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


def conversions(
    operation: Operation, result: Value, obj: Any, looker: Looker, no_grad: bool
) -> Iterator[tuple[Value, Conversion]]:
    """Each input that was converted, with the pair of arrays that stands for it."""
    main, callee = main_source(operation), operation.callee
    for value in filter(_holds_data, operation.inputs):
        if value.sort is Sort.MODULE and operation.name == "forward":
            continue
        pair = _sharing_pair(value, result, operation, looker)
        if pair is None:
            candidate = value is main or (callee is not None and callee.observed)
            if not candidate or not _copies(value, result, operation):
                continue
            arrays = value.arrays() or (value,)
            source = next((array for array in arrays if array.requires_grad), arrays[0])
            made = (result.arrays() or (result,))[0]
            made.layout = made.layout or Layout(made.type, "python", "cpu", trait=Trait.OBJECTS)
            pair = source, made, _memory(source, made, operation, looker)
        source, made, memory = pair
        assert source.layout is not None and made.layout is not None
        gradient = _gradient(source.layout, made, obj, memory)
        why = reason(source.layout, made.layout, memory, gradient, _request(operation, no_grad))
        if memory is Memory.UNKNOWN and _may_have_died(source, operation, looker) is None:
            why = _MAYBE_REUSED
        yield value, Conversion(source, made, memory, gradient, why)


def is_explicit_copy(operation: Operation) -> bool:
    plain = operation.callee is not None and operation.callee.package in words.PLAIN_PACKAGES
    return plain or _request(operation, False).copy
