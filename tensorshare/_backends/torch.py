"""PyTorch tensors."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch

from .._model.layout import Layout, Trait
from . import autograd
from .base import NO_ANCHOR, Anchor, Backend, inherits, type_name
from .wrappers import is_a_wrapper, payload_of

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
_storage, _stride, _offset = _Base.untyped_storage, _Base.stride, _Base.storage_offset
_tracing_state, _no_torch_function = _C._get_tracing_state, _C.DisableTorchFunction
_is_lazy_copy, _is_wrapped = _C._is_cow_tensor, _C._functorch.is_functorch_wrapped_tensor
_is_inference = _Base.is_inference
_Tensor, _Parameter = torch.Tensor, torch.nn.Parameter
_DEFERRED = ("lazy", "xla")
_dtypes: dict[Any, tuple[str, int]] = {}


def _why_no_address(tensor: Any) -> str | None:
    cls = type(tensor)
    if cls is not _Tensor and cls is not _Parameter:
        if is_a_wrapper(cls):
            return f"{type_name(cls)} wraps or fakes its data, and has no address of its own"
        if inherits(cls, torch.nn.parameter.UninitializedTensorMixin):
            return "a lazy parameter has no memory yet"
    if not _is_cpu(tensor) and (kind := str(_device(tensor)).partition(":")[0]) in _DEFERRED:
        return f"a tensor on {kind} is a recipe for a value, and shows no address"
    if _is_wrapped(tensor) or torch._is_functional_tensor(tensor):
        return "inside a torch.func transform a tensor has no address"
    if _is_meta(tensor):
        return "a meta tensor has no memory"
    if _is_nested(tensor):
        return "a nested tensor has no strides"
    if _format(tensor) is not torch.strided:
        return f"a {str(_format(tensor)).removeprefix('torch.')} tensor has no single address"
    if _is_quantized(tensor) and _dtype(tensor) in (torch.quint4x2, torch.quint2x4):
        return "its elements are smaller than a byte"
    return None


def _lazy_start(tensor: Any, offset: int) -> int:
    """data_ptr() would make a copy-on-write tensor take its copy."""
    if hasattr(_Base, "const_data_ptr"):
        return max(_Base.const_data_ptr(tensor) - offset, 0)
    return _C._data_address(tensor)


def _with_memory(tensor: Any, name: str, dtype: str, itemsize: int) -> Layout:
    storage, shape = _storage(tensor), tuple(_shape(tensor))
    device = "cpu" if _is_cpu(tensor) else str(_device(tensor))
    strides = tuple([step * itemsize for step in _stride(tensor)])
    offset, lazy = _offset(tensor) * itemsize, _is_lazy_copy(tensor)
    start = _lazy_start(tensor, offset) if lazy else storage.data_ptr()
    where = start + offset, start, storage.nbytes()
    layout = Layout(name, "torch", device, dtype, shape, strides, itemsize, *where, True)
    if lazy:
        layout.trait = Trait.LAZY_COPY
    if not start and 0 not in shape:
        layout.address, layout.allocation, layout.opaque = None, None, "its storage was released"
    return layout


def _without_memory(tensor: Any, name: str, dtype: str, itemsize: int, why: str) -> Layout:
    layout = Layout(name, "torch", dtype=dtype, itemsize=itemsize, writable=True, opaque=why)
    if not is_a_wrapper(type(tensor)):
        layout.device = str(_device(tensor))
        layout.shape = None if _is_nested(tensor) else tuple(_shape(tensor))
    return layout


def _payload(tensor: Any) -> list[Any]:
    """Empty for any but a wrapper."""
    cls = type(tensor)
    is_plain = cls is _Tensor or cls is _Parameter or not is_a_wrapper(cls)
    return [] if is_plain else payload_of(tensor)


def _holder(tensor: Any) -> Any:
    """The tensor whose storage has its elements."""
    return next(iter(_payload(tensor)), tensor)


def _of_a_wrapper(name: str, dtype: str, inner: list[Layout]) -> Layout:
    first = inner[0]
    if len(inner) > 1:
        layout = Layout(name, "torch", first.device, dtype, first.shape, parts=tuple(inner))
    else:
        layout = replace(first, type=name, requires_grad=False, grad_fn=None, edge=None)
    layout.is_wrapped = True
    return layout


class Torch(Backend):
    lends_from_arrays = True

    def claims(self, cls: type) -> bool:
        return inherits(cls, _Base)

    def layout(self, obj: Any) -> Layout:
        name = "Tensor" if type(obj) is _Tensor else type_name(type(obj))
        if _tracing_state():  # a read of the shape would enter the trace
            return Layout(name, "torch", requires_grad=None, opaque="torch.jit.trace is recording")
        with _no_torch_function():
            dtype = _dtype(obj)
            if dtype not in _dtypes:
                _dtypes[dtype] = str(dtype).removeprefix("torch."), dtype.itemsize
            opaque = _why_no_address(obj)
            if opaque is None:
                layout = _with_memory(obj, name, *_dtypes[dtype])
            elif inner := _payload(obj):
                layout = _of_a_wrapper(name, _dtypes[dtype][0], list(map(self.layout, inner)))
            else:
                layout = _without_memory(obj, name, *_dtypes[dtype], opaque)
            layout.is_leaf = True
            if _requires_grad(obj):
                layout.requires_grad = True
                autograd.describe(obj, layout, is_view=_base(obj) is not None)
        return layout

    def anchor(self, obj: Any, layout: Layout) -> Anchor:
        if not layout.address:
            return NO_ANCHOR
        with _no_torch_function():
            storage = _storage(_holder(obj) if layout.is_wrapped else obj)
            version = None if _is_inference(obj) else _version(obj)
        return Anchor(id(storage), False, version)

    def reaches(self, result: Any, source: Layout, source_object: Any = None) -> bool | None:
        if source.library != "torch":
            return False
        with _no_torch_function():
            return autograd.reaches(result, source.edge, source_object)

    def owner(self, obj: Any) -> Any:
        inner = _payload(obj)
        return inner[0] if len(inner) == 1 else None

    def keeper(self, obj: Any) -> tuple[Any, Backend]:
        with _no_torch_function():
            return _storage(_holder(obj)), self

    def whereabouts(self, keeper: Any) -> object:
        return keeper.data_ptr(), keeper.nbytes()

    def owns_its_memory(self, keeper: Any) -> bool:
        return keeper.resizable() and not keeper.is_shared()

    def same_storage(self, a: Any, b: Any) -> bool:
        with _no_torch_function():
            return _storage(_holder(a)) is _storage(_holder(b))


BACKEND = Torch()
