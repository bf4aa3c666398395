"""Decides which line has just run, and has each watchpoint look at its bytes.

Python tells us when a line starts, and when a function is entered or left. Whatever changed since
the last such moment was changed by the line that ran in between, or by native code that it called.
"""

from __future__ import annotations

import ctypes
import dis
import os
import re
import threading
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Protocol

from .._model.faults import OWN_FOLDER, is_own

_WRITING = (
    *("CALL", "STORE_SUBSCR", "STORE_SLICE", "STORE_ATTR"),
    *("FOR_ITER", "BEFORE_", "SEND", "IMPORT_NAME"),
)
_LIBRARY = re.compile(rf"-packages[\\/]|^{re.escape(os.path.dirname(os.__file__))}")
MAX_CODES = 4096
# Nothing that these files call is the program's.
_PROBES = tuple(
    os.path.join(OWN_FOLDER, *path)
    for path in (
        ("_capture", "probe.py"),
        ("_instrument", "gate.py"),
        ("_instrument", "units.py"),
        ("_analysis", "observer.py"),
    )
)


class Watcher(Protocol):
    def after(self, frame: FrameType, line: int) -> None: ...

    def before_resize(self) -> None: ...

    def after_resize(self, frame: FrameType) -> None: ...


def programs_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """Up to the top level of the main module. Whatever launched that is not the program's."""
    while frame is not None:
        if not is_own(frame):
            yield frame
            if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") == "__main__":
                return
        frame = frame.f_back


class Lines:
    """What the lines of one piece of code could do."""

    def __init__(self, code: CodeType) -> None:
        self.code = code  # which keeps its id taken
        self.is_own = code.co_filename.startswith(OWN_FOLDER)
        # Importing a library runs millions of lines, and counts as one step of the importer's.
        is_import = code.co_name == "<module>" and _LIBRARY.search(code.co_filename) is not None
        self.is_one_step = is_import or code.co_filename in _PROBES
        self.writing: set[int | None] = set()  # by a call, a store or an operator in place
        self.resizing: set[int | None] = set()
        for step in () if self.is_own else dis.get_instructions(code):
            line = step.positions.lineno if step.positions else None
            is_in_place = step.opname == "BINARY_OP" and step.argrepr.endswith("=")
            if is_in_place or step.opname.startswith(_WRITING):
                self.writing.add(line)
            is_name = step.opname.startswith("LOAD") and type(step.argval) is str
            if is_name and step.argval == "resize":
                self.resizing.add(line)


class Stepper:
    def __init__(self) -> None:
        self.watchers: list[Watcher] = []  # replaced, and never changed, since threads loop over it
        self._codes: dict[int, Lines] = {}  # by id: hashing a code object hashes all that it holds
        self._lines: dict[int, int] = {}  # the one that each frame is running, by the frame's id
        self._skipped: dict[int, int] = {}  # by thread: the frame whose work counts as one step
        self._resizing: set[int] = set()

    def begin_at(self, frame: FrameType) -> None:
        self._lines = {id(one): one.f_lineno for one in programs_frames(frame)}
        self._skipped.clear()

    @property
    def is_skipping(self) -> bool:
        """Whether this thread's calls are of no interest for now."""
        return bool(self._skipped) and threading.get_ident() in self._skipped

    def step(self, frame: FrameType, event: str) -> None:
        """`event` is as for `sys.settrace`."""
        if self._skipped and (thread := threading.get_ident()) in self._skipped:
            if event != "return" or self._skipped[thread] != id(frame):
                return
            del self._skipped[thread]
            self._leave_one_step(frame)
            return
        try:
            if event == "call":
                self._enter(frame)
            else:
                self._end_line(frame, event)
        except RecursionError:
            pass  # the stack has no room for us; the program finds its own limit
        except ctypes.ArgumentError as error:
            if "RecursionError" not in error.args[0]:  # which ctypes wraps
                raise

    def _lines_of(self, frame: FrameType) -> Lines:
        if len(self._codes) > MAX_CODES:
            self._codes.clear()
        lines = self._codes[id(frame.f_code)] = Lines(frame.f_code)
        return lines

    def _enter(self, frame: FrameType) -> None:
        lines = self._codes.get(id(frame.f_code)) or self._lines_of(frame)
        if lines.is_one_step and frame.f_globals.get("__name__") != "__main__":
            self._skipped[threading.get_ident()] = id(frame)
        else:
            self._lines[id(frame)] = frame.f_lineno
        caller = frame.f_back
        if caller is not None:
            callers = self._codes.get(id(caller.f_code)) or self._lines_of(caller)
            if caller.f_lineno in callers.writing:
                for watcher in self.watchers:
                    watcher.after(caller, caller.f_lineno)

    def _leave_one_step(self, frame: FrameType) -> None:
        if not is_own(frame):
            for watcher in self.watchers:
                watcher.after(frame, frame.f_lineno)

    def _end_line(self, frame: FrameType, event: str) -> None:
        key = id(frame)
        now = frame.f_lineno
        ended = self._lines.pop(key, now)
        if event != "return":
            self._lines[key] = now
        lines = self._codes.get(id(frame.f_code)) or self._lines_of(frame)
        if key in self._resizing:
            self._resizing.discard(key)
            for watcher in self.watchers:
                watcher.after_resize(frame)
        if ended in lines.writing:
            for watcher in self.watchers:
                watcher.after(frame, ended)
        if now in lines.resizing and event == "line":
            self._resizing.add(key)
            for watcher in self.watchers:
                watcher.before_resize()
