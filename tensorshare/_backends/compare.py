"""`compare`: the verdicts for two live objects."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._model.comparison import Comparison
from .._model.groups import overlapping_pairs
from .._model.layout import Layout, Trait
from .._model.naming import CallPlace
from .._model.reasons import NO_REQUEST, reason
from .._model.verdicts import (
    GRADIENT_ORDER,
    MEMORY_ORDER,
    Gradient,
    Memory,
    gradient_verdict,
    memory_verdict,
)
from . import backend_of, files, layout_of
from .base import Backend, type_name
from .containers import Reach, inner_lists, length, members, numbers_layout
from .foreign import FOREIGN, offers_protocol

_LAZY = Trait.LAZY_COPY


class Item(NamedTuple):
    """An array inside a container, or a whole object, with what was read from it."""

    path: str
    obj: Any
    backend: Backend | None
    layout: Layout


def compare(source: object, result: object) -> Comparison:
    """Say whether `result` shares memory with `source`, and whether gradients lead back to it.

    Both may be tensors, arrays, buffers, nested lists, or any object that holds arrays. For
    those, the pair that shares most stands for the whole. `source` may also be the path of a file.
    """
    comparison = _of_objects(source, result)
    comparison._call = CallPlace.of(sys._getframe(1))
    return comparison


def _of_objects(source: object, result: object) -> Comparison:
    first, second = backend_of(source), backend_of(result)
    if first is not None and second is not None:
        return _compare(source, layout_of(source, first), result, layout_of(result, second), second)
    if path := files.named_file(source):
        return _with_a_file(path, [item.layout for item in items_of(result)])
    sources, results = items_of(source), items_of(result)
    pairs = [(a, b, compare_items(a, b)) for a, b in related_pairs(sources, results)]
    a, b, best = min(pairs, key=lambda pair: MEMORY_ORDER.index(pair[2].memory))
    gradients = [pair[2].gradient for pair in pairs]
    for one in sources:
        if one.layout.requires_grad and Gradient.FLOWS not in gradients:
            tracked = [other for other in results if other.layout.requires_grad] or results[:1]
            gradients.extend(compare_items(one, other).gradient for other in tracked)
    best.gradient = min(gradients, key=GRADIENT_ORDER.index)
    if source is result:
        best.memory, best.reason = Memory.ALIASED, "the same object"
    elif best.memory is not Memory.SHARED and inner_lists(source) & inner_lists(result):
        best.memory, best.reason = Memory.SHARED, "an inner list in common"
    elif a.path or b.path:
        best.memory = Memory.SHARED if best.memory is Memory.ALIASED else best.memory
        best.reason = f"source{a.path} and result{b.path}: {best.reason}"
    return best


def _borrows(array: object) -> bool:
    """Its memory is not from its library's allocator, and so may be a file's."""
    backend = backend_of(array)
    if backend is None:
        return False
    keeper, its_backend = backend.keeper(array)
    return not its_backend.owns_its_memory(keeper)


def _with_a_file(path: str, layouts: list[Layout]) -> Comparison:
    mapping = files.mapping_of(path, layouts)
    if mapping is not None:
        array = next((one for one in layouts if mapping.has(one.address)), layouts[0])
        verdicts = Memory.SHARED, Gradient.UNTRACKED, files.why_shared(mapping)
        return Comparison(*verdicts, files.layout_of_file(mapping), array)
    memory, why = Memory.COPIED, "it is not mapped from that file"
    if opaque := next((one.opaque for one in layouts if one.opaque), None):
        memory, why = Memory.UNKNOWN, opaque
    elif sys.platform != "linux":
        memory, why = Memory.UNKNOWN, "only Linux tells which file lies behind an address"
    return Comparison(memory, Gradient.UNTRACKED, why, Layout("file", "buffer"), layouts[0])


def item_of(path: str, obj: Any) -> Item:
    backend = backend_of(obj) or (FOREIGN if offers_protocol(type(obj)) else None)
    if backend is not None:
        return Item(path, obj, backend, layout_of(obj, backend))
    name, count = type_name(type(obj)), length(obj)
    layout = numbers_layout(obj)
    if layout is None and count is not None:
        layout = Layout(name, "python", "cpu", shape=(count,), trait=Trait.OBJECTS)
    hidden = Layout(name, "", opaque=f"{name} shows no address to compare")
    return Item(path, obj, None, layout or hidden)


def items_of(obj: Any, reach: Reach = Reach.OBJECTS) -> list[Item]:
    """The arrays that it holds; anything else as its own single item."""
    whole = item_of("", obj)
    if whole.backend is not None:
        return [whole]
    return [item_of(path, member) for path, member in members(obj, reach=reach)] or [whole]


def related_pairs(sources: list[Item], results: list[Item]) -> Iterator[tuple[Item, Item]]:
    """Every pair that might share, and at least one pair, without an all-pairs pass."""
    items = sources + results
    for i, j in overlapping_pairs([item.layout for item in items], split=len(sources)):
        yield items[i], items[j]
    yield from ((a, results[0]) for a in sources if a.layout.opaque)
    yield from ((sources[0], b) for b in results if b.layout.opaque)
    yield sources[0], results[0]


def compare_items(source: Item, result: Item) -> Comparison:
    return _compare(source.obj, source.layout, result.obj, result.layout, result.backend)


def _compare(source: Any, a: Layout, result: Any, b: Layout, backend: Any) -> Comparison:
    reaches: bool | None = False
    if source is result:
        memory, reaches = Memory.ALIASED, not a.made_under_no_grad
    else:
        # Two views of one lazy copy share; a lazy copy and its original do not.
        same_owner = a.trait is b.trait is _LAZY and backend.same_storage(source, result)
        memory = memory_verdict(a, b, same_owner)
        if a.requires_grad and backend is not None:
            reaches = backend.reaches(result, a, source)
    gradient = gradient_verdict(a, reaches)
    are_apart = memory is Memory.COPIED and a.address and b.address
    if are_apart and _borrows(source) and _borrows(result):
        if mapping := files.file_in_common(a, b):
            return Comparison(Memory.SHARED, gradient, files.why_shared(mapping), a, b)
    return Comparison(memory, gradient, reason(a, b, memory, gradient, NO_REQUEST), a, b)
