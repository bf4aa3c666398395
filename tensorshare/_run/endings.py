"""The ways out of a process that skip Python's own clean-up: SIGTERM and `os._exit`."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable
from typing import Any

_exit, _signal, _getsignal = os._exit, signal.signal, signal.getsignal
_before_exit: list[Callable[[], Any]] = []
_on_sigterm: list[Callable[[], Any]] = []


def before_exit(action: Callable[[], Any]) -> None:
    """An action that returns a number replaces an exit status of 0."""
    _before_exit[:] = [action]
    os._exit = _exit_after_action  # type: ignore[assignment]


def _exit_after_action(status: int) -> None:
    try:
        verdict = _before_exit.pop()() if _before_exit else None
        status = status or verdict or 0
    finally:
        _exit(status)


def _terminate(number: int, frame: Any) -> None:
    _signal(number, signal.SIG_DFL)
    try:
        for action in _on_sigterm:
            action()
    finally:
        signal.raise_signal(number)


def _as_default(handler: Any) -> Any:
    return signal.SIG_DFL if handler is _terminate else handler


def before_sigterm(action: Callable[[], Any]) -> None:
    """To the program, the handler passes for the default one."""
    _on_sigterm[:] = [action]

    def set_handler(signalnum: int, handler: Any) -> Any:
        ours = _on_sigterm and signalnum == signal.SIGTERM and handler is signal.SIG_DFL
        return _as_default(_signal(signalnum, _terminate if ours else handler))

    signal.signal = set_handler
    signal.getsignal = lambda signalnum: _as_default(_getsignal(signalnum))
    if _getsignal(signal.SIGTERM) is signal.SIG_DFL:
        _signal(signal.SIGTERM, _terminate)


def release_sigterm() -> None:
    _on_sigterm.clear()
    if _getsignal(signal.SIGTERM) is _terminate:
        _signal(signal.SIGTERM, signal.SIG_DFL)
