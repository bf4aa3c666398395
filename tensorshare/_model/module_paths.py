"""Groups a model's parameters by the modules that their dotted paths name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def grouped_by_module(named: Sequence[tuple[str, T]], most: int) -> dict[str, list[T]]:
    """At the deepest level that gives at most so many groups, or else at the top level."""
    deepest = max((name.count(".") for name, _ in named), default=0)
    groups: dict[str, list[T]] = {}
    for depth in range(max(deepest, 1), 0, -1):
        groups = {}
        for name, item in named:
            parts = name.split(".") if _is_a_path(name) else [name]
            groups.setdefault(".".join(parts[:-1][:depth]) or name, []).append(item)
        if len(groups) <= most:
            break
    return groups


def _is_a_path(name: str) -> bool:
    """A loose tensor goes by the expression that made it."""
    return "(" not in name
