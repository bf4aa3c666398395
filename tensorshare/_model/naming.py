"""What the caller wrote for each of its arguments.

They come from the text of the call. Reading a frame's variables would, before Python 3.13, leave a
snapshot of them that keeps every one alive.
"""

from __future__ import annotations

import ast
import itertools
import linecache
from types import CodeType, FrameType
from typing import NamedTuple

from .faults import OWN_FOLDER
from .source import Source


class CallPlace(NamedTuple):
    """A call that a frame was making. Its text is read only if somebody asks."""

    code: CodeType
    instruction: int

    @classmethod
    def of(cls, frame: FrameType) -> CallPlace:
        return cls(frame.f_code, frame.f_lasti)


def arguments_in(frame: FrameType, count: int) -> list[str]:
    """For the `count` positional arguments of the call that the frame is making."""
    linecache.lazycache(frame.f_code.co_filename, frame.f_globals)
    numbered = [f"argument {number}" for number in range(1, count + 1)]
    return arguments_at(CallPlace.of(frame), numbered)


def arguments_at(place: CallPlace | None, fallback: list[str]) -> list[str]:
    if place is None or place.code.co_filename.startswith(OWN_FOLDER):
        return fallback
    code = place.code
    positions = itertools.islice(code.co_positions(), place.instruction // 2, None)
    line, end_line, column, end_column = (number or 0 for number in next(positions))
    text = "".join(linecache.getlines(code.co_filename))
    call = Source(code.co_filename, text, "").segment((line, column, end_line, end_column))
    try:
        arguments = getattr(ast.parse(call, mode="eval").body, "args", [])
    except SyntaxError:  # typed at a prompt, which keeps no text
        arguments = []
    if len(arguments) != len(fallback) or any(isinstance(one, ast.Starred) for one in arguments):
        return fallback
    return [ast.unparse(argument) for argument in arguments]
