"""A set of watched bytes, and the lines that have changed them."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType

from .._trace.allocations import Stack
from .monitoring import Monitoring
from .stepping import Stepper, programs_frames
from .targets import Target
from .tracing import Tracing

MAX_STACK = 40
_stepper = Stepper()


@functools.cache
def _events() -> Monitoring | Tracing:
    return Monitoring(_stepper.step) if hasattr(sys, "monitoring") else Tracing(_stepper)


@dataclass
class Change:
    """A line that changed the watched bytes."""

    file: str
    line: int
    function: str
    stack: Stack  # its callers the first time, innermost first
    names: list[str]  # of what it changed
    count: int = 1


class Watchpoint:
    def __init__(self, on_new_line: Callable[[Change, FrameType], None] | None = None) -> None:
        self.targets: dict[Target, str] = {}  # with their names
        self.changes: dict[tuple[str, int], Change] = {}
        self._on_new_line = on_new_line
        self._lock = threading.RLock()

    def start(self, frame: FrameType) -> None:
        if self in _stepper.watchers:
            return
        if not _stepper.watchers:
            _stepper.begin_at(frame)
            _events().start(frame)
        _stepper.watchers = [*_stepper.watchers, self]

    def stop(self, frame: FrameType) -> None:
        if self in _stepper.watchers:
            _stepper.watchers = [one for one in _stepper.watchers if one is not self]
            self.targets = {}
            if not _stepper.watchers:
                _events().stop(frame)

    def before_resize(self) -> None:
        for target in list(self.targets):
            target.let_go()

    def after_resize(self, frame: FrameType) -> None:
        for target in list(self.targets):
            target.take_up(frame)

    def after(self, frame: FrameType, line: int) -> None:
        with self._lock:
            names = []
            for target, name in self.targets.items():  # it is replaced, and never changed
                if target.has_changed():
                    names.append(name)
            if not names:
                return
            code = frame.f_code
            known = self.changes.get((code.co_filename, line))
            if known is not None:
                known.count += 1
                return
            callers = list(programs_frames(frame.f_back))[:MAX_STACK]
            stack = tuple((c.f_code.co_filename, c.f_lineno, c.f_code.co_qualname) for c in callers)
            change = Change(code.co_filename, line, code.co_qualname, stack, names)
            self.changes[change.file, line] = change
        if self._on_new_line is not None:
            self._on_new_line(change, frame)
