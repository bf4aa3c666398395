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
_COMPILED_CORE = "tensorshare._capture.native"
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
        if not is_own(frame):
            if _was_given_its_caller(frame, trace.tb_frame) or frame.f_code in _handler_code():
                return True
        trace = trace.tb_next
    return False


def reraise_if_programs(error: BaseException) -> None:
    if is_programs(error):
        raise error


class suppressed:
    """As `contextlib.suppress`, but a `TimeoutError` from the program's signal handler goes on."""

    def __init__(self, *kinds: type[Exception]) -> None:
        self._kinds = kinds

    def __enter__(self) -> None:
        return None

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        return isinstance(error, self._kinds) and not is_programs(error)


def is_too_deep(error: Exception) -> bool:
    """ctypes wraps a RecursionError in an error of its own."""
    return isinstance(error, RecursionError) or "RecursionError" in str(error)


def is_own(frame: FrameType) -> bool:
    """A traceback gets frames for the compiled core too, and they name no real file."""
    is_compiled = frame.f_globals.get("__name__") == _COMPILED_CORE
    return is_compiled or frame.f_code.co_filename.startswith(OWN_FOLDER)


def without_own_frames(trace: TracebackType | None) -> TracebackType | None:
    kept = []
    while trace is not None:
        if not is_own(trace.tb_frame):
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
        if is_too_deep(error):
            raise RecursionError from None
        trace = error.__traceback__
        while trace is not None and trace.tb_next is not None:
            trace = trace.tb_next
        where = f"{trace.tb_frame.f_code.co_qualname}, line {trace.tb_lineno}" if trace else ""
        if len(self.errors) < MAX_ERRORS:
            self.errors[f"{type(error).__name__}: {str(error)[:200]} (in {where})"] = None
