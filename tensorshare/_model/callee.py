"""What is known of a function, method or class that the program calls."""

from __future__ import annotations

from typing import NamedTuple


class Callee(NamedTuple):
    name: str
    package: str  # the top-level module
    module: str = ""
    observed: bool = False  # its own statements are watched
    native: bool = True  # not Python, so it cannot drop its arguments early
    is_class: bool = False
    memoised: bool = False
    is_module: bool = False
