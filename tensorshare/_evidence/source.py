"""The user's source files, and the expressions in them that are watched."""

from __future__ import annotations

import ast
import contextlib
import enum
import re
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any

Span = tuple[int, int, int, int]  # line, column, end line, end column; columns count UTF-8 bytes
NO_LITERAL: Any = object()


@contextlib.contextmanager
def no_syntax_warnings() -> Iterator[None]:
    """Python has given these once already. catch_warnings would reset its once-only records."""
    filters: Any = warnings.filters
    added = [
        ("ignore", None, SyntaxWarning, None, 0),
        ("ignore", re.compile("invalid"), DeprecationWarning, None, 0),
    ]
    filters[:0] = added
    try:
        yield
    finally:
        filters[:] = [entry for entry in filters if not any(entry is mine for mine in added)]


def span_of(node: Any) -> Span:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


class Source:
    """One file or notebook cell."""

    def __init__(self, filename: str, text: str, label: str) -> None:
        self.filename, self.text, self.label = filename, text, label
        self.order = [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", label)]
        self.unit: Any = None  # its rewritten form
        self.is_main = False  # the program itself, which no other file reads names from

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")  # splitlines() would also break at form feeds

    def parse(self) -> ast.Module:
        with no_syntax_warnings():
            return ast.parse(self.text, self.filename)

    def segment(self, span: Span) -> str:
        line, column, end_line, end_column = span
        rows = [row.encode() for row in self.lines[line - 1 : end_line]]
        if not rows:
            return ""
        rows[-1] = rows[-1][:end_column]
        rows[0] = rows[0][column:]
        return b"\n".join(rows).decode(errors="replace")

    def character_column(self, line: int, column: int) -> int:
        return len(self.segment((line, 0, line, column)))


class Kind(enum.Enum):
    NAME = enum.auto()
    ATTRIBUTE = enum.auto()
    SUBSCRIPT = enum.auto()
    CALL = enum.auto()
    OPERATOR = enum.auto()
    DISPLAY = enum.auto()  # a tuple, list, set or dict written out
    COMPREHENSION = enum.auto()
    CHOICE = enum.auto()  # `a if c else b`, `a or b`, `(name := a)`
    INDEX = enum.auto()
    LITERAL = enum.auto()
    OTHER = enum.auto()
    BIND = enum.auto()
    STORE_ATTRIBUTE = enum.auto()
    STORE_ITEM = enum.auto()
    UPDATE = enum.auto()  # augmented assignment


class Role(enum.Enum):
    """Where an expression's value goes."""

    OPERAND = enum.auto()
    ASSIGNED = enum.auto()
    DISCARDED = enum.auto()
    RETURNED = enum.auto()
    YIELDED = enum.auto()  # also the element of a comprehension
    TESTED = enum.auto()
    ITERATED = enum.auto()
    PARAMETER = enum.auto()
    LOOP_VARIABLE = enum.auto()


class Site:
    """One expression or store in the user's code."""

    __slots__ = (
        *("source", "span", "statement", "function", "kind", "role", "name", "target", "index"),
        *("arguments", "keywords", "literal", "slot", "completes", "roots", "local", "watch"),
        "parent",
    )

    def __init__(self, source: Source, span: Span, statement: Span, function: str, kind: Kind):
        self.source, self.span, self.statement = source, span, statement
        self.function, self.kind, self.role = function, kind, Role.OPERAND
        self.name = ""  # variable, attribute, method or operator
        self.target: Site | None = None  # receiver, callee or subscripted object
        self.index: Site | None = None
        self.arguments: tuple[Site, ...] = ()
        self.keywords: tuple[str | None, ...] = ()  # one for each argument; "*" when starred
        self.literal: Any = NO_LITERAL
        self.parent: Site | None = None
        self.slot = -1
        self.completes: Site | None = None  # the operation whose last input this is
        self.roots: tuple[str, ...] = ()  # local variables passed to the probe after the value
        self.local = False
        self.watch: Any = None  # the statement's gate, which knows what sampling skipped

    def adopt(self) -> None:
        for child in (self.target, self.index, *self.arguments):
            if child is not None:
                child.parent = self

    @property
    def line(self) -> int:
        return self.span[0]

    @property
    def order(self) -> tuple[Any, ...]:
        """By file and line; in one chain of calls, the one that ran first comes first."""
        return self.source.order, self.line, self.span[2:], -self.span[1]

    @property
    def code(self) -> str:
        return self.source.segment(self.span)

    @property
    def text(self) -> str:
        return one_line(self.code)

    @property
    def statement_text(self) -> str:
        return one_line(self.source.segment(self.statement))


def one_line(code: str) -> str:
    if "\n" not in code:
        return code
    joined = " ".join(part.strip().removesuffix("\\").strip() for part in code.split("\n"))
    return re.sub(r",? ([)\]}])|([(\[{]) | (?=\.\w)", r"\1\2", joined)
