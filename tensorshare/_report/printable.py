"""The user's text must not move the cursor or change the terminal."""

from __future__ import annotations


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def printable_line(line: str) -> str:
    """Of a diff, in which tabs are text."""
    return "\t".join(map(printable, line.rstrip("\r\n").split("\t"))) + "\n"
