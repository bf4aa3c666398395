"""`write-through` and `stale-snapshot`: the divergences that the signs call harmful."""

from __future__ import annotations

from collections.abc import Iterator

from ..._fixes import edits
from ..._model.source import Site
from ..._report.model import Finding, finding_key
from ..._trace.events import Operation, StaleFile
from ..._trace.libraries import UseAfterChange
from ..._trace.values import Sort
from ..base import Rule, at, changed_at
from . import handed_over, overwritten, verdicts
from .signs import STALE_SNAPSHOT, WRITE_THROUGH, is_routine

MAX_SUSPECTS = 50


class _Divergent(Rule):
    @property
    def count(self) -> int:
        return len(self.run.divergences()) + super().count

    def _told(self, *, certain: bool) -> list[Finding]:
        found, suspects = verdicts.judge(tuple(self.run.divergences()), self.sampler.clock)
        if not self.tells_of_routine:
            suspects = [s for s in suspects if not is_routine(s.divergence, s.reading)]
        suspects = suspects[:MAX_SUSPECTS]
        own = [one for one in (found if certain else suspects) if one.rule == self.name]
        for one in own if certain else ():
            self.run.draw_harm(one.divergence)
        return [verdicts.told(one, self.offers_alternatives) for one in own]

    def conclusions(self) -> Iterator[Finding]:
        return iter(self._told(certain=True))

    def suspects(self) -> list[Finding]:
        return self._told(certain=False)


class WriteThrough(_Divergent):
    name = WRITE_THROUGH

    def use_after_change(self, use: UseAfterChange) -> None:
        self.report_suspect(use.change.call, *handed_over.told(use), handed_over.DOUBT)

    def suspects(self) -> list[Finding]:
        """Of two stories of one library's write, a finding goes first, and then the call's own."""
        found, _ = verdicts.judge(tuple(self.run.divergences()), self.sampler.clock)
        writes = {one.divergence.write.site for one in found}
        at_calls = [story for call, story in self._doubted.items() if call not in writes]
        told = set() if self.offers_alternatives else set(map(finding_key, at_calls))
        return [*(one for one in super().suspects() if finding_key(one) not in told), *at_calls]


class StaleSnapshot(_Divergent):
    name = STALE_SNAPSHOT

    def stale_file(self, stale: StaleFile) -> None:
        self.report(stale.mapped, *overwritten.told(stale), is_urgent=stale.has_shrunk)

    def wants(self, site: Site) -> bool:
        return site.name == "load_state_dict"

    def operation(self, operation: Operation) -> None:
        """An optimizer hands out the very dicts of its state, so no array in them has a fork."""
        optimizer, saved = operation.receiver, next(iter(operation.arguments), None)
        if optimizer is None or optimizer.sort is not Sort.OPTIMIZER or saved is None:
            return
        kept = saved.origin.root if saved.origin else None
        if kept is None or kept.site.name != "state_dict":
            return
        own = {member.allocation for member in optimizer.members}
        shared = filter(None, own.intersection(member.allocation for member in saved.members))
        steps = (past for allocation in shared for past in allocation.log if not past.is_unseen)
        step = next((past for past in steps if past.clock > kept.clock), None)
        if step is not None:
            story = [
                at(kept.site, "kept", "it holds the optimizer's own tensors"),
                changed_at(step),
                at(operation.site, "read", "it restores nothing"),
            ]
            fix = edits.replace(kept.site, edits.deep_copy(kept.site, kept.site.code))
            self.report(kept.site, f"`{saved.text}` changed after it was kept", story, fix)
