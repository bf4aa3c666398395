"""Audit hooks. The tool's own `id` and `sys._getframe` raise events, also in a hook's probes."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any

from .originals import Originals, on_arguments

Hook = Callable[[str, tuple[Any, ...]], object]
_PACKAGE = f"{__name__.partition('.')[0]}."


def _guarded(hook: Hook) -> tuple[Hook]:
    """It hears neither of the tool's Python code nor of itself, which would never end."""
    thread = threading.local()

    def guarded(event: str, arguments: tuple[Any, ...]) -> None:
        if getattr(thread, "is_inside", False):
            return
        try:
            thread.is_inside = True
            caller = sys._getframe().f_back
            module = caller.f_globals.get("__name__") if caller else None
            if not (isinstance(module, str) and module.startswith(_PACKAGE)):
                hook(event, arguments)
        finally:
            thread.is_inside = False

    return (guarded,)


def guard_hooks(module: Any, originals: Originals) -> None:
    on_arguments(module, "addaudithook", _guarded)
