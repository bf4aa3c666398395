"""Enters the analysis from inside a library, where there is no probe."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

import torch

from .._instrument.importing import after_import
from .._instrument.shims.dynamo import skip
from .context.state import State
from .observer import Observer

T = TypeVar("T")
After = Callable[[Any, Any], None]  # given the method's object, and what it returned


def call_after(cls: type, name: str, after: After, *, even_if_it_raises: bool = False) -> None:
    """Wrap one of torch's methods, for which it has no hook."""
    original = getattr(cls, name)

    @functools.wraps(original)
    def watched(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            result = original(self, *args, **kwargs)
        except BaseException as error:  # a bare raise leaves this frame out of the traceback
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            if even_if_it_raises:
                after(self, None)
            raise
        if not torch.compiler.is_compiling():
            after(self, result)
        return result

    setattr(cls, name, watched)
    after_import("torch._dynamo.eval_frame", lambda module: skip(module, [after, watched]))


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
