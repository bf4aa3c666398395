"""`tensorshare.watch`: who changes these bytes, through any name."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Literal, get_args

from .._backends.compare import items_of
from .._model.naming import arguments_in
from .._process.scope import Scope
from .._process.settings import Settings, working_folder
from .._process.watches import location_of
from .._report import text
from .._report.columns import wrapped
from .._system.streams import say
from .._watch.targets import Target, why_unwatchable
from .._watch.watchpoint import Change, Watchpoint

OnChange = Literal["print", "raise", "debug"]
MAX_NAMED = 3


class Watch:
    """It runs until `stop()`, or the end of its `with` block."""

    def __init__(self, targets: dict[Target, str], on_change: OnChange, frame: FrameType) -> None:
        self._on_change = on_change
        here = working_folder() or "/"
        self._scope = Scope(Settings(here, here))
        self._watchpoint = Watchpoint(self._tell)
        self._watchpoint.targets = targets
        self._watchpoint.start(frame)

    @property
    def changes(self) -> list[Change]:
        """One for each line, with its `file`, `line` and `count`."""
        return list(self._watchpoint.changes.values())

    def stop(self) -> None:
        self._watchpoint.stop(sys._getframe())

    def __enter__(self) -> Watch:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        places = [location_of(change, self._scope) for change in self.changes]
        return "\n".join(text.steps(places)) or "nothing has changed the watched bytes"

    def _tell(self, change: Change, frame: FrameType) -> None:
        names = ", ".join(f"`{name}`" for name in change.names[:MAX_NAMED])
        if len(change.names) > MAX_NAMED:
            names += f" and {len(change.names) - MAX_NAMED:,} more"
        steps = text.steps([location_of(change, self._scope)])
        story = "\n".join([wrapped("", f"the bytes of {names} changed"), *steps])
        if self._on_change == "raise":
            self.stop()  # the error may leave the block before its end could do so
            raise AssertionError(story)
        say(f"tensorshare: {story}", error=True)
        if self._on_change == "debug":
            import pdb

            pdb.Pdb().set_trace(frame)


def watch(*objects: object, on_change: OnChange = "print") -> Watch:
    """Print each line that changes the bytes of these arrays, containers or modules.

    The watch starts at once, and ends with its `with` block or at `.stop()`. With
    `on_change="raise"` the first change raises AssertionError, and `"debug"` enters pdb there.
    """
    if on_change not in get_args(OnChange):
        raise ValueError(f'on_change is "print", "raise" or "debug", not {on_change!r}')
    if not objects:
        raise TypeError("watch needs at least one array, container or module")
    frame = sys._getframe(1)
    targets = {}
    for name, obj in zip(arguments_in(frame, len(objects)), objects, strict=True):
        for item in items_of(obj):
            if item.backend is None:
                raise TypeError(f"cannot watch {name}: there is no array in a {item.layout.type}")
            if (why := why_unwatchable(item.layout)) is not None:
                raise ValueError(f"cannot watch {name}{item.path}: {why}")
            targets[Target(item.obj, item.backend, item.layout)] = name + item.path
    return Watch(targets, on_change, frame)
