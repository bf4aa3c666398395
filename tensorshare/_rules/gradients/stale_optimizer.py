"""An optimizer steps tensors that the model no longer uses."""

from __future__ import annotations

from collections.abc import Iterator

from ..._fixes import edits
from ..._report.model import Finding
from ..base import Rule, at, maybe_at


class StaleOptimizer(Rule):
    name = "stale-optimizer"

    def conclusions(self) -> Iterator[Finding]:
        ledger = self.run.ledger()
        for optimizer in ledger.optimizers:
            mismatch, made, step = optimizer.mismatch, optimizer.made, optimizer.step
            if mismatch is None or step is None or not mismatch.has_lasted:
                continue
            if all(one.cut and one.identity not in ledger.models.replaced for one in mismatch.idle):
                continue  # grad-cut tells their story
            replacements = (ledger.models.replaced.get(one.identity) for one in mismatch.idle)
            _, replaced = next(filter(None, replacements), ("", None))
            reach = f"it reaches {len(mismatch.orphans)} tensor(s) that no optimizer steps"
            story = [
                maybe_at(made, "made", f"{len(mismatch.idle)} of its tensors get no gradient"),
                maybe_at(replaced, "replaced", "the model has other tensors from here on"),
                at(mismatch.backward, "backward", reach),
                at(step, "stepped"),
            ]
            name = optimizer.name
            fix = f"make `{name}` from the model's parameters after they were last replaced"
            message = f"`{name}` steps tensors that the model no longer uses"
            yield self.finding(made or step, message, story, edits.Fix(fix))
