"""An array's elements, or a sample of them, copied out by address."""

from __future__ import annotations

import itertools
import operator
import sys
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from .._model.layout import Layout
from .._model.overlap import is_dense
from .._system.reading import MAX_PIECES, read

WHOLE_BYTES = 8192  # up to here a fingerprint or digest covers every byte
SAMPLED_ELEMENTS = 192
DIGEST_PIECES, DIGEST_PIECE_BYTES = 12, 64
MAPPED_BYTES = 1 << 17  # up to here a map shows which elements a mask chose
MAX_ROWS = 512
CHUNK_BYTES = 1 << 18
CACHED_BYTES = 120_000  # so that copies stay in the processor's cache, and need no new pages
_TYPESTR = {"float": "f", "int": "i", "uint": "u"}
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(("Add", "add_"), operator.add),
    **dict.fromkeys(("Sub", "sub_"), operator.sub),
    **dict.fromkeys(("Mult", "mul_"), operator.mul),
    **dict.fromkeys(("Div", "div_"), operator.truediv),
    **dict.fromkeys(("", "copy_"), lambda _, source: source),
}


def digest(start: int, size: int) -> int | None:
    """Of a whole allocation. A large one is sampled, from its first bytes to its last."""
    if size <= WHOLE_BYTES:
        content = read((start,), size)
    else:
        step = (size - DIGEST_PIECE_BYTES) // (DIGEST_PIECES - 1)
        content = read(range(start, start + step * DIGEST_PIECES, step), DIGEST_PIECE_BYTES)
    return None if content is None else zlib.crc32(content)


