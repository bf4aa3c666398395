"""A debugger for memory sharing in PyTorch and NumPy programs.

PYTEST_DONT_REWRITE: under `tensorshare explain -m pytest`, pytest finds this already imported.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._analysis.comparison import Comparison
    from ._analysis.verdicts import Gradient, Memory
    from ._backends.compare import compare
    from ._backends.sharing import sharing
    from ._integrations.decorator import explain
    from ._integrations.ipython import load_ipython_extension, unload_ipython_extension
    from ._routes.advice import advise

__all__ = [
    "Comparison",
    "Gradient",
    "Memory",
    "advise",
    "compare",
    "explain",
    "load_ipython_extension",
    "sharing",
    "unload_ipython_extension",
]

# Loaded on first use: pytest imports this package in every run, wanted or not.
_HOMES = {
    "Comparison": "_analysis.comparison",
    "Gradient": "_analysis.verdicts",
    "Memory": "_analysis.verdicts",
    "advise": "_routes.advice",
    "compare": "_backends.compare",
    "explain": "_integrations.decorator",
    "load_ipython_extension": "_integrations.ipython",
    "sharing": "_backends.sharing",
    "unload_ipython_extension": "_integrations.ipython",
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
