"""One inspected execution of a statement, and the probe within it that is running now."""

from __future__ import annotations

from types import FrameType
from typing import Any

from .._backends.passive import MISSING
from .._evidence.events import Backward, Operation
from .._evidence.source import NO_LITERAL, Site
from .._evidence.values import Sort, Value
from . import contents
from .gate import Gate
from .looking import Looker
from .names import find


class Execution:
    """Plain values only: it outlives the statement if that raises."""

    def __init__(self, gate: Gate, frame: FrameType, clock: int, in_burst: bool) -> None:
        self.gate, self.clock, self.in_burst = gate, clock, in_burst
        self.scope = hash((id(frame), id(frame.f_code)))
        self.values: dict[Site, Value] = {}
        self.started: dict[Site, Operation] = {}
        self.thorough = True
        self.backward: Backward | None = None
        self.rows: list[Any] = []

    def value(self, site: Site | None) -> Value | None:
        if site is None:
            return None
        found = self.values.get(site)
        if found is None and site.literal is not NO_LITERAL:
            found = self.values[site] = Value(site, 0, type(site.literal).__name__)
            found.plain = site.literal
            if type(site.literal) in (int, float, bool):
                found.sort = Sort.NUMBERS
        return found


class Probe:
    """Lives for one probe call, and so may hold the program's frame and objects."""

    __slots__ = ("execution", "frame", "looker", "roots", "site")

    def __init__(
        self,
        execution: Execution,
        site: Site,
        frame: FrameType,
        roots: tuple[Any, ...],
        looker: Looker,
    ) -> None:
        self.execution, self.site, self.frame = execution, site, frame
        self.roots, self.looker = roots, looker

    def scope_of(self, name: Site) -> int:
        return self.execution.scope if name.local else id(self.frame.f_globals)

    def again(self, value: Value, result: Any = MISSING) -> Value | None:
        """An input as it is now, if it can be reached without having been held."""
        obj = find(value.path, self.site, self.roots, self.frame)
        if id(obj) != value.object_id:
            obj = result
        if id(obj) != value.object_id:
            return None
        return self.looker.look(obj, self.site, deep=bool(value.members))

    def fingerprint(self, value: Value, layout: Any, result: Any = MISSING) -> int | None:
        """Of part of an input, read only once something shows that its memory is still there."""
        if value.fingerprint is None:
            return None
        holder: Value | None = value
        while holder is not None:
            now = self.again(holder, result)
            if now is not None and any(
                array.allocation is value.allocation and array.fingerprint is not None
                for array in now.arrays()
            ):
                return contents.fingerprint(layout)
            inner = holder.site.target if holder.site.target else None
            holder = self.execution.values.get(inner) if inner else None
        return self.looker.fingerprint_now(value, layout)
