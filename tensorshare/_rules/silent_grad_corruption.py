"""Data saved for backward was changed where autograd cannot see it."""

from __future__ import annotations

from .._evidence.events import Backward, Operation, Write
from .._evidence.values import Link
from . import fixes
from .base import Rule, at, changed_at


class SilentGradCorruption(Rule):
    name = "silent-grad-corruption"

    def operation(self, operation: Operation) -> None:
        """Remember the last bridge that gave the memory a second version counter."""
        for source, result, *_ in operation.conversions:
            if result.allocation is not None and result.allocation is source.allocation:
                bridges = result.owner != source.owner or operation.name in ("numpy", "data")
                if bridges and result.layout:
                    result.allocation.notes["bridge"] = operation.site, result.layout.library

    def write(self, write: Write) -> None:
        steps = write.target.lineage()
        if any(step.link is Link.VIEW and step.site.name == "data" for step in steps):
            self.run.look_closer(write.site)

    def backward(self, backward: Backward) -> None:
        # Backward ended without autograd's own error, so it saw none of these writes.
        for saved in backward.saved:
            if not saved.changed:
                continue
            past, bridge = saved.writes[0], saved.allocation.notes.get("bridge")
            shape = f"{saved.layout.dtype} {list(saved.layout.shape or ())}"
            story = [
                bridge and at(bridge[0], "shared", "autograd does not see writes across this"),
                changed_at(past, len(saved.writes)),
                at(backward.site, "backward", f"{saved.node} used the changed {shape} tensor"),
            ]
            fix = fixes.Fix("make this write after backward, or to a copy")
            if bridge and bridge[0].name != "data":
                fix = fixes.copy_at(*bridge)
            message = "a tensor saved for backward was changed, so the gradients are wrong"
            self.report(past.site, message, story, fix)
