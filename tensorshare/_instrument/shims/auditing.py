"""Audit hooks. The tool's own `id` and `sys._getframe` raise events, also in a hook's probes."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any

from ..._model.faults import is_own
from .originals import Originals, on_arguments

Hook = Callable[[str, tuple[Any, ...]], object]


def _guarded(hook: Hook) -> tuple[Hook]:
    """It hears neither of the tool's Python code nor of itself, which would never end."""
    thread = threading.local()

    def guarded(event: str, arguments: tuple[Any, ...]) -> None:
        if getattr(thread, "is_inside", False):
            return
        try:
            thread.is_inside = True
            caller = sys._getframe().f_back
            if caller is None or not is_own(caller):
                hook(event, arguments)
        finally:
            thread.is_inside = False

    return (guarded,)


def guard_hooks(module: Any, originals: Originals) -> None:
    on_arguments(module, "addaudithook", _guarded)
