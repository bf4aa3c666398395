"""Keeps the probes' calls from crossing the edge of the interpreter's frame stack.

CPython holds frames in chunks of 16 kB. A call that does not fit maps a new chunk, and its return
unmaps it, so a loop that happens to run near an edge pays two system calls and a page fault for
each probe. A chunk's size is a power of two, large enough for the frame that opens it. One frame
that asks for just over half a megabyte therefore leaves nearly as much to those below it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

Function = TypeVar("Function", bound=Callable[..., object])
_WORDS = 1 << 16


def with_stack_room(function: Function) -> Function:
    function.__code__ = function.__code__.replace(co_stacksize=_WORDS)
    return function
