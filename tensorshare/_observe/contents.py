"""Reading a little of an array's content, by address. Callers first make sure that it is alive."""

from __future__ import annotations

import ctypes
import operator
import sys
import zlib
from typing import Any

from .._analysis.layout import Layout
from .._analysis.overlap import stand_in

WHOLE_BYTES = 8192  # up to here a fingerprint covers every byte
SAMPLED_ELEMENTS = 192
MAX_ROWS = 512
_TYPESTR = {"float": "f", "int": "i", "uint": "u"}
_ARITHMETIC: dict[str, Any] = {
    **dict.fromkeys(("Add", "add_"), operator.add),
    **dict.fromkeys(("Sub", "sub_"), operator.sub),
    **dict.fromkeys(("Mult", "mul_"), operator.mul),
    **dict.fromkeys(("Div", "div_"), operator.truediv),
    **dict.fromkeys(("", "copy_"), lambda _, source: source),
}


def _spread(count: int, wanted: int) -> slice:
    # An odd step avoids reading one column only.
    return slice(None, None, 1 if count <= wanted else (count // wanted) | 1)


def fingerprint(layout: Layout) -> int | None:
    """Equal for equal elements in equal order, whatever the strides."""
    size = layout.size
    if not layout.address or not size or layout.device != "cpu":
        return None
    whole = size * layout.itemsize <= WHOLE_BYTES
    if whole and layout.contiguous:
        return zlib.crc32(ctypes.string_at(layout.address, size * layout.itemsize))
    if "numpy" not in sys.modules:
        return None
    view = stand_in(layout)
    return zlib.crc32((view if whole else view.flat[_spread(size, SAMPLED_ELEMENTS)]).tobytes())


def _typed(layout: Layout) -> Any:
    dtype = layout.dtype or ""
    kind = "b" if dtype == "bool" else _TYPESTR.get(dtype.rstrip("0123456789"))
    if kind is None or not layout.address or layout.device != "cpu" or "numpy" not in sys.modules:
        return None
    return stand_in(layout, f"={kind}{layout.itemsize}")


def numbers(layout: Layout, wanted: int = 64) -> tuple[Any, ...] | None:
    view = _typed(layout)
    return None if view is None else tuple(view.flat[_spread(layout.size, wanted)].tolist())


def listed_numbers(nest: Any, layout: Layout, wanted: int = 64) -> tuple[Any, ...] | None:
    """The same sample, from a nested list."""
    found = []
    for position in range(layout.size)[_spread(layout.size, wanted)]:
        item, rest = nest, layout.size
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
    if not layout.shape or not layout.address or layout.device != "cpu":
        return None
    if "numpy" not in sys.modules or not layout.size:
        return None
    view = stand_in(layout).reshape(layout.shape)
    columns = _spread(layout.size // layout.shape[0], 32)
    rows = range(min(layout.shape[0], MAX_ROWS))
    return len({view[i : i + 1].flat[columns].tobytes() for i in rows})


def predicted(operator: str, target: Layout, operand: Layout) -> Any:
    """A sample of `target <operator> operand`, had the two lain apart."""
    numpy, left, right = sys.modules.get("numpy"), _typed(target), _typed(operand)
    if numpy is None or left is None or right is None or operator not in _ARITHMETIC:
        return None
    try:
        right = numpy.broadcast_to(right, left.shape)
    except ValueError:
        return None
    sample = _spread(target.size, SAMPLED_ELEMENTS)
    with numpy.errstate(all="ignore"):
        return _ARITHMETIC[operator](left.flat[sample], right.flat[sample]).astype(left.dtype)


def holds(layout: Layout, expected: Any) -> bool:
    numpy, found = sys.modules["numpy"], _typed(layout).flat[_spread(layout.size, SAMPLED_ELEMENTS)]
    if found.dtype.kind != "f":
        return bool((found == expected).all())
    with numpy.errstate(all="ignore"):
        tolerance = 16 * numpy.finfo(found.dtype).eps
        return bool(numpy.allclose(found, expected, rtol=tolerance, atol=0, equal_nan=True))


def has_repeats(indices: list[Layout], most: int = 4096) -> bool:
    """Whether index arrays of one shape name some position twice."""
    views = [_typed(layout) for layout in indices]
    if any(view is None for view in views) or len({layout.shape for layout in indices}) != 1:
        return False
    positions = list(zip(*(view.flat[:most].tolist() for view in views), strict=True))
    return len(set(positions)) < len(positions)
