"""Keeps the tool's lasting records away from Python's garbage collector.

A test suite gives the tool a few hundred thousand objects that live as long as the process. Each
full collection would walk them all, and their number alone would bring on more collections.
"""

from __future__ import annotations

import ctypes
import gc
from types import MethodType

_untrack = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyObject_GC_UnTrack", ctypes.pythonapi))


def hide(*objects: object) -> None:
    """For objects that last. A Python method is left, since it crashes if freed while hidden."""
    for obj in objects:
        if gc.is_tracked(obj) and type(obj) is not MethodType:
            _untrack(obj)
