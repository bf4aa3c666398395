"""What kind of thing an object is, from its class alone."""

from __future__ import annotations

import types
from collections import UserDict

from .._capture.annotations import Followed
from .._trace.values import Sort
from . import backend_of, layout_of, sketches
from .base import class_attribute, inherits, module_of, type_name
from .containers import length
from .passive import is_module, is_optimizer, library_class
from .wrappers import is_a_wrapper, payload_of

_TEXT = (str, type(None), type(...))
_NUMBERS = (int, float, bool, complex)
_CODE = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.MethodType)
NUMPY_FUNCTIONS = ("ufunc", "_ArrayFunctionDispatcher")
_GRAD_MODES = ("no_grad", "enable_grad", "inference_mode", "autocast", "set_grad_enabled")
_RECORDS = ("SimpleNamespace", "dict_values")


def sort_of(obj: object) -> Sort:
    cls = type(obj)
    home, name = module_of(cls), type_name(cls)
    if backend_of(obj) is not None:
        return Sort.ARRAY
    if any(cls is plain for plain in _TEXT):
        return Sort.TEXT
    if any(cls is plain for plain in _NUMBERS):
        return Sort.NUMBERS
    if home == "numpy" and class_attribute(cls, "itemsize") and class_attribute(cls, "tofile"):
        return Sort.NUMBERS
    if any(inherits(cls, kind) for kind in _CODE) or name in NUMPY_FUNCTIONS:
        return Sort.CODE
    if is_module(obj):
        return Sort.MODULE
    if is_optimizer(obj):
        return Sort.OPTIMIZER
    if (home == "torch" and name == "dtype") or home == "numpy.dtypes":
        return Sort.DTYPE
    if home == "torch" and name == "device":
        return Sort.DEVICE
    if home.startswith("torch.") and name in _GRAD_MODES:
        return Sort.GRAD_MODE
    holds_fields = class_attribute(cls, "__dataclass_fields__") is not None
    if holds_fields or name in _RECORDS or _holds_items(obj):
        return Sort.CONTAINER
    return Sort.OTHER


def _holds_items(obj: object) -> bool:
    return inherits(type(obj), UserDict) or length(obj) is not None


def followed_as(obj: object) -> Followed:
    sort, cls = sort_of(obj), type(obj)
    if sort is Sort.NUMBERS or cls is bytes:
        return Followed.NUMBER
    if sort < Sort.OTHER or cls is range:
        return Followed.PLAIN
    if sort is Sort.MODULE:
        return Followed.MODEL
    if sort is not Sort.ARRAY:
        return Followed.CONTAINER if _holds_items(obj) else Followed.OBJECT
    tensor, ndarray = library_class("torch", "Tensor"), library_class("numpy", "ndarray")
    if tensor is not None and inherits(cls, tensor):
        if sketches.has_own_memory(cls):
            return Followed.TENSOR
        return Followed.FOREIGN if is_a_wrapper(cls) and payload_of(obj) else Followed.OBJECT
    return Followed.NDARRAY if ndarray and inherits(cls, ndarray) else Followed.FOREIGN


def owner_of(obj: object) -> tuple[object, int, int]:
    """For another library's array: what holds its memory, where that starts, and its size."""
    backend = backend_of(obj)
    if backend is not None and backend.lends_from_arrays:
        return backend.owner(obj), 0, 0
    layout = None if backend is None else layout_of(obj, backend)
    if backend is None or layout is None or not layout.allocation:
        return None, 0, 0
    owner = backend.owner(obj)
    return owner, 0 if owner is None else layout.allocation, layout.allocation_bytes
