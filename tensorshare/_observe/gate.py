"""The constant that rewritten code consults, and that decides which executions are inspected.

A rewritten statement reads `original if GATE.hex or GATE.tick() else probed`. Both tests run in
C, so an execution that is skipped makes no Python call.
"""

from __future__ import annotations

import importlib
import itertools
import operator
import sys
from typing import TYPE_CHECKING, Any

from .._evidence.source import Site, Source

if TYPE_CHECKING:
    from collections.abc import Callable

LOOKUP_NAME = "_tensorshare_gate"
_getframe, _refcount = sys._getframe, sys.getrefcount


def _ignore(*_: Any) -> None:
    return None


class Probes:
    """Where gates report. Until an observer starts, and after it stops, nowhere."""

    begin: Callable[..., Any] = _ignore
    see: Callable[..., Any] = _ignore


class Gate(bytearray):
    """The state of one statement.

    It is an empty bytearray so that `marshal` writes it as `b""`. `b"".hex` is true, so a function
    that is marshalled or pickled runs its original code in a process without tensorshare.
    """

    __slots__ = (
        *("hex", "tick", "source", "number", "sites", "names", "pending"),
        *("gap", "executions", "calm", "work", "owed", "blind_until", "rows", "has_arrays"),
        *("always", "writes", "alerts"),
    )
    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__
    __ne__ = object.__ne__

    def __init__(self, source: Source, number: int) -> None:
        self.source, self.number = source, number
        self.sites: list[Site] = []
        self.names: set[str] = set()
        self.pending: dict[int, Any] = {}  # executions under way, by frame
        self.rows: list[Any] = []  # the outcomes last seen, credited with skipped executions
        self.executions = self.calm = self.work = self.owed = self.blind_until = self.alerts = 0
        self.has_arrays = self.writes = False
        self.always = False  # it can free memory under a view, which must never go unseen
        self.hex: Any = False  # true while dormant
        self.skip(0)

    def skip(self, count: int) -> None:
        self.gap, self.tick = count, itertools.count(-count).__next__

    def begin(self) -> bool:
        try:
            Probes.begin(self, _getframe(1))
        except RecursionError:
            self.skip(0)
        return False

    def see(self, slot: int, value: Any, *roots: Any) -> Any:
        try:
            # Two references, this frame's and the argument's, mean that nobody else has it.
            Probes.see(self, _getframe(1), slot, _refcount(value) == 2, value, roots)
        except RecursionError:
            self.pending.clear()
        return value

    def note(self, slot: int, value: Any, *roots: Any) -> None:
        """As a statement of its own; an interactive shell would print anything but None."""
        try:
            Probes.see(self, _getframe(1), slot, False, value, roots)
        except RecursionError:
            self.pending.clear()

    def __repr__(self) -> str:
        return "<tensorshare gate>"

    def __reduce_ex__(self, protocol: Any) -> Any:
        # getattr(sys, LOOKUP_NAME, to_empty)(key): an observed worker finds its own gate for this
        # statement, and any other process gets b"" without needing tensorshare installed.
        to_empty = operator.itemgetter(slice(0))
        lookup = _Call(getattr, _Call(importlib.import_module, "sys"), LOOKUP_NAME, to_empty)
        key = f"{self.number}:{self.source.filename}".encode(errors="surrogateescape")
        return operator.call, (lookup, key)


class _Call:
    """Unpickles as the result of a call."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        self.recipe = function, arguments

    def __reduce__(self) -> Any:
        return self.recipe
