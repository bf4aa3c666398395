"""Where an array's elements lie, read as cheaply as can be, for a write that is not inspected."""

from __future__ import annotations

import math
import sys
import weakref
from dataclasses import replace
from typing import Any

from .._model.layout import Layout
from .base import class_attribute, inherits

Sketch = tuple[int, tuple[int, ...], tuple[int, ...], int]  # address, shape, byte strides, itemsize


def has_own_memory(tensor_class: type) -> bool:
    """A subclass may wrap or fake its data, or have none yet."""
    torch = sys.modules["torch"]
    plain_dispatch = class_attribute(torch.Tensor, "__torch_dispatch__")
    if class_attribute(tensor_class, "__torch_dispatch__") is not plain_dispatch:
        return False
    return not inherits(tensor_class, torch.nn.parameter.UninitializedTensorMixin)


def of_tensor(tensor: Any) -> tuple[Sketch | None, weakref.ref[Any] | None]:
    """With a weak reference that dies when its memory does."""
    core = sys.modules["torch"]._C
    base = core.TensorBase  # so that no method of a subclass runs
    if core._get_tracing_state() or core._is_cow_tensor(tensor):
        return None, None
    with core.DisableTorchFunction():
        if base.is_nested.__get__(tensor):
            return None, None
        size = base.element_size(tensor)
        strides = tuple([step * size for step in base.stride(tensor)])
        sketch = base.data_ptr(tensor), tuple(base.size(tensor)), strides, size
        storage = base.untyped_storage(tensor)
        # One that cannot be resized may have borrowed its memory, which then outlives it.
        return sketch, weakref.ref(storage) if storage.resizable() else None


def size_of(array: Any) -> int:
    """The bytes of an array or tensor."""
    numpy = sys.modules.get("numpy")
    if numpy is not None and inherits(type(array), numpy.ndarray):
        return numpy.ndarray.nbytes.__get__(array)
    sketch, _ = of_tensor(array)
    return 0 if sketch is None else math.prod(sketch[1]) * sketch[3]


def selects_anything(index: Any) -> bool | None:
    """For a mask or an array of positions. None for a tensor, whose elements are costly to ask."""
    numpy = sys.modules.get("numpy")
    if numpy is None or type(index) is not numpy.ndarray:
        return None
    return bool(numpy.count_nonzero(index) if index.dtype.kind == "b" else index.size)


def as_layout(sketch: Sketch, like: Layout) -> Layout:
    """`like` is any array in the same allocation."""
    address, shape, strides, itemsize = sketch
    if (address, shape, strides, itemsize) == like.region[1:]:
        return like
    dtype = like.dtype if itemsize == like.itemsize else f"V{itemsize}"
    return replace(
        like, address=address, shape=shape, byte_strides=strides, itemsize=itemsize, dtype=dtype
    )
