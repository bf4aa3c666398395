"""Whether `copy.deepcopy` would raise on an object, told without running any of its code."""

from __future__ import annotations

import enum
import io
import logging
import types
import weakref
from collections import deque
from typing import Any

from . import backend_of, layout_of
from .base import bases_of, class_attribute, inherits, weak_entry
from .containers import Reach, children, length
from .passive import MISSING, namespace

MAX_VISITS, MAX_WIDTH = 200, 32
# `deepcopy` hands these on as they are.
_KEPT = (
    *(type(None), type(...), bool, int, float, complex, str, bytes, range, type, property),
    *(enum.Enum, types.FunctionType, types.BuiltinFunctionType, types.CodeType, weakref.ref),
    logging.Logger,
)
_KEPT_IDS = frozenset(map(id, _KEPT))
_HOOKS = ("__deepcopy__", "__reduce__", "__reduce_ex__", "__getnewargs__", "__getnewargs_ex__")
_STREAM = io.IOBase.__mro__[1]  # the base of the classes that `open` gives
ByClass = dict[int, tuple[bool, object]]  # by the id of a class, until that dies
_IS_IMMUTABLE_TYPE = 1 << 8  # which a class has only if it was written in C


def refuses_deep_copy(root: object, by_class: ByClass | None = None) -> bool:
    """It holds a lock, a file, a generator or the like, or a tensor that is no leaf.

    The search goes breadth first, since those seldom lie deep, and gives up on a large object.
    With `by_class`, the first instance of a class that is asked about answers for all the others.
    """
    refuses = _search(root, {} if by_class is None else by_class)
    if by_class is not None and length(root) is None and id(type(root)) not in by_class:
        by_class[id(type(root))] = refuses, weak_entry(type(root), by_class)
    return refuses


def _search(root: object, by_class: ByClass) -> bool:
    pending = deque([root])
    entered: dict[int, object] = {}
    while pending and len(entered) < MAX_VISITS:
        obj = pending.popleft()
        if id(obj) in entered:
            continue
        entered[id(obj)] = obj
        refuses, is_known = by_class.get(id(type(obj)), (False, None))
        parts = [] if is_known else _parts_of(obj)
        if refuses or parts is None:
            return True
        pending.extend(part for part in parts if _may_refuse(part))
    return False


def _may_refuse(obj: Any) -> bool:
    if id(type(obj)) in _KEPT_IDS or obj is MISSING:
        return False
    return not inherits(type(obj), dict) or dict.__len__(obj) > 0  # a module has a dozen empty ones


def _parts_of(obj: Any) -> list[Any] | None:
    """What a deep copy would go on to copy. None if it would raise here."""
    cls = type(obj)
    backend = backend_of(obj)
    if backend is not None:
        layout = layout_of(obj, backend)
        if layout.library == "torch":
            return None if layout.requires_grad and not layout.is_leaf else []
        return None if layout.library == "buffer" and _hides_its_state(cls) else []
    if not _KEPT_IDS.isdisjoint(map(id, bases_of(cls))):
        return []
    if cls is types.MethodType:
        return [obj.__self__]
    attributes = list(namespace(obj).values())
    if not any(inherits(cls, base) for base in (dict, list, tuple, set, frozenset, deque)):
        if _hides_its_state(cls):
            return None
        if attributes:
            return attributes
    return attributes + [item for _, item in children(obj, MAX_WIDTH, Reach.OBJECTS) or ()]


def _hides_its_state(cls: type) -> bool:
    """It is written in C, and does not say how it is to be copied. A file says so only to raise."""
    if inherits(cls, _STREAM):
        return not inherits(cls, io.BytesIO) and not inherits(cls, io.StringIO)
    bases = bases_of(cls)[:-1]
    flags = type.__dict__["__flags__"]
    native = [base for base in bases if flags.__get__(base) & _IS_IMMUTABLE_TYPE]
    if not any(base.__basicsize__ > object.__basicsize__ for base in native):
        return False
    return all(class_attribute(cls, hook) is class_attribute(object, hook) for hook in _HOOKS)
