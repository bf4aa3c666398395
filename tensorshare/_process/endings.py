"""The ways out of a process that skip Python's own clean-up: signals, `os._exit` and `os.exec*`."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from .._system.processes import FATAL_SIGNALS

_exit = os._exit
_signal = signal.signal
_getsignal = signal.getsignal
_before_exit: list[Callable[[int], int | None]] = []
_before_exec: list[Callable[[], object]] = []
_before_signal: list[Callable[[int], object]] = []


def before_exit(action: Callable[[int], int | None]) -> None:
    """The action is given the status. If it returns a number, that replaces a status of 0."""
    _before_exit[:] = [action]
    os._exit = _exit_after_action  # type: ignore[assignment]


def _exit_after_action(status: int) -> None:
    try:
        verdict = _before_exit.pop()(status) if _before_exit else None
        status = status or verdict or 0
    finally:
        _exit(status)


def before_exec(action: Callable[[], object]) -> None:
    """The other `os.exec*` functions end in these two. The process goes on if the call fails."""
    if not _before_exec:
        os.execv = _after_action(os.execv)
        os.execve = _after_action(os.execve)
    _before_exec[:] = [action]


def _after_action(execute: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(execute)
    def replace_process(path: Any, *args: object, **kwargs: object) -> object:
        # execvp tries each folder of PATH in turn.
        if not isinstance(path, str | bytes | os.PathLike) or os.access(path, os.X_OK):
            _before_exec[0]()
        try:
            return execute(path, *args, **kwargs)
        except BaseException as error:  # a bare raise leaves this frame out of the traceback
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise

    return replace_process


def _terminate(number: int, frame: FrameType | None) -> None:
    try:
        for action in _before_signal:
            action(number)
    finally:
        die_of(number)


def die_of(number: int) -> None:
    _signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _as_default(handler: Any) -> Any:
    return signal.SIG_DFL if handler is _terminate else handler


def before_fatal_signal(action: Callable[[int], object]) -> None:
    """To the program, the handler passes for the default one."""
    _before_signal[:] = [action]

    def set_handler(signalnum: int, handler: Any) -> Any:
        ours = _before_signal and signalnum in FATAL_SIGNALS and handler is signal.SIG_DFL
        return _as_default(_signal(signalnum, _terminate if ours else handler))

    signal.signal = set_handler
    signal.getsignal = lambda signalnum: _as_default(_getsignal(signalnum))
    for number in FATAL_SIGNALS:
        if _getsignal(number) is signal.SIG_DFL:
            _signal(number, _terminate)


def release_fatal_signals() -> None:
    _before_signal.clear()
    for number in FATAL_SIGNALS:
        if _getsignal(number) is _terminate:
            _signal(number, signal.SIG_DFL)


class Interrupted(BaseException):
    """A signal arrived during work that can be left out."""


class Postponed:
    """Holds back Ctrl-C and the fatal signals, so that a report is written whole."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._interrupts = False
        self._earlier: dict[int, Any] = {}

    def __enter__(self) -> Postponed:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, *FATAL_SIGNALS):
                if _getsignal(number) not in (signal.SIG_IGN, None):
                    self._earlier[number] = _signal(number, self._arrived)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            _signal(number, handler)

    def _arrived(self, number: int, frame: FrameType | None) -> None:
        self.signal = self.signal or number
        if self._interrupts:
            self._interrupts = False
            raise Interrupted

    @contextlib.contextmanager
    def interruptible(self) -> Iterator[None]:
        """A signal ends this block early."""
        try:
            self._interrupts = True
            yield
            self._interrupts = False
        except Interrupted:
            pass