def _spread(count: int, wanted: int) -> range:
    # An odd step avoids reading one column only.
    return range(0, count, 1 if count <= wanted else -(-count // wanted) | 1)


def _is_readable(layout: Layout) -> bool:
    return bool(layout.address and layout.size and layout.device == "cpu")


def _elements(layout: Layout, positions: range) -> bytes | None:
    """Those at these positions in index order, whatever the strides."""
    if not _is_readable(layout):
        return None
    address = layout.address or 0
    if layout.contiguous and positions.step == 1:
        return read(
            (address + positions.start * layout.itemsize,), len(positions) * layout.itemsize
        )
    axes = list(zip(layout.shape or (), layout.byte_strides or (), strict=True))[::-1]
    if layout.contiguous:
        axes = [(layout.size, layout.itemsize)]
    starts = []
    for position in positions[:MAX_PIECES]:
        start = address
        for length, step in axes:
            position, index = divmod(position, length)
            start += index * step
        starts.append(start)
    return read(starts, layout.itemsize)


def is_read_whole(layout: Layout) -> bool:
    """Its fingerprint covers every byte."""
    return bool(layout.contiguous) and layout.bytes <= WHOLE_BYTES


def fingerprint(layout: Layout, wanted: int = 32) -> int | None:
    """Equal for equal elements in equal order."""
    whole = is_read_whole(layout)
    content = _elements(layout, range(layout.size) if whole else _spread(layout.size, wanted))
    return None if content is None else zlib.crc32(content)


def checksum(layout: Layout) -> int | None:
    """Of every byte that a layout covers."""
    if not _is_readable(layout):
        return None
    total = 0
    for chunk in chunks(layout):
        if chunk is None:
            return None
        total = zlib.crc32(chunk, total)
    return total


def extent_as_a_number(layout: Layout) -> int | None:
    """Every byte from its first to its last, if those are few. Two such are quickly compared."""
    low, high = layout.extent
    is_small = _is_readable(layout) and high - low <= MAPPED_BYTES
    content = read((low,), high - low) if is_small else None
    return None if content is None else int.from_bytes(content, "little")


def is_zero(layout: Layout) -> bool | None:
    """Whether every byte is. None if they cannot be read."""
    first = _elements(layout, range(1))
    if first is None:
        return None
    pieces = itertools.chain([first], chunks(layout))
    return not any(piece and piece.count(0) < len(piece) for piece in pieces)


def chunks(layout: Layout) -> Iterator[bytes | None]:
    """Every byte that a layout covers, a piece at a time. None for a piece that is gone."""
    low, high = layout.extent
    numpy = sys.modules.get("numpy")
    if is_dense(layout):
        for start in range(low, high, CACHED_BYTES):
            yield read((start,), min(CACHED_BYTES, high - start))
    elif layout.size <= MAX_PIECES and (numpy is None or high - low > CHUNK_BYTES):
        yield _elements(layout, range(layout.size))
    elif numpy is not None and high - low <= CHUNK_BYTES:
        copy = read((low,), high - low)
        yield copy and gathered(layout, copy)
    else:
        for half in _halves(layout):
            yield from chunks(half)


def gathered(layout: Layout, extent: bytes) -> bytes:
    """Its elements, from a copy of its whole extent."""
    place = (layout.address or 0) - layout.extent[0], layout.byte_strides
    return (
        sys.modules["numpy"].ndarray(layout.shape, f"V{layout.itemsize}", extent, *place).tobytes()
    )


def _halves(layout: Layout) -> Iterator[Layout]:
    shape, strides = list(layout.shape or ()), layout.byte_strides or ()
    axis = max(range(len(shape)), key=lambda axis: (shape[axis] > 1, abs(strides[axis])))
    length = shape[axis]
    for start, end in ((0, length // 2), (length // 2, length)):
        shape[axis] = end - start
        address = (layout.address or 0) + start * strides[axis]
        yield replace(layout, address=address, shape=tuple(shape))


def _typed(layout: Layout, positions: range) -> Any:
    """As a NumPy array, for the plain numeric types."""
    dtype = layout.dtype or ""
    kind = "b" if dtype == "bool" else _TYPESTR.get(dtype.rstrip("0123456789"))
    content = _elements(layout, positions) if kind and "numpy" in sys.modules else None
    if content is None:
        return None
    return sys.modules["numpy"].frombuffer(content, f"={kind}{layout.itemsize}")


def numbers(layout: Layout, wanted: int = 64) -> tuple[float, ...] | None:
    sample = _typed(layout, _spread(layout.size, wanted))
    return None if sample is None else tuple(sample.tolist())


def listed_numbers(nest: object, layout: Layout, wanted: int = 64) -> tuple[float, ...] | None:
    """The same sample, from a nested list."""
    found = []
    for position in _spread(layout.size, wanted):
        item = nest
        rest = layout.size
        for length in layout.shape or ():
            if (type(item) is not list and type(item) is not tuple) or len(item) != length:
                return None
            rest //= length
            item = item[position // rest % length]
        if type(item) is not int and type(item) is not float:
            return None
        found.append(item)
    return tuple(found)


def distinct_rows(layout: Layout) -> int | None:
    if not layout.shape or not layout.byte_strides or not _is_readable(layout):
        return None
    row = replace(layout, shape=layout.shape[1:], byte_strides=layout.byte_strides[1:])
    found = set()
    for _ in range(min(layout.shape[0], MAX_ROWS)):
        found.add(fingerprint(row))
        row.address = (row.address or 0) + layout.byte_strides[0]
    return len(found)


def _broadcast(layout: Layout, shape: tuple[int, ...]) -> Layout | None:
    missing = len(shape) - len(layout.shape or ())
    lengths = (1,) * missing + (layout.shape or ())
    if missing < 0 or any(own not in (1, n) for own, n in zip(lengths, shape, strict=True)):
        return None
    steps = zip(lengths, (0,) * missing + (layout.byte_strides or ()), strict=True)
    return replace(layout, shape=shape, byte_strides=tuple(s * (n > 1) for n, s in steps))


def predicted(operator: str, target: Layout, operand: Layout) -> Any:
    """A sample of `target <operator> operand`, had the two lain apart."""
    stretched = _broadcast(operand, target.shape or ())
    if stretched is None or operator not in ARITHMETIC:
        return None
    sample = _spread(target.size, SAMPLED_ELEMENTS)
    left = _typed(target, sample)
    right = _typed(stretched, sample)
    if left is None or right is None:
        return None
    with sys.modules["numpy"].errstate(all="ignore"):
        return ARITHMETIC[operator](left, right).astype(left.dtype)


def holds(layout: Layout, expected: Any) -> bool | None:
    found = _typed(layout, _spread(layout.size, SAMPLED_ELEMENTS))
    if found is None:
        return None
    if found.dtype.kind != "f":
        return bool((found == expected).all())
    numpy = sys.modules["numpy"]
    with numpy.errstate(all="ignore"):
        tolerance = 16 * numpy.finfo(found.dtype).eps
        return bool(numpy.allclose(found, expected, rtol=tolerance, atol=0, equal_nan=True))


def has_repeats(indices: list[Layout], most: int = 4096) -> bool:
    """Whether index arrays of one shape name some position twice."""
    columns = [_typed(layout, range(min(layout.size, most))) for layout in indices]
    if any(column is None for column in columns) or len({one.shape for one in indices}) != 1:
        return False
    positions = list(zip(*(column.tolist() for column in columns), strict=False))
    return len(set(positions)) < len(positions)
