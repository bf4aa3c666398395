"""Any other array library, through the array interfaces or DLPack."""

from __future__ import annotations

import ctypes
import sys
from typing import Any

from .._analysis.layout import Layout, contiguous_strides
from .base import Backend, class_attribute, module_of, type_name

_PROTOCOLS = ("__array_interface__", "__cuda_array_interface__", "__dlpack__")
_INTERFACE_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}
_DLPACK_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_DLPACK_HOST, _DLPACK_CUDA = (1, 3), (2, 13)


class _DLTensor(ctypes.Structure):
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


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_HEADERS = {b"dltensor": 0, b"dltensor_versioned": 32}  # bytes before the tensor


def _is_capsule(cls: type) -> bool:
    return (module_of(cls), type_name(cls)) == ("builtins", "PyCapsule")


def offers_protocol(cls: type) -> bool:
    return any(class_attribute(cls, name) is not None for name in _PROTOCOLS)


def _from_interface(name: str, interface: dict[str, Any], device: str) -> Layout:
    typestr, shape = interface["typestr"], tuple(interface["shape"])
    if type(interface["data"]) is not tuple:
        return Layout(name, "foreign", opaque=f"{name} hands out a buffer, not an address")
    kind, itemsize = _INTERFACE_KINDS.get(typestr[1]), int(typestr[2:].partition("[")[0])
    dtype = f"{kind}{8 * itemsize}" if kind else "bool" if typestr[1] == "b" else typestr
    strides = tuple(interface.get("strides") or contiguous_strides(shape, itemsize))
    address, read_only = interface["data"]
    return Layout(
        name, "foreign", device, dtype, shape, strides, itemsize, address, writable=not read_only
    )


def _dlpack_device(kind: int, index: int) -> str:
    if kind in _DLPACK_HOST:
        return "cpu"
    return f"cuda:{index}" if kind in _DLPACK_CUDA else f"dlpack{kind}:{index}"


def _from_dlpack(name: str, obj: Any) -> Layout:
    device = _dlpack_device(*obj.__dlpack_device__())
    # Stream -1 asks the producer not to synchronise. The unconsumed capsule frees itself.
    capsule = obj.__dlpack__() if device == "cpu" else obj.__dlpack__(stream=-1)
    return _from_capsule(name, capsule)


def _from_capsule(name: str, capsule: Any) -> Layout:
    label = _capsule_name(capsule)
    if label not in _HEADERS:
        return Layout(name, "foreign", opaque="the capsule is used up, or holds no tensor")
    tensor = _DLTensor.from_address(_capsule_pointer(capsule, label) + _HEADERS[label])
    device = _dlpack_device(tensor.device_type, tensor.device_id)
    shape, itemsize = tuple(tensor.shape[: tensor.ndim]), tensor.bits * tensor.lanes // 8
    strides = contiguous_strides(shape, itemsize)
    if tensor.strides:
        strides = tuple(step * itemsize for step in tensor.strides[: tensor.ndim])
    kind = _DLPACK_KINDS.get(tensor.code)
    dtype = f"{kind}{tensor.bits}" if kind else "bool"
    address = tensor.data + tensor.byte_offset
    return Layout(name, "foreign", device, dtype, shape, strides, itemsize, address)


class Foreign(Backend):
    def claims(self, cls: type) -> bool:
        """Only an installed library's classes: asking the user's own would run their code."""
        if not offers_protocol(cls):
            return _is_capsule(cls)
        file = getattr(sys.modules.get(module_of(cls)), "__file__", None) or ""
        return "site-packages" in file or "dist-packages" in file

    def layout(self, obj: Any) -> Layout:
        cls = type(obj)
        name = type_name(cls)
        if _is_capsule(cls):
            layout = _from_capsule(name, obj)
        elif class_attribute(cls, "__array_interface__") is not None:
            layout = _from_interface(name, obj.__array_interface__, "cpu")
        elif class_attribute(cls, "__dlpack__") is not None:
            layout = _from_dlpack(name, obj)
        else:
            # This interface names no device, and CUDA's addresses are unique across them.
            layout = _from_interface(name, obj.__cuda_array_interface__, "cuda:0")
        if layout.address is not None:
            low, high = layout.extent
            layout.allocation, layout.allocation_bytes = low, high - low
        return layout


FOREIGN = Foreign()
