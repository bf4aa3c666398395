"""The owner moved or freed memory that a live view still points at."""

from __future__ import annotations

from .._evidence.events import Dangling
from . import fixes
from .base import Rule, at, sharing_step

_ENDINGS = ("close", "release", "clear")


class DanglingBuffer(Rule):
    name = "dangling-buffer"
    urgent = True

    def dangling(self, dangling: Dangling) -> None:
        view, made, moved = dangling
        layout, notes = view.layout, view.allocation.notes if view.allocation else {}
        if moved is None and layout and layout.library == "numpy":
            if 0 <= (layout.address or 0) - (layout.allocation or 0) < layout.allocation_bytes:
                return  # as_strided can overrun memory that has not moved at all
        if notes.setdefault("dangling", moved or view.site) is not (moved or view.site):
            return
        made = sharing_step(made) or made
        shared = made.site if made and made.site is not view.site else None
        site = moved or shared or view.site
        story = [
            at(shared, "shared") if shared else None,
            at(moved, "moved", "the owner's data has left the old address") if moved else None,
            at(view.site, "used", stack=self.run.stack()),
        ]
        fix = fixes.Fix(f"take the view `{view.site.text}` again after its owner is resized")
        if shared is not None and moved is not None and moved.name in _ENDINGS:
            fix = fixes.copy_at(shared, fixes.library_of(view))
        elif shared is not None and moved is not None:
            fix = fixes.Fix(f"run `{shared.statement_text}` again after `{moved.text}`")
            if shared.function == moved.function and shared.source is moved.source:
                again = f"{moved.source.segment(moved.statement)}; {shared.statement_text}"
                fix = fix._replace(edits=fixes.replace(moved, again, span=moved.statement).edits)
        message = f"`{view.site.text}` points at memory that its owner has given up"
        self.report(site, message, story, fix)
