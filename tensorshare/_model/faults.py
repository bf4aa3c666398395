"""Tells a fault in the tool from an exception of the program's that surfaced inside the tool.

Python runs a signal handler in whichever frame is executing, ours included. What the handler
raises, such as the TimeoutError of an alarm, must go on to the program.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import functools
import os
import sys
from collections.abc import Callable
from types import CodeType, FrameType, TracebackType
from typing import TypeVar

T = TypeVar("T")
OWN_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_LIBRARIES = ("builtins", "torch", "numpy", "jax", "jaxlib", "tensorflow", "pandas", "pyarrow")
_VARARGS = 0x4
MAX_ERRORS = 20


def _handler_code() -> set[CodeType]:
    found = set()
    for number in _signal.valid_signals():
        handler = _signal.getsignal(number)
        while isinstance(handler, functools.partial):
            handler = handler.func
        function = getattr(handler, "__func__", handler)
        found.add(getattr(function, "__code__", None))
    return {code for code in found if code is not None}


def _was_given_its_caller(frame: FrameType, caller: FrameType) -> bool:
    """A handler's second argument is the frame that it interrupted."""
    code = frame.f_code
    count = code.co_argcount + code.co_kwonlyargcount + bool(code.co_flags & _VARARGS)
    for name in code.co_varnames[:count]:
        argument = frame.f_locals.get(name)
        given = argument if type(argument) is tuple else (argument,)
        if any(one is caller for one in given):
            return True
    return False


def is_programs(error: BaseException) -> bool:
    package = type(error).__module__.partition(".")[0]
    if package not in _LIBRARIES and package not in sys.stdlib_module_names:
        return not package.startswith("tensorshare")  # as from another thread, to stop this one
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        frame = trace.tb_next.tb_frame
        if not frame.f_code.co_filename.startswith(OWN_FOLDER):
            if _was_given_its_caller(frame, trace.tb_frame) or frame.f_code in _handler_code():
                return True
        trace = trace.tb_next
    return False


def reraise_if_programs(error: BaseException) -> None:
    if is_programs(error):
        raise error


def without_own_frames(trace: TracebackType | None) -> TracebackType | None:
    kept = []
    while trace is not None:
        if not trace.tb_frame.f_code.co_filename.startswith(OWN_FOLDER):
            kept.append(trace)
        trace = trace.tb_next
    for link in reversed(kept):
        link.tb_next = trace
        trace = link
    return trace


class Faults:
    """A fault in the tool is reported, and never reaches the program."""

    def __init__(self) -> None:
        self.errors: dict[str, None] = {}

    def guarded(self, action: Callable[..., T], *arguments: object) -> T | None:
        try:
            return action(*arguments)
        except Exception as error:
            self.record(error)
            return None

    def record(self, error: Exception) -> None:
        """Raises again what is not ours to keep."""
        if isinstance(error, RecursionError):
            raise error
        reraise_if_programs(error)
        if "RecursionError" in str(error):  # ctypes wraps it
            raise RecursionError from None
        trace = error.__traceback__
        while trace is not None and trace.tb_next is not None:
            trace = trace.tb_next
        where = f"{trace.tb_frame.f_code.co_qualname}, line {trace.tb_lineno}" if trace else ""
        if len(self.errors) < MAX_ERRORS:
            self.errors[f"{type(error).__name__}: {str(error)[:200]} (in {where})"] = None
