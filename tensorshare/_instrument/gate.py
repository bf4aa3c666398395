"""The constants that rewritten code consults.

A rewritten statement reads `original if GATE.hex or GATE.tick() or GATE.begin() else probed`. The
first two tests run in C, so an execution that is skipped makes no Python call.
"""

from __future__ import annotations

import importlib
import itertools
import operator
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import TYPE_CHECKING, Any, TypeVar

from .._model.source import Site
from . import site_tables

if TYPE_CHECKING:
    from .units import Unit

T = TypeVar("T")
LOOKUP_NAME = "_tensorshare_gate"
_getframe = sys._getframe
_refcount = sys.getrefcount


def _count_references(value: object) -> int:
    return _refcount(value)


_UNSHARED = _count_references(object())  # 2, or 1 where the interpreter borrows references


def _ignore(*_: object) -> None:
    return None


class Probes:
    """Where gates report. Until an observer starts, nowhere."""

    begin: Callable[[Gate, FrameType], None] = _ignore
    see: Callable[[Gate, FrameType, int, bool, object, object], None] = _ignore


class Constant(bytearray):
    """An object of ours among the constants of the user's code.

    It is an empty bytearray so that `marshal` writes it as `b""`. `b"".hex` is true, so a function
    that is marshalled or pickled runs its original code in a process without tensorshare.
    """

    __slots__ = ("hex", "unit")
    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__
    __ne__ = object.__ne__
    hex: Any
    unit: Unit

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return "<tensorshare gate>"

    def __reduce_ex__(self, protocol: object) -> Any:
        return bytes, ()


class Gate(Constant):
    """The state of one statement. The sampler owns its counters."""

    __slots__ = (
        *("tick", "address", "row", "sites", "pending", "rows", "always", "has_arrays", "writes"),
        *("gap", "executions", "calm", "work", "owed", "blind_until", "alerts", "round"),
    )

    def __init__(self, unit: Unit, address: tuple[int, int], row: site_tables.GateRow) -> None:
        self.unit = unit
        self.address = address  # the number of its piece of the unit, and its own in that piece
        self.row = row
        self.sites: Sequence[Site] = ()  # built when it first runs
        self.hex = False  # true while dormant
        self.tick: Callable[[], int] = int
        self.always = False  # never sampled
        self.round = -1

    def build(self) -> Sequence[Site]:
        if not self.sites:
            self.sites = site_tables.inflate(self.row, self.unit.source, self)
            # Such a call can free memory under a view, which must never go unseen.
            self.always |= any("refcheck" in site.keywords for site in self.sites)
            self.pending: dict[int, Any] = {}  # executions under way, by frame
            self.rows: list[Any] = []  # the outcomes last seen, credited with skipped executions
            self.has_arrays = self.writes = False
            self.gap = self.executions = self.calm = self.work = 0
            self.owed = self.blind_until = self.alerts = 0
        return self.sites

    def skip(self, count: int) -> None:
        self.gap = count
        self.tick = itertools.count(-count).__next__

    def begin(self) -> bool:
        """False to run the probed form."""
        try:
            Probes.begin(self, _getframe(1))
        except RecursionError:
            return True
        return not self.sites

    def see(self, slot: int, value: T, key: object = None) -> T:
        """`key` is the subscript that an augmented assignment is about to look up in `value`."""
        try:
            Probes.see(self, _getframe(1), slot, _refcount(value) == _UNSHARED, value, key)
        except RecursionError:
            self.pending.clear()
        return value

    def note(self, slot: int, value: object) -> None:
        """As a statement of its own; an interactive shell would print anything but None."""
        try:
            Probes.see(self, _getframe(1), slot, False, value, None)
        except RecursionError:
            self.pending.clear()

    def __reduce_ex__(self, protocol: object) -> Any:
        # getattr(sys, LOOKUP_NAME, to_empty)(key): an observed worker finds its own gate for this
        # statement, and any other process gets b"" without needing tensorshare installed.
        to_empty = operator.itemgetter(slice(0))
        lookup = _Call(getattr, _Call(importlib.import_module, "sys"), LOOKUP_NAME, to_empty)
        piece, number = self.address
        key = f"{piece}:{number}:{self.unit.recipe.name}:{self.unit.source.filename}"
        return operator.call, (lookup, key.encode(errors="surrogateescape"))


class _Call:
    """Unpickles as the result of a call."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self.recipe = function, arguments

    def __reduce__(self) -> Any:
        return self.recipe
