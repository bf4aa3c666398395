"""A CUDA graph was replayed on memory that the program has since replaced or freed."""

from __future__ import annotations

from ..._fixes import edits
from ..._trace.devices import StaleInput
from ..base import Rule, at


class StaleCapture(Rule):
    name = "stale-capture"

    def stale_input(self, stale: StaleInput) -> None:
        site, name = stale.replaced or stale.replayed, f"`{stale.text}`"
        if self.has_reported(site):
            return
        fate = "memory that has been freed" if stale.is_freed else "the old tensor"
        note = f"{name} is another tensor now"
        story = [
            at(stale.used, "captured", f"the graph holds the address that {name} had here"),
            at(stale.replaced, "replaced", note) if stale.replaced else None,
            at(stale.replayed, "replayed", f"it uses {fate}", stale.stack),
        ]
        how = "freed" if stale.is_freed and stale.replaced is None else "replaced"
        message = f"the graph was replayed after {name} had been {how}"
        fix = edits.Fix(
            f"keep {name} for as long as the graph and fill it with `.copy_()`, or capture again"
        )
        if stale.doubt:
            self.report_suspect(site, message, story, fix, stale.doubt)
        else:
            self.report(site, message, story, fix)
