"""`write-through` and `stale-snapshot`: the divergences that the signs call harmful."""

from __future__ import annotations

from collections.abc import Iterator

from ..._report.model import Finding
from ..base import Rule
from . import verdicts
from .signs import STALE_SNAPSHOT, WRITE_THROUGH


class _Divergent(Rule):
    @property
    def count(self) -> int:
        return len(self.run.divergences())

    def conclusions(self) -> Iterator[Finding]:
        found, _ = verdicts.judge(self.run.divergences())
        return (verdicts.told(one) for one in found if one.rule == self.name)

    def suspects(self) -> list[Finding]:
        _, suspects = verdicts.judge(self.run.divergences())
        return [verdicts.told(one) for one in suspects if one.rule == self.name]


class WriteThrough(_Divergent):
    name = WRITE_THROUGH


class StaleSnapshot(_Divergent):
    name = STALE_SNAPSHOT
