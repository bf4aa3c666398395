"""Line events on Python 3.11, which has one trace function for each thread.

We take that place, and pass every event on to the **guest**: the debugger or coverage tool that had
it, or that asks for it while we are there. Each frame's own trace function is wrapped likewise.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from .._instrument.importing import after_import
from .stepping import Stepper

Trace = Callable[..., Any]
_settrace = sys.settrace
_gettrace = sys.gettrace


class _Local:
    """One frame's trace function."""

    def __init__(self, tracing: Tracing, guest: Trace | None) -> None:
        self._tracing = tracing
        self.guest = guest

    def __call__(self, frame: FrameType, event: str, argument: object) -> Trace | None:
        tracing = self._tracing
        if event == "line" or event == "return":
            tracing.tell(frame, event)
        if self.guest is None and frame.f_trace is self and tracing.is_active:
            return self
        guest = frame.f_trace.guest if isinstance(frame.f_trace, _Local) else frame.f_trace
        if guest is not None and tracing.guest is not None:
            guest = tracing.ask(guest, frame, event, argument) or guest
        self.guest = guest.guest if isinstance(guest, _Local) else guest
        return self if tracing.is_active else self.guest


class Tracing:
    def __init__(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self._guests: dict[int, Trace | None] = {}  # by thread
        self._for_new_threads: Trace | None = None
        self.is_active = False
        after_import("bdb", self._outlast_the_debugger)

    @property
    def guest(self) -> Trace | None:
        return self._guests.get(threading.get_ident())

    def start(self, frame: FrameType) -> None:
        self.is_active = True
        self._for_new_threads = threading.gettrace()
        threading.settrace(self._for_new_threads or self._on_call)
        sys.settrace = self._admit
        sys.gettrace = lambda: self.guest
        self._admit(_gettrace())

    def stop(self, frame: FrameType) -> None:
        self.is_active = False
        sys.settrace = _settrace
        sys.gettrace = _gettrace
        threading.settrace(self._for_new_threads)
        self._take_place(frame)

    def _admit(self, guest: Trace | None) -> None:
        self._guests[threading.get_ident()] = None if guest == self._on_call else guest
        self._take_place(sys._getframe(1))

    def _take_place(self, frame: FrameType | None) -> None:
        """Or give it back, once we have stopped."""
        while frame is not None:
            local = frame.f_trace
            if self.is_active and not isinstance(local, _Local):
                frame.f_trace = _Local(self, local)
            elif not self.is_active and isinstance(local, _Local):
                frame.f_trace = local.guest
            frame = frame.f_back
        _settrace(self._on_call if self.is_active else self.guest)

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Trace | None:
        if frame.f_code.co_filename == __file__:
            return None
        if self._stepper.is_skipping and self.guest is None:
            return None  # no line of this call needs an event
        self.tell(frame, event)
        local = self.ask(self.guest, frame, event, argument) if self.guest else None
        if not self.is_active:  # another thread has stopped us
            _settrace(self.guest)
            return local
        return local if isinstance(local, _Local) else _Local(self, local)

    def tell(self, frame: FrameType, event: str) -> None:
        try:
            if self.is_active:
                self._stepper.step(frame, event)
        except BaseException:
            self._return_soon()
            raise

    def ask(self, guest: Trace, frame: FrameType, event: str, argument: object) -> Trace | None:
        try:
            return guest(frame, event, argument)
        except BaseException:
            self._guests[threading.get_ident()] = None  # as Python would have it
            self._return_soon()
            raise
        finally:
            if self.is_active:  # coverage.py puts itself back in place, from C
                _settrace(self._on_call)

    def _return_soon(self) -> None:
        """Python switches tracing off when a trace function raises."""

        def once(frame: FrameType, event: str, argument: object) -> None:
            sys.setprofile(None)
            self._take_place(frame)

        if sys.getprofile() is None:
            sys.setprofile(once)

    def _outlast_the_debugger(self, bdb: Any) -> None:
        """`continue` takes the trace function from every frame. If we were started at its prompt,
        the debugger then puts its own in the current frame, and we come back in through that."""
        dispatch = bdb.Bdb.trace_dispatch

        def trace_dispatch(debugger: Any, frame: FrameType, event: str, argument: object) -> Any:
            if self.is_active and event != "call" and not isinstance(frame.f_trace, _Local):
                self._take_place(frame)
                return frame.f_trace(frame, event, argument)  # type: ignore[misc]
            local = dispatch(debugger, frame, event, argument)
            if self.is_active:
                self._take_place(frame)
            return _Local(self, local) if self.is_active else local

        bdb.Bdb.trace_dispatch = trace_dispatch
