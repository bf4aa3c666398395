"""The rules by name, and their pages. A rule's code is loaded only when it is needed."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .base import Rule

_FOLDERS = {
    "aliasing": "write-through stale-snapshot",
    "misuse": """lost-write overlapping-write readonly-write dangling-buffer reinterpreted-bytes
        legacy-constructor failed-conversion discarded-result""",
    "gradients": """grad-cut silent-grad-corruption modified-before-backward graph-retained
        stale-optimizer accidental-tie broken-tie""",
    "hints": "redundant-copy slow-construction oversized-storage",
}
_FOLDER_OF = {name: folder for folder, names in _FOLDERS.items() for name in names.split()}
RULES = tuple(_FOLDER_OF)


@functools.cache
def load(name: str) -> type[Rule]:
    """`lost-write` is the class `LostWrite` in `misuse/lost_write.py`."""
    folder = _FOLDER_OF[name]
    file = "divergent" if folder == "aliasing" else name.replace("-", "_")
    module = importlib.import_module(f".{folder}.{file}", __package__)
    return getattr(module, name.title().replace("-", ""))


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
    import difflib

    (nearest,) = difflib.get_close_matches(name, list(valid), n=1, cutoff=0)
    return f"unknown {kind} {name!r}; the nearest is {nearest!r}"


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in RULES:
            raise ValueError(unknown("rule", name, RULES))


def page(name: str) -> str:
    check_names([name])
    return (Path(__file__).parent / "pages" / f"{name}.md").read_text(encoding="utf-8")


def summary(name: str) -> str:
    """The page's first paragraph."""
    return " ".join(page(name).split("\n\n")[1].split())
