"""Decides which line has just run, and has each watchpoint look at its bytes.

Python tells us when a line starts, and when a function is entered or left. Whatever changed since
the last such moment was changed by the line that ran in between, or by native code that it called.
"""

from __future__ import annotations

import dis
import functools
import os
import threading
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Protocol

from .._model.faults import OWN_FOLDER

_WRITING = ("CALL", "STORE_SUBSCR", "STORE_SLICE", "STORE_ATTR", "FOR_ITER", "BEFORE_", "SEND")
# Nothing that these files call is the program's.
_PROBES = tuple(
    os.path.join(OWN_FOLDER, *path)
    for path in (
        ("_instrument", "gate.py"),
        ("_instrument", "units.py"),
        ("_observe", "observer.py"),
    )
)


class Watcher(Protocol):
    def after(self, frame: FrameType, line: int) -> None: ...

    def before_resize(self) -> None: ...

    def after_resize(self, frame: FrameType) -> None: ...


def is_own(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(OWN_FOLDER)


def programs_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """Up to the top level of the main module. Whatever launched that is not the program's."""
    while frame is not None:
        if not is_own(frame):
            yield frame
            if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__":
                return
        frame = frame.f_back


@functools.lru_cache(maxsize=4096)
def _lines_of(code: CodeType) -> tuple[frozenset[int | None], frozenset[int | None]]:
    """Those that could write, by a call, a store or an operator in place; and those that resize."""
    writing = set()
    resizing = set()
    for step in dis.get_instructions(code):
        line = step.positions.lineno if step.positions else None
        is_in_place = step.opname == "BINARY_OP" and step.argrepr.endswith("=")
        if is_in_place or step.opname.startswith(_WRITING):
            writing.add(line)
        if step.opname.startswith("LOAD") and type(step.argval) is str and step.argval == "resize":
            resizing.add(line)
    return frozenset(writing), frozenset(resizing)


class Stepper:
    def __init__(self) -> None:
        self.watchers: list[Watcher] = []
        self._lines: dict[int, int] = {}  # the one that each frame is running, by the frame's id
        self._probes: dict[int, int] = {}  # by thread: the frame through which it entered a probe
        self._resizing: set[int] = set()

    def begin_at(self, frame: FrameType) -> None:
        self._lines = {id(one): one.f_lineno for one in programs_frames(frame)}
        self._probes.clear()

    def step(self, frame: FrameType, event: str) -> None:
        """`event` is as for `sys.settrace`."""
        thread = threading.get_ident()
        if thread in self._probes:
            if event == "return" and self._probes[thread] == id(frame):
                del self._probes[thread]
            return
        if event == "call":
            if frame.f_code.co_filename in _PROBES:
                self._probes[thread] = id(frame)
            self._lines[id(frame)] = frame.f_lineno
            caller = next(programs_frames(frame.f_back), None)
            if caller is not None and caller is frame.f_back:
                self._ran(caller, caller.f_lineno)
            return
        line = self._lines.get(id(frame), frame.f_lineno)
        if event == "return":
            self._lines.pop(id(frame), None)
        else:
            self._lines[id(frame)] = frame.f_lineno
        if is_own(frame):
            return
        if id(frame) in self._resizing:
            self._resizing.discard(id(frame))
            for watcher in self.watchers:
                watcher.after_resize(frame)
        self._ran(frame, line)
        if event == "line" and frame.f_lineno in _lines_of(frame.f_code)[1]:
            self._resizing.add(id(frame))
            for watcher in self.watchers:
                watcher.before_resize()

    def _ran(self, frame: FrameType, line: int) -> None:
        if line in _lines_of(frame.f_code)[0]:
            for watcher in list(self.watchers):
                watcher.after(frame, line)
