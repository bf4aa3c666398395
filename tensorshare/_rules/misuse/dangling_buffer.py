"""The owner moved or freed memory that a live view still points at."""

from __future__ import annotations

from ..._fixes import edits
from ..._model.source import Site
from ..._model.vocabulary import ENDERS
from ..._trace.allocations import Notes
from ..._trace.events import Dangling, Observation
from ..base import Rule, at, sharing_step


class DanglingBuffer(Rule):
    name = "dangling-buffer"

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._told = Notes[Site]()

    def dangling(self, dangling: Dangling) -> None:
        view, made, moved = dangling
        layout = view.layout
        if moved is None and layout and layout.library == "numpy":
            if 0 <= (layout.address or 0) - (layout.allocation or 0) < layout.allocation_bytes:
                return  # as_strided can overrun memory that has not moved at all
        if self._told.get(view.allocation) not in (None, moved or view.site):
            return
        self._told.put(view.allocation, moved or view.site)
        made = sharing_step(made) or made
        shared = made.site if made and made.site is not view.site else None
        site = moved or shared or view.site
        story = [
            at(shared, "shared") if shared else None,
            at(moved, "moved", "the owner's data has left the old address") if moved else None,
            at(view.site, "used", stack=self.run.stack()),
        ]
        fix = edits.Fix(f"take the view `{view.site.text}` again after its owner is resized")
        if shared is not None and moved is not None and moved.name in ENDERS:
            fix = edits.copy_at(shared, edits.library_of(view))
        elif shared is not None and moved is not None:
            fix = edits.Fix(f"run `{shared.statement_text}` again after `{moved.text}`")
            if shared.function == moved.function and shared.source is moved.source:
                again = f"{moved.source.segment(moved.statement)}; {shared.statement_text}"
                fix = fix._replace(edits=edits.replace(moved, again, span=moved.statement).edits)
        message = f"`{view.site.text}` points at memory that its owner has given up"
        self.report(site, message, story, fix, is_urgent=True)
