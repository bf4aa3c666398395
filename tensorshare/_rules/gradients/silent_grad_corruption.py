"""Data saved for backward was changed where autograd cannot see it."""

from __future__ import annotations

from typing import NamedTuple

from ..._fixes import edits
from ..._model.source import Kind, Site
from ..._trace.allocations import Notes
from ..._trace.events import Backward, Observation, Operation, Write
from ..._trace.references import Link
from ..base import Rule, at, changed_at

MAX_BRIDGES = 8


class Bridge(NamedTuple):
    site: Site
    library: str  # of its result
    clock: int


class SilentGradCorruption(Rule):
    name = "silent-grad-corruption"
    tensors_only = True

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._bridges = Notes[tuple[Bridge, ...]]()

    def wants(self, site: Site) -> bool:
        return site.kind is not Kind.OPERATOR

    def operation(self, operation: Operation) -> None:
        """Remember the last bridges that gave the memory another version counter."""
        for source, result, *_ in operation.conversions:
            if result.allocation is not None and result.allocation is source.allocation:
                bridges = result.owner != source.owner or operation.name in ("numpy", "data")
                if bridges and result.layout:
                    bridge = Bridge(operation.site, result.layout.library, result.clock)
                    earlier = self._bridges.get(result.allocation) or ()
                    self._bridges.put(result.allocation, (*earlier, bridge)[-MAX_BRIDGES:])

    def write(self, write: Write) -> None:
        steps = write.target.lineage()
        if any(step.link is Link.VIEW and step.site.name == "data" for step in steps):
            self.sampler.look_closer(write.site)

    def backward(self, backward: Backward) -> None:
        # Backward ended without autograd's own error, so it saw none of these writes.
        for saved in backward.saved:
            if not saved.changed:
                continue
            past = saved.writes[0]
            is_swapped = past.site.name == "data"
            known = () if is_swapped else self._bridges.get(saved.allocation) or ()
            crossed = [bridge for bridge in known if bridge.clock <= past.clock] or known
            bridge = crossed[-1] if crossed else None
            shape = f"{saved.layout.dtype} {list(saved.layout.shape or ())}"
            story = [
                bridge and at(bridge.site, "shared", "autograd does not see writes across this"),
                changed_at(past, len(saved.writes)),
                at(backward.site, "backward", f"{saved.node} used the changed {shape} tensor"),
            ]
            fix = edits.Fix("make this write after backward, or to a copy")
            if is_swapped:
                fix = edits.Fix("replace `.data` only after backward has run")
            is_an_update = saved.allocation.trained  # a copy would stop the training
            if bridge and bridge.site.name != "data" and not is_an_update:
                fix = edits.copy_at(bridge.site, bridge.library)
            message = "a tensor saved for backward was changed, so the gradients are wrong"
            self.report(past.site, message, story, fix)
