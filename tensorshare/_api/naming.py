"""What the caller wrote for each of its arguments.

They come from the text of the call. Reading a frame's variables would, before Python 3.13, leave a
snapshot of them that keeps every one alive.
"""

from __future__ import annotations

import ast
import itertools
import linecache
from types import FrameType

from .._model.source import Source


def arguments_in(frame: FrameType, count: int) -> list[str]:
    """For the `count` positional arguments of the call that the frame is making."""
    code = frame.f_code
    positions = itertools.islice(code.co_positions(), frame.f_lasti // 2, None)
    line, end_line, column, end_column = (number or 0 for number in next(positions))
    text = "".join(linecache.getlines(code.co_filename, frame.f_globals))
    call = Source(code.co_filename, text, "").segment((line, column, end_line, end_column))
    try:
        arguments = getattr(ast.parse(call, mode="eval").body, "args", [])
    except SyntaxError:  # typed at a prompt, which keeps no text
        arguments = []
    if len(arguments) != count or any(isinstance(one, ast.Starred) for one in arguments):
        return [f"argument {number}" for number in range(1, count + 1)]
    return [ast.unparse(argument) for argument in arguments]
