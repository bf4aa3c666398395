"""Where an array's elements lie, read as cheaply as can be, for a write that is not inspected."""

from __future__ import annotations

import math
import sys
from dataclasses import replace
from typing import Any

from .._model.layout import Layout
from .._model.overlap import indexed
from . import contents
from .base import inherits
from .wrappers import is_a_wrapper

# Its address, shape and strides in bytes, the size of an element, and whether the host has it.
Sketch = tuple[int, tuple[int, ...], tuple[int, ...], int, bool]
_UNSHARED_STORAGE = 2  # its tensor, and the Python object through which it is asked


def has_own_memory(tensor_class: type) -> bool:
    """A subclass may wrap or fake its data, or have none yet."""
    lazy = sys.modules["torch"].nn.parameter.UninitializedTensorMixin
    return not is_a_wrapper(tensor_class) and not inherits(tensor_class, lazy)


def of_tensor(tensor: Any) -> Sketch | None:
    core = sys.modules["torch"]._C
    base = core.TensorBase  # so that no method of a subclass runs
    if core._get_tracing_state() or core._is_cow_tensor(tensor):
        return None
    with core.DisableTorchFunction():
        if base.is_nested.__get__(tensor):
            return None
        size = base.element_size(tensor)
        strides = tuple([step * size for step in base.stride(tensor)])
        is_on_host = base.is_cpu.__get__(tensor)
        return base.data_ptr(tensor), tuple(base.size(tensor)), strides, size, is_on_host


def is_used_by_another_tensor(storage: Any) -> bool:
    """Older builds of torch without CUDA cannot tell, and then it may be."""
    count = getattr(sys.modules["torch"]._C, "_storage_Use_Count", None)
    return count is None or count(storage._cdata) > _UNSHARED_STORAGE


def size_of(array: Any) -> int:
    """The bytes of an array or tensor."""
    numpy = sys.modules.get("numpy")
    if numpy is not None and inherits(type(array), numpy.ndarray):
        return numpy.ndarray.nbytes.__get__(array)
    sketch = of_tensor(array)
    return 0 if sketch is None else math.prod(sketch[1]) * sketch[3]


def checksum(sketch: Sketch, index: Any) -> int | None:
    """Of every byte of an array, or of those that a plain subscript selects."""
    address, shape, strides, itemsize, is_on_host = sketch
    whole = Layout("", "", "cpu" if is_on_host else "", None, shape, strides, itemsize, address)
    return contents.checksum((indexed(whole, index) if index else None) or whole)


def as_layout(sketch: Sketch, like: Layout) -> Layout:
    """`like` is any array in the same allocation."""
    address, shape, strides, itemsize, _ = sketch
    if (address, shape, strides, itemsize) == like.region[1:]:
        return like
    dtype = like.dtype if itemsize == like.itemsize else f"V{itemsize}"
    return replace(
        like, address=address, shape=shape, byte_strides=strides, itemsize=itemsize, dtype=dtype
    )
