"""PyTorch tensors."""

from __future__ import annotations

from typing import Any

import torch

from .._analysis.layout import Layout, Trait
from . import autograd
from .base import NO_ANCHOR, Anchor, Backend, class_attribute, inherits, type_name

_C = torch._C
_Base = _C.TensorBase
# Through the C base class, so that a subclass's properties and methods stay out of it.
_shape, _dtype, _device, _format, _is_cpu, _is_meta, _is_nested, _version, _base = (
    getattr(_Base, name).__get__
    for name in (
        *("shape", "dtype", "device", "layout", "is_cpu", "is_meta", "is_nested"),
        *("_version", "_base"),
    )
)
_requires_grad, _is_quantized = _Base.requires_grad.__get__, _Base.is_quantized.__get__
# data_ptr() would make a copy-on-write tensor take its copy.
_pointer = getattr(_Base, "const_data_ptr", None)
_PLAIN_DISPATCH = class_attribute(torch.Tensor, "__torch_dispatch__")
_dtype_names: dict[Any, str] = {}


def _why_no_address(tensor: Any) -> str | None:
    cls = type(tensor)
    if cls is not torch.Tensor:
        if class_attribute(cls, "__torch_dispatch__") is not _PLAIN_DISPATCH:
            return f"{type_name(cls)} wraps or fakes its data, and has no address of its own"
        if inherits(cls, torch.nn.parameter.UninitializedTensorMixin):
            return "a lazy parameter has no memory yet"
    if _C._functorch.is_functorch_wrapped_tensor(tensor) or torch._is_functional_tensor(tensor):
        return "inside a torch.func transform a tensor has no address"
    if _is_meta(tensor):
        return "a meta tensor has no memory"
    if _is_nested(tensor):
        return "a nested tensor has no strides"
    if _format(tensor) is not torch.strided:
        return f"a {str(_format(tensor)).removeprefix('torch.')} tensor has no single address"
    if _is_quantized(tensor) and _dtype(tensor) in (torch.quint4x2, torch.quint2x4):
        return "its elements are smaller than a byte"
    if _pointer is None and _C._is_cow_tensor(tensor):
        return "reading a lazy copy's address would make it copy"
    return None


class Torch(Backend):
    def claims(self, cls: type) -> bool:
        return inherits(cls, _Base)

    def layout(self, obj: Any) -> Layout:
        layout = Layout(type_name(type(obj)), "torch", writable=True)
        if _C._get_tracing_state():  # a read of the shape would enter the trace
            layout.opaque, layout.requires_grad = "torch.jit.trace is recording", None
            return layout
        with _C.DisableTorchFunction():
            dtype = _dtype(obj)
            if dtype not in _dtype_names:
                _dtype_names[dtype] = str(dtype).removeprefix("torch.")
            layout.dtype, layout.itemsize = _dtype_names[dtype], dtype.itemsize
            layout.opaque = _why_no_address(obj)
            if layout.opaque is None:
                self._read_memory(obj, layout)
            elif class_attribute(type(obj), "__torch_dispatch__") is _PLAIN_DISPATCH:
                layout.device = str(_device(obj))
                layout.shape = None if _is_nested(obj) else tuple(_shape(obj))
            layout.requires_grad, layout.is_leaf = _requires_grad(obj), True
            if layout.requires_grad:
                autograd.describe(obj, layout, is_view=_base(obj) is not None)
        return layout

    def _read_memory(self, tensor: Any, layout: Layout) -> None:
        itemsize, storage = layout.itemsize, _Base.untyped_storage(tensor)
        layout.device = "cpu" if _is_cpu(tensor) else str(_device(tensor))
        layout.shape = tuple(_shape(tensor))
        layout.byte_strides = tuple([step * itemsize for step in _Base.stride(tensor)])
        layout.allocation_bytes = storage.nbytes()
        offset = _Base.storage_offset(tensor) * itemsize
        if _C._is_cow_tensor(tensor):
            layout.trait = Trait.LAZY_COPY
            start = max(_pointer(tensor) - offset, 0) if _pointer else 0
        else:
            start = storage.data_ptr()
        if start or 0 in layout.shape:
            layout.allocation, layout.address = start, start + offset
        else:
            layout.opaque = "its storage has been released"

    def anchor(self, obj: Any, layout: Layout) -> Anchor:
        if not layout.address:
            return NO_ANCHOR
        with _C.DisableTorchFunction():
            storage = _Base.untyped_storage(obj)
            version = None if _Base.is_inference(obj) else _version(obj)
        inside = layout.extent[1] <= (layout.allocation or 0) + layout.allocation_bytes
        # A storage that cannot be resized may be on loan, and only its lender can vouch for it.
        owned = storage.resizable() or (layout.device == "cpu" and storage.is_shared())
        # The storage is the witness: a weak reference to the tensor would stop swap_tensors.
        return Anchor(id(storage), storage, inside and owned, not inside, version)

    def reaches(self, result: Any, source: Layout, source_object: Any = None) -> bool | None:
        if source.library != "torch":
            return False
        with _C.DisableTorchFunction():
            return autograd.reaches(result, source.edge, source_object)

    def same_storage(self, a: Any, b: Any) -> bool:
        with _C.DisableTorchFunction():
            return _Base.untyped_storage(a) is _Base.untyped_storage(b)


BACKEND = Torch()
