"""The results of one run of a program, as `whatif` compares them."""

from __future__ import annotations

import enum
import re
from typing import NamedTuple

TOKEN = re.compile(r"[\w.+-]*\w|\S")
_FIGURE = re.compile(
    r"([-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?[a-z]{0,3}|[-+]?inf|nan|true|false)", re.I
)


class Source(enum.StrEnum):
    """Where a result is from. Those that say most to a person come first."""

    ENDING = enum.auto()
    TEST = enum.auto()
    OUTPUT = enum.auto()
    WEIGHTS = enum.auto()
    VARIABLE = enum.auto()


class Key(NamedTuple):
    source: Source
    test: str = ""
    name: str = ""


class Results(NamedTuple):
    values: dict[Key, str]
    texts: dict[str, str]  # what each test printed, and under "" the program itself


def is_a_figure(token: str) -> bool:
    """A number, with or without a short unit, or a truth value."""
    return _FIGURE.fullmatch(token) is not None


def has_figures(text: str) -> bool:
    return any(is_a_figure(token[0]) for token in TOKEN.finditer(text))
