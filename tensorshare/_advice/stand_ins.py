"""Made-up data with the type, dtype, shape and strides of the user's, for routes to be tried on."""

from __future__ import annotations

import array
import importlib
import math
from dataclasses import replace
from typing import Any

from .._model.layout import Layout

MAX_ELEMENTS, MAX_LISTED = 16_000_000, 1_000_000
TYPE_CODES = {
    "float32": "f",
    "float64": "d",
    "int64": "q",
    "int32": "i",
    "int16": "h",
    "int8": "b",
    "uint8": "B",
    "uint16": "H",
    "uint32": "I",
    "uint64": "Q",
}
_LISTED = {"float": "float64", "int": "int64", "complex": "complex128"}


def dtype_of(layout: Layout) -> str:
    return _LISTED.get(layout.dtype or "", layout.dtype or "")


def shortened(layout: Layout) -> Layout:
    """Past the limit, the longest axis is cut."""
    most = MAX_LISTED if layout.library == "python" else MAX_ELEMENTS
    shape = list(layout.shape or ())
    while math.prod(shape) > most:
        shape[shape.index(max(shape))] //= 2
    return replace(layout, shape=tuple(shape))


def _numbers(layout: Layout, dtype: str, offset: int) -> Any:
    numpy = importlib.import_module("numpy")
    values = (numpy.arange(layout.size) + offset) % 101
    # Thirds are not exact in any float, so a route that loses precision shows.
    return (values / 3 if "float" in dtype else values).astype(dtype).reshape(layout.shape)


def _with_strides(values: Any, layout: Layout) -> Any:
    """The same order of axes, signs, gaps and repeats as in the layout."""
    numpy, strides = importlib.import_module("numpy"), layout.byte_strides
    if strides is None or not values.ndim or not values.size:
        return values
    order = sorted(range(values.ndim), key=lambda axis: -abs(strides[axis]))
    low, high = replace(layout, address=0).extent
    shape = [values.shape[axis] for axis in order]
    gaps = high - low > layout.bytes and not layout.contiguous
    store = numpy.zeros([*shape[:-1], shape[-1] * (1 + gaps)], values.dtype)[..., :: 1 + gaps]
    store = store.transpose(numpy.argsort(order))
    store = store[tuple(slice(None, None, -1 if step < 0 else 1) for step in strides)]
    store[...] = values
    kept = [0 if step == 0 else own for step, own in zip(strides, store.strides, strict=True)]
    return numpy.lib.stride_tricks.as_strided(store, strides=kept) if 0 in strides else store


def stand_in(layout: Layout, *, rows: Layout | None = None, offset: int = 0) -> Any:
    """`rows` describes the items, for a list of arrays."""
    if rows is not None:
        return [stand_in(rows, offset=i) for i in range((layout.shape or (0,))[0])]
    dtype, library = dtype_of(layout), layout.library
    values = _numbers(layout, "float32" if dtype == "bfloat16" else dtype, offset)
    if library == "python":
        return values.tolist()
    if library == "buffer":
        packed = array.array(TYPE_CODES[dtype], values.tobytes())
        return {"bytes": bytes, "bytearray": bytearray}.get(layout.type, lambda a: a)(packed)
    if library == "torch":
        torch = importlib.import_module("torch")
        tensor = torch.from_numpy(_with_strides(values, layout))
        tensor = tensor.to(layout.device, getattr(torch, dtype)).requires_grad_(
            bool(layout.requires_grad)
        )
        return tensor if layout.is_leaf is not False else tensor.view_as(tensor)
    if library in ("numpy", "foreign", "cupy"):
        values = _with_strides(values, layout)
        values.flags.writeable = bool(layout.writable)
        return values
    if library == "pandas":
        pandas = importlib.import_module("pandas")
        return (pandas.DataFrame if values.ndim == 2 else pandas.Series)(values)
    if library == "tensorflow":
        tf = importlib.import_module("tensorflow")
        return (tf.Variable if layout.writable else tf.constant)(values)
    makers = {"jax": "jax.numpy.array", "arrow": "pyarrow.array", "pillow": "PIL.Image.fromarray"}
    module, _, name = makers[library].rpartition(".")
    return getattr(importlib.import_module(module), name)(values)
