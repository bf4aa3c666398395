"""Fits text to the width of a terminal."""

from __future__ import annotations

import textwrap
from typing import Any

from .printable import printable

WIDTH, MAX_PLACE = 100, 30


def elided(text: str, width: int) -> str:
    text = printable(text)
    return (
        text if len(text) <= width else f"{text[: width - 1 - width // 3]}…{text[-(width // 3) :]}"
    )


def wrapped(lead: str, text: str, indent: int | None = None) -> str:
    return textwrap.fill(
        printable(text) or "-",
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * (len(lead) if indent is None else indent),
        break_on_hyphens=False,
    )


def short_place(place: Any, most: int = MAX_PLACE) -> str:
    """The rows of a saved audit have no line."""
    file = place["file"].rpartition("-packages/")[2]
    text = printable(f"{file}:{place['line']}" if "line" in place else file)
    while len(text) > most and "/" in text.removeprefix("…/"):
        text = "…/" + text.removeprefix("…/").partition("/")[2]
    return text if len(text) <= most else f"…{text[1 - most :]}"
