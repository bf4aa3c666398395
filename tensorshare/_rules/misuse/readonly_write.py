"""A write reached memory that its owner declares read-only."""

from __future__ import annotations

from ..._fixes import edits
from ..._trace.allocations import How
from ..._trace.events import Write
from ..base import Rule, at


class ReadonlyWrite(Rule):
    name = "readonly-write"
    urgent = True

    def before_write(self, write: Write) -> None:
        lent = write.target.read_only
        if lent is None or not write.layout.size or self.has_reported(lent.site):
            return
        story = [
            at(lent.site, "shared", "the source is read-only, and the result does not enforce it"),
            at(write.site, "written", stack=self.run.stack()),
        ]
        message = f"the write to `{write.target.site.text}` went into read-only memory"
        self.report(lent.site, message, story, edits.copy_at(lent.site, write.layout.library))

    def write(self, write: Write) -> None:
        if write.how is How.HIDDEN:
            self.before_write(write)
