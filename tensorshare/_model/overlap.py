"""Whether two layouts have a byte in common: exact, and without reading any data."""

from __future__ import annotations

import sys
from dataclasses import replace
from types import SimpleNamespace

from .layout import Layout

# The general problem is NP-hard. This many solver steps take a few milliseconds.
MAX_WORK = 100_000


def overlaps(a: Layout, b: Layout) -> bool | None:
    """None when the strides are too intricate to decide."""
    if a.space != b.space or a.address is None or b.address is None:
        return False
    (a_low, a_high), (b_low, b_high) = a.extent, b.extent
    if a_high <= b_low or b_high <= a_low or a_low == a_high or b_low == b_high:
        return False
    if a.address == b.address:
        return True
    if is_dense(a) and (a_low <= b.address < a_high or is_dense(b)):
        return True
    if is_dense(b) and b_low <= a.address < b_high:
        return True
    numpy = sys.modules.get("numpy")
    if numpy is None:  # only memoryviews have strides without NumPy, and in one dimension
        return _overlaps_in_one_dimension(a, b)
    try:
        return bool(numpy.shares_memory(_stand_in(a), _stand_in(b), max_work=MAX_WORK))
    except (numpy.exceptions.TooHardError, OverflowError, ValueError):
        return None


def same_allocation(a: Layout, b: Layout) -> bool:
    if a.space != b.space or not a.allocation or not b.allocation:
        return False
    return a.allocation == b.allocation or (
        a.allocation < b.allocation + b.allocation_bytes
        and b.allocation < a.allocation + a.allocation_bytes
    )


def encloses(outer: Layout, inner: Layout) -> bool:
    """The one leaves no gap, and reaches over the other's whole extent."""
    (low, high), (inner_low, inner_high) = outer.extent, inner.extent
    return low <= inner_low and inner_high <= high and is_dense(outer)


def is_dense(layout: Layout) -> bool:
    """The elements leave no gap in their extent."""
    if layout.contiguous:
        return True
    covered = layout.itemsize
    for step, length in _axes(layout):
        if step > covered:
            return False
        covered += step * (length - 1)
    return True


def overlaps_itself(layout: Layout) -> bool:
    """Two indices name the same byte, as after `expand`, `unfold` or `as_strided`."""
    if not layout.size or layout.shape is None or layout.byte_strides is None:
        return False
    reach = layout.itemsize
    for step, length in _axes(layout):
        if step < reach:
            break
        reach += step * (length - 1)
    else:
        return False
    # Two indices first differ along some axis; shifting both makes one of them zero there.
    shape, strides = layout.shape, layout.byte_strides
    for axis, (length, step) in enumerate(zip(shape, strides, strict=True)):
        rest = replace(layout, shape=shape[axis + 1 :], byte_strides=strides[axis + 1 :])
        later = replace(
            layout,
            address=(layout.address or 0) + step,
            shape=(length - 1, *shape[axis + 1 :]),
            byte_strides=strides[axis:],
        )
        if overlaps(rest, later):
            return True
    return False


def _stand_in(layout: Layout) -> object:
    """A NumPy array over the layout's addresses. Never read or print it."""
    interface = {
        "version": 3,
        "data": (layout.address, True),
        "shape": layout.shape,
        "strides": layout.byte_strides,
        "typestr": f"|V{layout.itemsize}",
    }
    return sys.modules["numpy"].asarray(SimpleNamespace(__array_interface__=interface))


def indexed(layout: Layout, index: tuple[object, ...]) -> Layout | None:
    """The part that a basic index (ints, slices, None, Ellipsis) selects."""
    lengths, steps, address = layout.shape, layout.byte_strides, layout.address
    if not address or lengths is None or steps is None:
        return None
    spare = len(lengths) - len(index) + index.count(None) + index.count(...)
    if spare < 0:
        return None
    shape: list[int] = []
    strides: list[int] = []
    axis = 0
    for part in index if ... in index else (*index, ...):
        if part is ...:
            shape += lengths[axis : axis + spare]
            strides += steps[axis : axis + spare]
            axis += spare
            spare = 0
        elif type(part) is int and -lengths[axis] <= part < lengths[axis]:
            address += part % lengths[axis] * steps[axis]
            axis += 1
        elif type(part) is slice and part.step != 0:
            chosen = range(lengths[axis])[part]
            address += chosen.start * steps[axis]
            shape.append(len(chosen))
            strides.append(chosen.step * steps[axis])
            axis += 1
        elif part is None:
            shape.append(1)
            strides.append(0)
        else:
            return None
    place = tuple(shape), tuple(strides), layout.itemsize, address
    whole = layout.allocation, layout.allocation_bytes, layout.writable, layout.requires_grad
    found = Layout(layout.type, layout.library, layout.device, layout.dtype, *place, *whole)
    found.fields = layout.fields
    return found


def field_of(records: Layout, name: str) -> Layout | None:
    for field, offset, size, dtype in records.fields:
        if field == name and records.address:
            address = records.address + offset
            return replace(records, address=address, itemsize=size, dtype=dtype, fields=())
    return None


def fields_of(layout: Layout) -> list[Layout]:
    """Each field by itself where they leave gaps, as a choice of fields does. Else the whole."""
    if not layout.fields or sum(size for _, _, size, _ in layout.fields) >= layout.itemsize:
        return [layout]
    return [field_of(layout, name) or layout for name, *_ in layout.fields]


def byte_mask(layout: Layout, origin: int) -> int:
    """Bit n is set if the layout covers the byte at `origin + n`. For small allocations."""
    if not layout.size:
        return 0
    mask = (1 << layout.itemsize) - 1
    for step, length in _axes(layout):
        done = 1
        while done < length:  # doubling, so that a long axis takes few shifts
            more = min(done, length - done)
            mask |= mask << (more * step)
            done += more
    return mask << max(layout.extent[0] - origin, 0)


def distinct_bytes(layout: Layout) -> int:
    """How many it covers. `Layout.bytes` counts a byte once for each index that names it."""
    if not overlaps_itself(layout):
        return layout.bytes
    low, high = layout.extent
    return high - low if is_dense(layout) else byte_mask(layout, low).bit_count()


def _axes(layout: Layout) -> list[tuple[int, int]]:
    pairs = zip(layout.byte_strides or (), layout.shape or (), strict=False)
    return sorted((abs(step), length) for step, length in pairs if length > 1)


def _overlaps_in_one_dimension(a: Layout, b: Layout) -> bool | None:
    if is_dense(a) or (not is_dense(b) and b.size < a.size):
        a, b = b, a
    if a.size > MAX_WORK or len(_axes(a)) > 1:
        return None
    (a_low, a_high), (b_low, b_high) = a.extent, b.extent
    width, step = (b_high - b_low,) * 2 if is_dense(b) else (b.itemsize, _axes(b)[0][0])
    for start in range(a_low, a_high, _axes(a)[0][0]):
        nearest = b_low + max((start - b_low - width) // step + 1, 0) * step
        if nearest < min(start + a.itemsize, b_high):
            return True
    return False
