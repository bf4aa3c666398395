"""`write-through` and `stale-snapshot`: the divergences that the signs call harmful."""

from __future__ import annotations

from collections.abc import Iterator

from ..._report.model import Finding
from ..base import Rule
from . import verdicts
from .signs import STALE_SNAPSHOT, WRITE_THROUGH, is_routine

MAX_SUSPECTS = 50


class _Divergent(Rule):
    @property
    def count(self) -> int:
        return len(self.run.divergences())

    def _told(self, *, certain: bool) -> list[Finding]:
        found, suspects = verdicts.judge(tuple(self.run.divergences()), self.sampler.clock)
        if not self.offers_alternatives:  # `bisect` tries whatever might be the cause
            suspects = [s for s in suspects if not is_routine(s.divergence, s.reading)]
        suspects = suspects[:MAX_SUSPECTS]
        own = [one for one in (found if certain else suspects) if one.rule == self.name]
        return [verdicts.told(one, self.offers_alternatives) for one in own]

    def conclusions(self) -> Iterator[Finding]:
        return iter(self._told(certain=True))

    def suspects(self) -> list[Finding]:
        return self._told(certain=False)


class WriteThrough(_Divergent):
    name = WRITE_THROUGH


class StaleSnapshot(_Divergent):
    name = STALE_SNAPSHOT
