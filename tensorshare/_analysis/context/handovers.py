"""What is remembered of the program's calls into libraries. `libraries/` works on it."""

from __future__ import annotations

import weakref
from _thread import get_ident
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._backends.passive import MISSING
from ..._capture import Block
from ..._model.callee import Callee
from ..._model.source import Site
from ..._trace.allocations import Stack
from ..._trace.libraries import Change
from ..._trace.values import Value
from .arguments import Argument, Part


class Given(NamedTuple):
    """An operand, as it was when its call began."""

    value: Value
    before: Argument
    fetch: Callable[[], object] | None  # gives the object, if that can be had again
    is_held: bool  # `fetch` keeps it alive

    def again(self) -> object:
        found = self.fetch() if self.fetch else None
        return MISSING if found is None else found


class Loan(NamedTuple):
    """An array of the program's, which an object of a library has kept."""

    value: Value
    part: Part


@dataclass(slots=True)
class Handover:
    """One inspected call, from its first operand to its end."""

    call: Site
    callee: Callee
    backwards: int  # the passes before it
    stack: Stack
    thread: int = field(default_factory=get_ident)
    receiver: weakref.ref[object] | None = None
    operands: list[tuple[Value, object]] = field(default_factory=list)  # until it begins
    given: list[Given] = field(default_factory=list)
    loans: list[tuple[Loan, int | None]] = field(default_factory=list)  # with their fingerprints
    has_begun: bool = False
    is_guarded: bool = False  # the next statement is inspected, whichever that is
    is_interrupted: bool = False  # observed code has run since its first operand


@dataclass(slots=True, eq=False)
class Changed:
    """A change, until the program uses what was changed."""

    change: Change
    clock: int
    written: list[Part]  # the arrays that were changed where they lie
    held: set[Block]  # those in the object afterwards, by which it is known again
    new_names: set[str] = field(default_factory=set)  # given to it since, so their users know


class Handovers:
    def __init__(self) -> None:
        self.under_way: dict[tuple[int, Site], Handover] = {}  # by frame and call
        self.changed: list[Changed] = []
        self.loans: dict[
            int, tuple[list[Loan], object]
        ] = {}  # by their keeper's id, while it lives
        self.looks: Counter[Site] = Counter()
        self.changes: Counter[Site] = Counter()
