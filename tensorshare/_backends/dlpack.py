"""Reads a DLPack capsule, as `dlpack.h` lays it out, without consuming it."""

from __future__ import annotations

import ctypes
from typing import Any

from .._model.layout import Layout, contiguous_strides

_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_NAMED_TYPES = {
    6: "bool",
    7: "float8_e3m4",
    8: "float8_e4m3",
    9: "float8_e4m3b11fnuz",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
    14: "float8_e8m0fnu",
    15: "float6_e2m3fn",
    16: "float6_e3m2fn",
    17: "float4_e2m1fn",
}
_HOST = (1, 3, 11)  # CPU, and memory pinned by CUDA or ROCm
# In torch's words: CUDA, Metal, ROCm, CUDA's managed memory, oneAPI.
_DEVICES = {2: "cuda", 8: "mps", 10: "cuda", 13: "cuda", 14: "xpu"}
_READ_ONLY, _IS_COPY = 1, 2


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", Tensor),
    )


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)


def _device(kind: int, index: int) -> str:
    return "cpu" if kind in _HOST else f"{_DEVICES.get(kind, f'dlpack{kind}')}:{index}"


def from_producer(name: str, obj: Any) -> Layout:
    """The unconsumed capsule frees itself."""
    # Stream -1 asks the producer not to synchronise. Only CUDA and ROCm define it.
    on_cuda = _device(*obj.__dlpack_device__()).startswith("cuda")
    options = {"stream": -1} if on_cuda else {}
    try:
        capsule = obj.__dlpack__(max_version=(1, 0), **options)
    except TypeError:  # the standard's way to find a producer from before versions
        capsule = obj.__dlpack__(**options)
    return from_capsule(name, capsule)


def from_capsule(name: str, capsule: object) -> Layout:
    label = _capsule_name(capsule)
    if label == b"dltensor":
        return _layout(name, Tensor.from_address(_capsule_pointer(capsule, label)))
    if label != b"dltensor_versioned":
        return Layout(name, "foreign", opaque="the capsule is used up, or holds no tensor")
    managed = Versioned.from_address(_capsule_pointer(capsule, label))
    if managed.major != 1:
        return Layout(name, "foreign", opaque=f"DLPack {managed.major} is too new to read")
    if managed.flags & _IS_COPY:
        return Layout(name, "foreign", opaque=f"{name} hands out a copy, not its own address")
    layout = _layout(name, managed.tensor)
    layout.writable = not managed.flags & _READ_ONLY
    return layout


def _layout(name: str, tensor: Tensor) -> Layout:
    kind = _KINDS.get(tensor.code, "opaque")
    dtype = _NAMED_TYPES.get(tensor.code) or f"{kind}{tensor.bits}"
    shape = tuple(tensor.shape[: tensor.ndim])
    layout = Layout(name, "foreign", _device(tensor.device_type, tensor.device_id), dtype, shape)
    layout.itemsize, odd_bits = divmod(tensor.bits * tensor.lanes, 8)
    if odd_bits:
        layout.opaque = "its elements are smaller than a byte"
        return layout
    layout.byte_strides = contiguous_strides(shape, layout.itemsize)
    if tensor.strides:
        layout.byte_strides = tuple(s * layout.itemsize for s in tensor.strides[: tensor.ndim])
    layout.address = tensor.data + tensor.byte_offset
    if layout.has_handle:
        layout.allocation = tensor.data
        layout.allocation_bytes = layout.extent[1] - tensor.data
    return layout
