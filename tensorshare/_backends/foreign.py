"""Any other array library, through the array interfaces or DLPack."""

from __future__ import annotations

import sys
from typing import Any

from .._model.layout import Layout, contiguous_strides
from . import dlpack
from .base import Backend, class_attribute, module_of, type_name

_PROTOCOLS = ("__array_interface__", "__cuda_array_interface__", "__dlpack__")
_INTERFACE_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}


def _is_capsule(cls: type) -> bool:
    return (module_of(cls), type_name(cls)) == ("builtins", "PyCapsule")


def offers_protocol(cls: type) -> bool:
    return any(class_attribute(cls, name) is not None for name in _PROTOCOLS)


def is_a_cuda_array(cls: type) -> bool:
    has_interface = class_attribute(cls, "__cuda_array_interface__") is not None
    return has_interface and class_attribute(cls, "__array_interface__") is None


def _from_interface(name: str, interface: dict[str, Any], device: str) -> Layout:
    typestr, shape = interface["typestr"], tuple(interface["shape"])
    if type(interface["data"]) is not tuple:
        return Layout(name, "foreign", opaque=f"{name} hands out a buffer, not an address")
    kind = _INTERFACE_KINDS.get(typestr[1])
    count = int(typestr[2:].partition("[")[0] or 8)  # an object's pointer has no size given
    itemsize = 4 * count if typestr[1] == "U" else count  # characters of four bytes
    dtype = f"{kind}{8 * itemsize}" if kind else "bool" if typestr[1] == "b" else typestr
    strides = tuple(interface.get("strides") or contiguous_strides(shape, itemsize))
    address, read_only = interface["data"]
    return Layout(
        name, "foreign", device, dtype, shape, strides, itemsize, address, writable=not read_only
    )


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
            layout = dlpack.from_capsule(name, obj)
        elif class_attribute(cls, "__array_interface__") is not None:
            layout = _from_interface(name, obj.__array_interface__, "cpu")
        elif class_attribute(cls, "__dlpack__") is not None:
            layout = dlpack.from_producer(name, obj)
            layout.library = "cupy" if module_of(cls) == "cupy" else layout.library
        else:
            # This interface names no device, and CUDA's addresses are unique across them.
            layout = _from_interface(name, obj.__cuda_array_interface__, "cuda")
        if layout.address is not None and layout.allocation is None:
            low, high = layout.extent
            layout.allocation, layout.allocation_bytes = low, high - low
        return layout

    def owner(self, obj: Any) -> Any:
        """Its address tells whether it lies within another array, or a tensor, that is alive."""
        return obj if is_a_cuda_array(type(obj)) and type(obj).__weakrefoffset__ else None


FOREIGN = Foreign()
