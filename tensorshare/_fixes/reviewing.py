"""Holds a fix against everything that the run went on to show.

A rule proposes a fix from one execution, and the edit will change all of them. So each fix says
what it takes for granted, and that is checked when the report is made. One that fails loses its
edits, and says why.
"""

from __future__ import annotations

from .edits import Fix

WRITE_IS_THE_PURPOSE = (
    "a copy would throw this write away, since the writer never reads it: if it is meant for the "
    "owner, give the reader a copy, and if not, remove it"
)


def reviewed(fix: Fix) -> Fix:
    if fix.expects is not None:
        site, kinds = fix.expects
        others = ", ".join(sorted(site.seen.kinds - kinds))
        if others:
            return Fix(f"{fix.text}  # but not where `{site.text}` is {others}")
    if fix.parts_at is not None and fix.parts_at.seen.writes_only_for_others():
        return Fix(WRITE_IS_THE_PURPOSE)
    return fix
