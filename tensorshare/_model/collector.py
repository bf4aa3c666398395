"""Keeps the tool's lasting records away from Python's garbage collector.

A test suite gives the tool a few hundred thousand objects that live as long as the process. Each
full collection would walk them all, and their number alone would bring on more collections.
"""

from __future__ import annotations

import ast
import contextlib
import ctypes
import gc
import threading
from collections.abc import Iterator
from types import MethodType

_untrack = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyObject_GC_UnTrack", ctypes.pythonapi))
_hold = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))


def never_free(obj: object) -> None:
    """For what lasts until the process ends, which then need not take it apart."""
    _hold(obj)


def hide(*objects: object) -> None:
    """For objects that last. A Python method is left, since it crashes if freed while hidden."""
    for obj in objects:
        if gc.is_tracked(obj) and type(obj) is not MethodType:
            _untrack(obj)


def hide_nodes(nodes: list[ast.AST]) -> None:
    """A syntax tree has no circle of references, so counting them is enough to free it."""
    fields = [vars(node) for node in nodes]
    lists = [value for own in fields for value in own.values() if type(value) is list]
    hide(*nodes, *fields, *lists)


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """Collections would rescan the growing tree, and so make large files slower than linear."""
    collecting = gc.isenabled() and threading.active_count() == 1  # others could notice
    try:
        if collecting:
            gc.disable()
        yield
    finally:
        if collecting:
            gc.enable()
