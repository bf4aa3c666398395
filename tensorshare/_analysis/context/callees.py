"""What a callable is, from the object and not from how the program spells it."""

from __future__ import annotations

import dis
import functools
import sys
import types
import weakref
from typing import Any

from ..._backends.base import class_attribute, inherits, module_of, type_name, weak_entry
from ..._backends.effects import effects_of
from ..._backends.passive import MISSING, is_module, library_class, method, namespace
from ..._backends.sorts import NUMPY_FUNCTIONS
from ..._instrument.units import is_observed
from ..._model.callee import Callee, Effects
from ..._model.source import Site
from ..._model.vocabulary import ARRAY_PACKAGES

MEMOISED = type(functools.lru_cache(print))
_C_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)
_C_METHODS += (types.ClassMethodDescriptorType,)  # type: ignore[assignment]
_LASTING = frozenset(map(id, (types.FunctionType, types.BuiltinFunctionType, type)))
_METHODS = frozenset(map(id, (types.FunctionType, *_C_METHODS)))
_IDLE_OPERATIONS = frozenset({"RESUME", "NOP", "LOAD_CONST", "RETURN_VALUE", "RETURN_CONST"})


def _callee(name: Any, module: Any, function: object = None, **facts: bool) -> Callee:
    name, module = (text if type(text) is str else "" for text in (name, module))
    callee = Callee(name, module.partition(".")[0], module)._replace(**facts)  # type: ignore[arg-type]
    if function is not None and not callee.observed:
        callee = callee._replace(effects=effects_of(function, name, module))
    return _shared(callee)


def _bound(callee: Callee) -> Callee:
    return _shared(callee._replace(is_bound=True))


@functools.lru_cache(maxsize=4096)
def _shared(callee: Callee) -> Callee:
    """One record then serves thousands of sites, and the garbage collector has less to walk."""
    return callee


def _is_empty(code: types.CodeType) -> bool:
    """As a callback's hook that is there to be overridden. It has nothing to put a probe in."""
    is_short = len(code.co_code) <= 2 * len(_IDLE_OPERATIONS)
    return is_short and all(one.opname in _IDLE_OPERATIONS for one in dis.get_instructions(code))


def _observed(function: Any) -> bool:
    if type(function) is types.FunctionType and _is_empty(function.__code__):
        return True
    for _ in range(8):
        if type(function) is types.FunctionType and is_observed(function.__code__):
            return True
        function = namespace(function).get("__wrapped__")
    return False


class Callees:
    """Remembers what has been identified, since most sites call one thing."""

    def __init__(self) -> None:
        self._by_id: dict[int, tuple[Callee, object]] = {}
        self._methods: dict[Site, tuple[weakref.ref[type], Callee | None]] = {}

    def of(self, obj: object) -> Callee:
        if type(obj) is types.MethodType:
            return _bound(self.of(obj.__func__))
        known = self._by_id.get(id(obj))
        if known is not None:
            return known[0]
        callee = identify(obj)
        # A weak reference would show on an object of the user's own class.
        if id(type(obj)) in _LASTING:
            self._by_id[id(obj)] = callee, weak_entry(obj, self._by_id)
        elif type_name(type(obj)) in NUMPY_FUNCTIONS:
            if vars(sys.modules["numpy"]).get(callee.name) is obj:
                self._by_id[id(obj)] = callee, obj  # it takes none, and lasts anyway
        return callee

    def of_method(self, call: Site, receiver: Any, is_array: bool) -> Callee:
        cls = type(receiver)
        known = self._methods.get(call)
        if known is None or known[0]() is not cls:
            found = class_attribute(cls, call.name)
            callee = _bound(self.of(found)) if id(type(found)) in _METHODS else None
            # JAX and TensorFlow attach an array's methods under other names.
            if is_array and callee is not None and callee.package in ARRAY_PACKAGES:
                callee = _shared(callee._replace(name=call.name))
            is_instance = not inherits(cls, type) and cls is not types.ModuleType
            known = self._methods[call] = weakref.ref(cls), callee if is_instance else None
        if known[1] is not None:
            return known[1]
        if cls is types.ModuleType:
            return self._in_module(receiver, call.name)
        found = method(receiver, call.name)
        callee = (
            _bound(self.of(found)) if found is class_attribute(cls, call.name) else self.of(found)
        )
        return callee._replace(name=call.name) if is_array and not callee.observed else callee

    def _in_module(self, module: types.ModuleType, name: str) -> Callee:
        """One that a package loads on first use is not there yet, and is taken for its own."""
        found = module.__dict__.get(name, MISSING)
        if found is MISSING:
            return _callee(name, module.__dict__.get("__name__"), native=False)
        return self.of(found)


@functools.lru_cache(maxsize=4096)
def _of_a_c_method(descriptor: Any) -> Callee:
    return _callee(descriptor.__name__, module_of(descriptor.__objclass__), descriptor)


def identify(obj: Any) -> Callee:
    cls = type(obj)
    if obj is MISSING:
        return Callee("", "", native=False)
    if cls is types.MethodType:
        return _bound(identify(obj.__func__))
    if cls is functools.partial:
        callee = identify(obj.func)
        return callee._replace(effects=Effects()) if obj.args else callee
    if cls is types.FunctionType:
        return _callee(obj.__name__, obj.__module__, obj, observed=_observed(obj), native=False)
    if cls is types.BuiltinFunctionType:
        owner = obj.__self__
        home = obj.__module__ or module_of(owner if inherits(type(owner), type) else type(owner))
        is_a_tensors = library_class("torch._C", "TensorBase") in type(owner).__mro__
        return _callee(obj.__name__, home, obj, is_bound=is_a_tensors)
    if any(cls is kind for kind in _C_METHODS):
        return _of_a_c_method(obj)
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
        "" if home == "builtins" else home,  # where C types claim to be, such as f2py's
        obj,
        observed=_observed(obj) or _observed(call),
        native=type(call) is not types.FunctionType,
        memoised=cls is MEMOISED,
    )
