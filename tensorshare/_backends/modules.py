"""The parts of a torch module by their paths, read without running any of its methods."""

from __future__ import annotations

import types
from collections.abc import Iterator
from typing import Any

from .base import inherits
from .closures import names_in
from .passive import is_module, library_class, namespace

MAX_MODULES = 20_000


def _entries(module: object, table: str) -> list[tuple[str, Any]]:
    found: Any = namespace(module).get(table)
    entries = dict.items(found) if inherits(type(found), dict) else ()
    return [(name, item) for name, item in entries if item is not None]


def submodules(root: object) -> Iterator[tuple[str, Any]]:
    """Each with the prefix of its parts' paths. One that is used twice comes twice."""
    pending: list[tuple[str, Any, tuple[int, ...]]] = [("", root, ())]
    for _ in range(MAX_MODULES):
        if not pending:
            return
        prefix, module, above = pending.pop()
        yield prefix, module
        above += (id(module),)
        for name, child in reversed(_entries(module, "_modules")):
            if id(child) not in above:
                pending.append((f"{prefix}{name}.", child, above))


def _tensors(module: object, table: str) -> list[tuple[str, Any]]:
    """A library that makes a module functional may leave placeholders there."""
    cls = library_class("torch", "Tensor")
    found = _entries(module, table)
    return [(name, item) for name, item in found if cls is not None and inherits(type(item), cls)]


def own_parameters(module: object) -> list[tuple[str, Any]]:
    return _tensors(module, "_parameters")


def parameters(root: object) -> Iterator[tuple[str, Any]]:
    for prefix, module in submodules(root):
        for name, parameter in own_parameters(module):
            yield prefix + name, parameter


def own_buffers(module: object) -> list[tuple[str, Any]]:
    return _tensors(module, "_buffers")


def buffers(root: object) -> Iterator[tuple[str, Any]]:
    for prefix, module in submodules(root):
        for name, buffer in own_buffers(module):
            yield prefix + name, buffer


def functions(module: object) -> Iterator[tuple[str, Any, bool]]:
    """Those that it holds, and whether a forward pass would call each, as far as its code shows."""
    methods = (one for cls in type(module).__mro__[:-2] for one in vars(cls).values())
    named = {name for method in methods if _runs_later(method) for name in names_in(method)}
    for name, held in namespace(module).items():
        if type(held) is types.FunctionType:
            yield name, held, name in named or name == "forward"
    for table in ("_forward_hooks", "_forward_pre_hooks"):
        for key, hook in _entries(module, table):
            yield f"{table}[{key}]", hook, True


def _runs_later(method: object) -> bool:
    return type(method) is types.FunctionType and method.__name__ != "__init__"


def reached_by(function: object, held: object) -> list[Any]:
    """The parameters that a function can use through something that it holds."""
    if not is_module(held):
        return trainable_in(held)
    parts = (*_entries(held, "_modules"), *own_parameters(held))
    mentioned = names_in(function)
    if not mentioned & namespace(held).keys() or mentioned & dict(parts).keys():
        return trainable_in(held)
    return []  # it only keeps a record there, as a hook that fills `self.activations` does


def trainable_in(obj: object) -> list[Any]:
    """The parameters of a module, or a parameter itself."""
    if is_module(obj):
        return [parameter for _, parameter in parameters(obj)]
    cls = library_class("torch.nn.parameter", "Parameter")
    return [obj] if cls is not None and inherits(type(obj), cls) else []
