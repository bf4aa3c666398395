"""The rules by name, and their pages."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from pathlib import Path

from .base import Rule
from .dangling_buffer import DanglingBuffer
from .discarded_result import DiscardedResult
from .failed_conversion import FailedConversion
from .grad_cut import GradCut
from .graph_retained import GraphRetained
from .legacy_constructor import LegacyConstructor
from .lost_write import LostWrite
from .modified_before_backward import ModifiedBeforeBackward
from .overlapping_write import OverlappingWrite
from .oversized_storage import OversizedStorage
from .readonly_write import ReadonlyWrite
from .redundant_copy import RedundantCopy
from .reinterpreted_bytes import ReinterpretedBytes
from .silent_grad_corruption import SilentGradCorruption
from .slow_construction import SlowConstruction
from .stale_optimizer import StaleOptimizer
from .stale_snapshot import StaleSnapshot
from .write_through import WriteThrough

RULES: dict[str, type[Rule]] = {
    rule.name: rule
    for rule in (
        WriteThrough,
        StaleSnapshot,
        LostWrite,
        OverlappingWrite,
        ReadonlyWrite,
        DanglingBuffer,
        ReinterpretedBytes,
        LegacyConstructor,
        FailedConversion,
        DiscardedResult,
        GradCut,
        SilentGradCorruption,
        ModifiedBeforeBackward,
        GraphRetained,
        StaleOptimizer,
        RedundantCopy,
        SlowConstruction,
        OversizedStorage,
    )
}


def unknown(kind: str, name: str, valid: Iterable[str]) -> str:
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
