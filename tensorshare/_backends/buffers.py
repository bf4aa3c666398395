"""Anything with the buffer protocol: bytes, bytearray, array.array, memoryview, mmap, ctypes."""

from __future__ import annotations

import ctypes
import types
from typing import Any

from .._model.layout import Layout
from .base import Backend, class_attribute, type_name


class _View(ctypes.Structure):
    """Py_buffer. A memoryview does not tell the address of read-only or strided memory."""

    _fields_ = (
        ("address", ctypes.c_void_p),
        ("owner", ctypes.c_void_p),
        ("length", ctypes.c_ssize_t),
        ("rest", ctypes.c_byte * 96),
    )


_STRIDED_READ_ONLY = 0x11C
# Private prototypes: setting argtypes on ctypes.pythonapi would change them for the program too.
_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p, ctypes.c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
_release = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyBuffer_Release", ctypes.pythonapi))
_has_buffer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object)(
    ("PyObject_CheckBuffer", ctypes.pythonapi)
)
_KINDS = {"bhilqn": "int", "BHILQNc": "uint", "efd": "float"}


def exports_buffer(obj: Any) -> bool:
    written_in_python = type(class_attribute(type(obj), "__buffer__")) is types.FunctionType
    return not written_in_python and bool(_has_buffer(ctypes.py_object(obj)))


def address_and_length(obj: Any) -> tuple[int, int]:
    view = _View()
    _acquire(ctypes.py_object(obj), ctypes.addressof(view), _STRIDED_READ_ONLY)
    try:
        return view.address or 0, view.length
    finally:
        _release(ctypes.addressof(view))


def _dtype(code: str, itemsize: int) -> str:
    letter = code.lstrip("@=<")
    for letters, kind in _KINDS.items():
        if len(letter) == 1 and letter in letters:
            return f"{kind}{8 * itemsize}"
    return "bool" if letter == "?" else code


class Buffers(Backend):
    def layout(self, obj: Any) -> Layout:
        # An export that outlived this call would make the owner's next resize raise.
        with memoryview(obj) as view:
            layout = Layout(
                type_name(type(obj)),
                "buffer",
                "cpu",
                _dtype(view.format, view.itemsize),
                view.shape,
                view.strides,
                view.itemsize,
                address_and_length(view)[0],
                writable=not view.readonly,
            )
            owner = view.obj
            with memoryview(view if owner is None else owner) as whole:
                if whole.contiguous:
                    layout.allocation, layout.allocation_bytes = address_and_length(whole)
                else:
                    low, high = layout.extent
                    layout.allocation, layout.allocation_bytes = low, high - low
        return layout

    def owner(self, obj: Any) -> Any:
        return obj.obj if type(obj) is memoryview else obj


BUFFERS = Buffers()
