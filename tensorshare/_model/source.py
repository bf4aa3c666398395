"""The user's source files, and the expressions in them that are watched."""

from __future__ import annotations

import ast
import contextlib
import enum
import io
import re
import tokenize
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Protocol

from .sightings import Sightings

Span = tuple[int, int, int, int]  # line, column, end line, end column; columns count UTF-8 bytes
NO_LITERAL = object()
MODULE = "<module>"
CELLS = "<cells>"
# The `keywords` of a parameter: `*args` or `**kwargs`, and one whose default a call has made.
GATHERS = ("*",)
HAS_DEFAULT = ("=",)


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
        for mine in added:
            with contextlib.suppress(ValueError):
                filters.remove(mine)


def span_of(node: Any) -> Span:
    return node.lineno, node.col_offset, node.end_lineno, node.end_col_offset


def encoding_of(content: bytes) -> str:
    """Python imports a file with stray bytes in a comment, which `tokenize` alone refuses."""
    head = content[:4096].decode(errors="replace").encode()
    return tokenize.detect_encoding(io.BytesIO(head).readline)[0]


class Source:
    """One file or notebook cell."""

    def __init__(self, filename: str, content: bytes | str, label: str) -> None:
        self.filename = filename
        self.content = content
        self.label = label
        self.namespace = filename  # equal for all the sources that have the same globals
        self.is_main = False  # the program itself, which no other file reads names from
        self.is_installed = False  # it is part of a package that was included
        self.is_audited = True  # not so a test, or a file that the program has generated

    @cached_property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        stream = io.BytesIO(self.content)
        return io.TextIOWrapper(stream, encoding_of(self.content), errors="replace").read()

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")  # splitlines() would also break at form feeds

    @cached_property
    def _encoded(self) -> list[bytes]:
        return [line.encode() for line in self.lines]

    @cached_property
    def order(self) -> list[int | str]:
        return [int(p) if p.isdecimal() else p for p in re.split(r"(\d+)", self.label)]

    def parse(self) -> ast.Module:
        with no_syntax_warnings():
            return ast.parse(self.text, self.filename)

    def comments(self) -> Iterator[tuple[int, str]]:
        """With their lines, as far as the text is Python."""
        with contextlib.suppress(tokenize.TokenError, SyntaxError):
            for token in tokenize.generate_tokens(io.StringIO(self.text).readline):
                if token.type == tokenize.COMMENT:
                    yield token.start[0], token.string

    def segment(self, span: Span) -> str:
        line, column, end_line, end_column = span
        rows = self._encoded[line - 1 : end_line]
        if not rows:
            return ""
        if len(rows) == 1:
            return rows[0][column:end_column].decode(errors="replace")
        rows[-1] = rows[-1][:end_column]
        rows[0] = rows[0][column:]
        return b"\n".join(rows).decode(errors="replace")

    def character_column(self, line: int, column: int) -> int:
        if self.text.isascii():
            return column
        return len(self.segment((line, 0, line, column)))


class Kind(enum.IntEnum):
    NAME = enum.auto()
    ATTRIBUTE = enum.auto()
    SUBSCRIPT = enum.auto()
    CALL = enum.auto()
    OPERATOR = enum.auto()
    DISPLAY = enum.auto()  # a tuple, list, set or dict written out
    COMPREHENSION = enum.auto()
    CHOICE = enum.auto()  # `a if c else b`, `a or b`, `(name := a)`
    INDEX = enum.auto()
    LITERAL = enum.auto()  # also whatever cannot be an array by its form, such as `len(x)`
    OTHER = enum.auto()
    BIND = enum.auto()
    STORE_ATTRIBUTE = enum.auto()
    STORE_ITEM = enum.auto()
    UPDATE = enum.auto()  # augmented assignment


class Role(enum.IntEnum):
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


class Statement(Protocol):
    """What the sites of one statement share."""

    sites: Sequence[Site]  # those that have a probe, in the order in which they run


class Site:
    """One expression or store in the user's code."""

    __slots__ = (
        *("source", "span", "statement", "function", "kind", "role", "name", "target", "index"),
        *("arguments", "keywords", "literal", "slot", "completes", "variable", "home", "gate"),
        *("parent", "is_assertion", "receiver", "seen"),
    )
    gate: Statement

    def __init__(self, source: Source, span: Span, statement: Span, function: str, kind: Kind):
        self.source = source
        self.span = span
        self.statement = statement
        self.function = function
        self.kind = kind
        self.role = Role.OPERAND
        self.name = ""  # variable, attribute, method or operator
        self.target: Site | None = None  # receiver, callee or subscripted object
        self.index: Site | None = None
        self.arguments: tuple[Site, ...] = ()
        self.keywords: tuple[str | None, ...] = ()  # of a call or a dict; "*" when starred
        self.literal: object = NO_LITERAL  # for a target that is unpacked into, its position
        self.parent: Site | None = None
        self.slot = -1  # its probe's number in the statement, if it has one
        self.completes: Site | None = None  # the operation whose last input this is
        self.variable = ""  # a name, made unique if a lambda or comprehension owns it
        self.home = MODULE  # the function that owns the variable
        self.is_assertion = False
        self.receiver = ""  # what its function calls its own object, if that is a method
        self.seen = Sightings()

    def beside(self, span: Span, statement: Span) -> Site:
        """Another place in its file, for a story or an edit that needs nothing but the text."""
        return Site(self.source, span, statement, self.function, Kind.OTHER)

    def adopt(self) -> None:
        for child in (self.target, self.index, *self.arguments):
            if child is not None:
                child.parent = self

    @property
    def local(self) -> bool:
        return self.home != MODULE

    @property
    def is_receiver(self) -> bool:
        """It is a method's `self`, under whatever name."""
        return bool(self.receiver) and self.variable == self.receiver

    @property
    def is_inner(self) -> bool:
        """Its variable belongs to a lambda or comprehension."""
        return " " in self.variable

    @property
    def is_through_flat(self) -> bool:
        """As `a.flat[::5]`, which counts elements and not rows."""
        target = self.target if self.index is not None else None
        return target is not None and target.kind is Kind.ATTRIBUTE and target.name == "flat"

    @property
    def is_a_statement(self) -> bool:
        return self.span == self.statement

    @property
    def line(self) -> int:
        return self.span[0]

    @property
    def order(self) -> tuple[list[int | str], int, tuple[int, int], int]:
        """By file and line; in one chain of calls, the one that ran first comes first."""
        return self.source.order, self.line, self.span[2:], -self.span[1]

    @property
    def is_generated(self) -> bool:
        """pytest has taken its `assert` apart, and every part claims the whole statement."""
        return self.is_assertion and self.span == self.statement

    @property
    def code(self) -> str:
        return self.source.segment(self.span)

    @property
    def text(self) -> str:
        if self.is_generated and self.kind is Kind.NAME and self.name.isidentifier():
            return self.name
        return one_line(self.code)

    @property
    def called_name(self) -> str:
        """For a call: `f`, in both `a.f()` and `f()`."""
        return self.name or (self.target.name if self.target else "")

    @property
    def statement_text(self) -> str:
        return one_line(self.source.segment(self.statement))


def one_line(code: str) -> str:
    if "\n" not in code:
        return code
    joined = " ".join(part.strip().removesuffix("\\").strip() for part in code.split("\n"))
    return re.sub(r",? ([)\]}])|([(\[{]) | (?=\.\w)", r"\1\2", joined)
