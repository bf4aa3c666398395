"""The story of something that a library's call changed, and that the program went on to use."""

from __future__ import annotations

from typing import NamedTuple

from ..._fixes import edits
from ..._fixes.edits import Fix
from ..._model.source import Kind
from ..._trace.libraries import Change, UseAfterChange
from ..._trace.values import Sort
from ..base import Story, at

DOUBT = "the library may be meant to change it"


class Told(NamedTuple):
    message: str
    story: Story
    fix: Fix


def _subject(change: Change) -> str:
    others = len(change.paths) - 1
    given = change.given.site.text
    if change.paths[0] and (others or len(change.paths[0]) > 30):
        return f"arrays in `{given}`" if others else f"an array in `{given}`"
    return f"`{given}{change.paths[0]}`"


def _fix(change: Change) -> Fix:
    given = change.given
    if change.has_raised:
        return Fix(f"copy `{given.text}` before the call, and go on with the copy if that raises")
    if given.sort is not Sort.ARRAY and given.site.kind is Kind.DISPLAY:
        member = next((one for one in given.members if one.key == change.paths[0]), None)
        spelt = member.origin.given if member and member.origin else None
        if member is not None and spelt is not None and spelt[0].parent is given.site:
            return edits.copy_at(spelt[0], edits.library_of(member))
    return edits.copy_value(given)


def told(use: UseAfterChange) -> Told:
    change = use.change
    name = change.call.called_name or change.callee.name
    did = "raised after it had changed" if change.has_raised else "changed"
    message = f"`{name}` {did} {_subject(change)}, which the program goes on to use"
    package = change.callee.package
    note = f"inside {package}, where --include {package} finds the line"
    if len(change.paths) > 1 or len(change.paths[0]) > 30:
        note = f"`{change.given.site.text}{change.paths[0]}`, {note}"
    story = [
        at(change.given.site, "shared", "the library keeps it") if change.was_kept else None,
        at(change.call, "changed", note, change.stack),
        at(use.site, "read", stack=use.stack),
    ]
    return Told(message, story, _fix(change))
