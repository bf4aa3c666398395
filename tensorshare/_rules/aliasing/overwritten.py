"""The story of an array that was read after the file under it had been overwritten."""

from __future__ import annotations

import os

from ..._fixes import edits
from ..._model.source import Site
from ..._trace.events import StaleFile
from ..base import at
from .handed_over import Told

_MAPPING_OPTIONS = {"mmap": "False", "mmap_mode": "None"}


def _fix(call: Site) -> edits.Fix:
    for keyword, argument in zip(call.keywords, call.arguments, strict=False):
        if keyword in _MAPPING_OPTIONS:
            return edits.replace(argument, _MAPPING_OPTIONS[keyword])
    fix = edits.replace(call, edits.deep_copy(call, call.code))
    return fix._replace(text=f"{fix.text}  # or save under another name")


def told(stale: StaleFile) -> Told:
    name = os.path.basename(stale.path)
    fate = "the file no longer reaches this far" if stale.has_shrunk else "it gets the new bytes"
    story = [
        at(stale.mapped, "kept", f"it maps {name} into memory, and reads nothing yet"),
        at(stale.written, "changed", f"it overwrites {name}", stale.stack),
        at(stale.read, "read", fate),
    ]
    message = f"`{stale.array.text}` shares its memory with {name}, which was overwritten"
    return Told(message, story, _fix(stale.mapped))
