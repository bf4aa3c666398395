"""Enters the analysis from a hook that a library has called, where there is no probe."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import TypeVar

from .context.state import State
from .observer import Observer

T = TypeVar("T")


def from_a_hook(
    state: State, observer: Observer, action: Callable[..., T], *arguments: object
) -> T | None:
    """Meanwhile `state.frame` is the innermost frame of observed code, or None."""
    return observer.exclusively(_in_that_frame, state, sys._getframe(1), action, arguments)


def _in_that_frame(
    state: State, frame: FrameType | None, action: Callable[..., T], arguments: tuple[object, ...]
) -> T:
    units = state.units
    while frame is not None and frame.f_code.co_filename not in units:
        frame = frame.f_back
    state.sampler.tick()
    state.frame = frame  # type: ignore[assignment]
    try:
        return action(*arguments)
    finally:
        state.frame = None  # type: ignore[assignment]
        state.describer.stranded.clear()
