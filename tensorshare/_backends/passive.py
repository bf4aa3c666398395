"""Reading attributes without running a property, `__getattr__` or any other code of the user's."""

from __future__ import annotations

import sys
import types
from collections import ChainMap, UserDict
from typing import Any

from .._model.source import Kind, Site
from .base import class_attribute, inherits

MISSING: Any = object()
_SLOT = types.MemberDescriptorType
_NAMESPACE = (types.GetSetDescriptorType, _SLOT)
MODULE_TABLES = ("_parameters", "_buffers", "_modules")


def namespace(obj: Any) -> dict[str, Any]:
    descriptor = class_attribute(type(obj), "__dict__")
    if type(descriptor) in _NAMESPACE:
        found = descriptor.__get__(obj)
        if type(found) is dict:
            return found
    return {}


def attribute(obj: Any, name: str, default: Any = MISSING) -> Any:
    """What is stored under a name on the object itself."""
    stored = namespace(obj)
    if name in stored:
        return stored[name]
    descriptor = class_attribute(type(obj), name)
    if type(descriptor) is _SLOT:
        try:
            return descriptor.__get__(obj)
        except AttributeError:
            return default
    if is_module(obj):
        for table in MODULE_TABLES:
            parts: Any = stored.get(table)
            if inherits(type(parts), dict) and dict.__contains__(parts, name):
                return dict.__getitem__(parts, name)
    return default


def is_read_only(obj: Any, name: str) -> bool:
    """A property with no setter, or a field of a named tuple or a frozen dataclass."""
    cls = type(obj)
    descriptor = class_attribute(cls, name)
    if type(descriptor) is property:
        return descriptor.fset is None
    options = class_attribute(cls, "__dataclass_params__")
    return inherits(cls, tuple) or (options is not None and attribute(options, "frozen") is True)


def entries(mapping: Any) -> dict[Any, Any]:
    """What a dict, `UserDict` or `ChainMap` stores. Any other mapping would have to be asked."""
    cls = type(mapping)
    if inherits(cls, dict):
        return dict(dict.items(mapping))
    if inherits(cls, UserDict):
        return entries(attribute(mapping, "data"))
    maps = attribute(mapping, "maps") if inherits(cls, ChainMap) else None
    found: dict[Any, Any] = {}
    for inner in reversed(maps) if type(maps) is list else ():
        found.update(entries(inner))
    return found


def method(obj: Any, name: str) -> Any:
    """What `obj.name(...)` would call, unbound."""
    found = attribute(obj, name)
    if found is MISSING:
        owner = obj if inherits(type(obj), type) else type(obj)
        found = class_attribute(owner, name)
    return found.__func__ if type(found) in (staticmethod, classmethod) else found


def library_class(module: str, name: str) -> type | None:
    """A class of a library that the program has imported."""
    loaded = sys.modules.get(module)
    return None if loaded is None else loaded.__dict__.get(name)


def is_module(obj: Any) -> bool:
    cls = library_class("torch.nn.modules.module", "Module")
    return cls is not None and inherits(type(obj), cls)


def has_tables_of(model: Any, other: Any) -> bool:
    """As a shallow copy has, whose parameters and layers are the other's very own."""
    tables = namespace(model).get("_parameters")
    return tables is not None and tables is namespace(other).get("_parameters")


def is_optimizer(obj: Any) -> bool:
    cls = library_class("torch.optim.optimizer", "Optimizer")
    return cls is not None and inherits(type(obj), cls)


def key_fetched(place: Site, key: object) -> object:
    """For `a.b += c` or `a[k] += c`. `key` is the value of `k`, if that is a plain name."""
    if place.kind is Kind.STORE_ATTRIBUTE:
        return place.name
    return place.index.literal if place.index and place.index.slot < 0 else key


def about_to_fetch(place: Site, owner: Any, key: object) -> object:
    """What such a statement will update, or MISSING."""
    key = key_fetched(place, key)
    tensor = library_class("torch._C", "TensorBase") if place.name == "grad" else None
    if tensor is not None and inherits(type(owner), tensor):
        with sys.modules["torch"]._C.DisableTorchFunction():
            return owner.grad if owner.is_leaf else MISSING
    if place.kind is Kind.STORE_ATTRIBUTE:
        return attribute(owner, place.name)
    if type(key) is not str and type(key) is not int:
        return MISSING
    if issubclass(type(owner), dict):
        return dict.get(owner, key, MISSING)
    if (type(owner) is list or type(owner) is tuple) and type(key) is int:
        return owner[key] if -len(owner) <= key < len(owner) else MISSING
    return MISSING
