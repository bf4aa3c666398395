"""Keeps the tool's lasting records away from Python's garbage collector.

A test suite gives the tool a few hundred thousand objects that live as long as the process. Each
full collection would walk them all, and their number alone would bring on more collections.
"""

from __future__ import annotations

import ctypes
import gc

_untrack = ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyObject_GC_UnTrack", ctypes.pythonapi))


def hide(*objects: object) -> None:
    """Only for objects that are never freed: some types crash if they are freed while hidden."""
    for obj in objects:
        if gc.is_tracked(obj):
            _untrack(obj)
