"""A debugger for memory sharing in PyTorch and NumPy programs.

PYTEST_DONT_REWRITE: under `tensorshare explain -m pytest`, pytest finds this already imported.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._advice.advice import advise
    from ._api.decorator import explain
    from ._api.gradients import gradients
    from ._api.ipython import load_ipython_extension, unload_ipython_extension
    from ._api.watching import watch
    from ._backends.compare import compare
    from ._backends.sharing import sharing
    from ._model.comparison import Comparison
    from ._model.verdicts import Gradient, Memory

__all__ = [
    "Comparison",
    "Gradient",
    "Memory",
    "advise",
    "compare",
    "explain",
    "gradients",
    "load_ipython_extension",
    "sharing",
    "unload_ipython_extension",
    "watch",
]

# Loaded on first use: pytest imports this package in every run, wanted or not.
_HOMES = {
    "Comparison": "_model.comparison",
    "Gradient": "_model.verdicts",
    "Memory": "_model.verdicts",
    "advise": "_advice.advice",
    "compare": "_backends.compare",
    "explain": "_api.decorator",
    "gradients": "_api.gradients",
    "load_ipython_extension": "_api.ipython",
    "sharing": "_backends.sharing",
    "unload_ipython_extension": "_api.ipython",
    "watch": "_api.watching",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(
            importlib.import_module(f".{_HOMES[name]}", __name__), name
        )
        return value

    def __dir__() -> list[str]:
        return list(__all__)
