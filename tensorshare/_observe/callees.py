"""What a callable is, from the object and not from how the program spells it."""

from __future__ import annotations

import functools
import types
from typing import Any

from .._backends.base import class_attribute, inherits, module_of, type_name
from .._backends.passive import MISSING, is_module, namespace
from .._evidence.values import Callee
from .compiling import is_observed

_MEMOISED = type(functools.lru_cache(print))
_C_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)
_C_METHODS += (types.ClassMethodDescriptorType,)  # type: ignore[assignment]


def _callee(name: Any, module: Any, **facts: bool) -> Callee:
    name, module = (text if type(text) is str else "" for text in (name, module))
    return Callee(name, module.partition(".")[0], module, **facts)


def _observed(function: Any) -> bool:
    for _ in range(8):
        if type(function) is types.FunctionType and is_observed(function.__code__):
            return True
        function = namespace(function).get("__wrapped__")
    return False


def identify(obj: Any) -> Callee:
    cls = type(obj)
    if obj is MISSING:
        return Callee("", "", native=False)
    if cls is types.MethodType:
        return identify(obj.__func__)
    if cls is functools.partial:
        return identify(obj.func)
    if cls is types.FunctionType:
        return _callee(obj.__name__, obj.__module__, observed=_observed(obj), native=False)
    if cls is types.BuiltinFunctionType:
        owner = obj.__self__
        home = obj.__module__ or module_of(owner if inherits(type(owner), type) else type(owner))
        return _callee(obj.__name__, home)
    if any(cls is kind for kind in _C_METHODS):
        return _callee(obj.__name__, module_of(obj.__objclass__))
    if inherits(cls, type):
        observed = _observed(class_attribute(obj, "__init__"))
        return _callee(type_name(obj), module_of(obj), observed=observed, is_class=True)
    if type_name(cls) == "tensortype":  # torch.FloatTensor and its siblings are not real classes
        return _callee(obj.__name__, obj.__module__, is_class=True)
    if is_module(obj):
        observed = _observed(class_attribute(cls, "forward"))
        return _callee("forward", module_of(cls), observed=observed, native=False, is_module=True)
    stored, call = namespace(obj), class_attribute(cls, "__call__")
    name, home = stored.get("__name__"), stored.get("__module__") or module_of(cls)
    if type_name(cls) in ("ufunc", "cython_function_or_method"):
        name, home = obj.__name__, "numpy" if type_name(cls) == "ufunc" else obj.__module__
    return _callee(
        name or type_name(cls),
        home,
        observed=_observed(obj) or _observed(call),
        native=type(call) is not types.FunctionType,
        memoised=cls is _MEMOISED,
    )
