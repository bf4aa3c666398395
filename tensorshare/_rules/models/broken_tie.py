"""Parameters that were tied came apart, and go on as two."""

from __future__ import annotations

from collections.abc import Iterator

from ..._fixes import edits
from ..base import Judged, Rule, at


class BrokenTie(Rule):
    name = "broken-tie"

    def judged(self) -> Iterator[Judged]:
        for (first, second), tie in self.run.ledger().models.every_tie():
            if tie.parted is None:
                continue
            site = tie.parted.site
            story = [
                at(tie.made, "tied"),
                at(site, "parted", f"`{tie.parted.name}` has two tensors from here on"),
                at(tie.backward, "backward", "they train apart") if tie.backward else None,
            ]
            fix = edits.Fix(f"tie them again after line {site.line}: store `{first}` as `{second}`")
            found = self.finding(site, f"`{first}` and `{second}` are no longer tied", story, fix)
            if sorted(tie.weights[0].shape) != sorted(tie.weights[1].shape):
                yield found, "their shapes now differ, as for a new head"
            else:
                yield found, "" if tie.backward else "no backward pass has reached them since"
