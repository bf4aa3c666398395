"""The rules by name, and their pages. A rule's code is loaded only when it is needed."""

from __future__ import annotations

import functools
import importlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from .._report.model import RuleText

if TYPE_CHECKING:
    from .base import Rule

_FOLDERS = {
    "aliasing": "write-through stale-snapshot",
    "misuse": """lost-write overlapping-write readonly-write dangling-buffer reinterpreted-bytes
        legacy-constructor failed-conversion discarded-result""",
    "gradients": """grad-cut silent-grad-corruption modified-before-backward graph-retained
        reused-graph stale-gradient never-updated stale-optimizer""",
    "models": "accidental-tie broken-tie",
    "devices": "device-dependent device-race stale-capture",
    "audit": "new-effect",
    "hints": "redundant-copy slow-construction oversized-storage",
}
_EMPHASIS = re.compile(r"(?<![\w`*])\*{1,2}(\w[\w -]*)\*{1,2}(?![\w`])")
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


def rule_names(names: Iterable[object]) -> tuple[str, ...]:
    """As they are spelt here, from any letter case. Raises ValueError for one that is unknown."""
    lowered = tuple(str(name).lower() for name in names)
    for name in lowered:
        if name not in RULES:
            raise ValueError(unknown("rule", name, RULES))
    return lowered


def page(name: str) -> str:
    (name,) = rule_names([name])
    return (Path(__file__).parent / "pages" / f"{name}.md").read_text(encoding="utf-8")


def summary(name: str) -> str:
    """The page's first paragraph."""
    return " ".join(page(name).split("\n\n")[1].split())


def _plain(paragraph: str) -> str:
    """Without Markdown, but for the backticks around code."""
    items = (" ".join(item.split()) for item in paragraph.split("\n- "))
    return _EMPHASIS.sub(r"\1", "\n• ".join(items))


def texts() -> dict[str, RuleText]:
    """A description is the prose of a page, up to its first example."""
    found = {}
    for name in RULES:
        paragraphs = page(name).partition("```")[0].split("\n\n")
        prose = "\n\n".join(_plain(part) for part in paragraphs if part.strip()[:1] not in "#")
        found[name] = RuleText(summary(name), prose, page(name))
    return found
