"""What a function holds on to. `deepcopy` copies no function, so a copy's lambda keeps it too."""

from __future__ import annotations

import functools
import types
from collections.abc import Iterator
from typing import Any


def held_by(function: Any) -> Iterator[tuple[str, Any]]:
    """The variables of its closure and its defaults, or the object of a bound method."""
    cls = type(function)
    if cls is types.MethodType:
        yield "__self__", function.__self__
    elif cls is functools.partial:
        yield "func", function.func
        yield "args", function.args
        yield "keywords", function.keywords
    elif cls is types.FunctionType:
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        for name, cell in cells:
            try:
                yield name, cell.cell_contents
            except ValueError:  # it has not been assigned yet
                continue
        yield from ((f"default {n}", one) for n, one in enumerate(function.__defaults__ or ()))


def names_in(function: Any) -> set[str]:
    """The attributes and globals that its code mentions."""
    if type(function) is not types.FunctionType:
        return set()
    found: set[str] = set()
    pending = [function.__code__]
    while pending:
        code = pending.pop()
        found.update(code.co_names)
        pending += [inner for inner in code.co_consts if type(inner) is types.CodeType]
    return found
