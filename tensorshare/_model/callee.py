"""What is known of a function, method or class that the program calls."""

from __future__ import annotations

from typing import NamedTuple


class Effects(NamedTuple):
    """What a library declares of one of its functions. A method's receiver is its first input."""

    written: tuple[int | str, ...] = ()  # the positions and names of the parameters
    outputs: tuple[int | str, ...] = ()  # the same, of those that only receive a result
    is_view: bool = False  # a result that shares is promised to
    is_kernel: bool = False  # it launches one, which may write only part of each
    packed_at: int | None = None  # the parameters are the items of the tuple that is given there


class Callee(NamedTuple):
    name: str
    package: str  # the top-level module
    module: str = ""
    observed: bool = False  # its own statements are watched
    native: bool = True  # not Python, so it cannot drop its arguments early
    is_class: bool = False
    memoised: bool = False
    is_module: bool = False
    is_bound: bool = False  # its first parameter is the object that it is a method of
    effects: Effects = Effects()
