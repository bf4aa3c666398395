"""The constants that rewritten code consults.

A rewritten statement reads `original if GATE.hex or GATE.begin() else probed`. When it first runs,
the gate takes its `begin`, `see` and `note` from a tap of the capture.
"""

from __future__ import annotations

import importlib
import operator
import sys
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any, Protocol

from .._capture import Tap
from .._model import collector
from .._model.source import Site, Source
from . import site_tables

LOOKUP_NAME = "_tensorshare_gate"


# A statement's sites, its tap, and its inspected executions that are under way.
Built = tuple[list[Site], Tap, dict[int, Any]]


class Owner(Protocol):
    """The file or cell whose code holds a constant."""

    source: Source
    built: dict[Gate, Built]

    @property
    def recipe_name(self) -> str: ...

    def function(self, number: int) -> CodeType | None: ...

    def original(self, code: CodeType) -> CodeType: ...


class Probes:
    """Where gates get their taps. An observer starts before any code is rewritten."""

    tap_for: Callable[[Gate, Sequence[Site]], Tap]
    entrances: tuple[Callable[..., object], ...] = ()  # the Python functions that a tap calls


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
    unit: Owner

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return "<tensorshare gate>"

    def __reduce_ex__(self, protocol: object) -> Any:
        return bytes, ()


class Gate(Constant):
    """The state of one statement. The sampler owns its counters."""

    __slots__ = (
        *("begin", "see", "note", "tap", "address", "row", "sites", "pending", "rows", "always"),
        *("has_arrays", "writes", "counted", "calm", "work", "alerts", "round", "is_hot"),
        *("lower", "glance", "is_new"),
    )
    tap: Tap

    def __init__(self, unit: Owner, address: tuple[int, int], row: site_tables.GateRow) -> None:
        self.unit = unit
        self.address = address  # the number of its piece of the unit, and its own in that piece
        self.row = row
        self.sites: Sequence[Site] = ()  # built when it first runs
        self.hex = False  # true while it runs as it was written
        self.lower: Any = False  # and while even the names that it binds get no glance
        self.is_hot = False  # it has run so often that its arithmetic needs no probes
        self.always = False  # never sampled
        self.round = -1
        self.rows: tuple[Any, ...] = ()  # where the executions that are not inspected count
        self.has_arrays = self.writes = self.is_new = False
        self.counted = self.calm = self.work = self.alerts = 0
        self.begin: Callable[[], bool] = self.first_run
        self.see: Callable[..., object] = _hand_back
        self.note: Callable[..., object] = _ignore
        self.glance: Callable[..., object] = _ignore

    def build(self) -> Sequence[Site]:
        """The sites, by slot."""
        if not self.sites:
            self._build()
        return self.sites

    def _build(self) -> None:
        """Several threads may be here at once, while another runs the statement already.

        So all of them store the same objects, those that the first one made. And each way in opens
        only when all that it needs is there: `sites` ends `build`, and `begin` bypasses it.
        """
        sites = site_tables.inflate(self.row, self.unit.source, self)
        built = self.unit.built.setdefault(self, (sites, Probes.tap_for(self, sites), {}))
        sites, tap, pending = built
        # Such a call can free memory under a view, which must never go unseen.
        self.always |= any("refcheck" in site.keywords for site in sites)
        self.pending = pending  # by frame
        self.tap = tap
        self.see = tap.see
        self.note = tap.note
        self.glance = tap.glance
        self.sites = sites
        self.begin = tap.begin
        collector.hide(self, built, sites, tap, tap.slots, self.see, self.note, self.begin)
        collector.hide(self.glance, tap.mentions, *tap.slots)

    def first_run(self) -> bool:
        try:
            self.build()
            self.tap.begin_first(sys._getframe(1))
        except RecursionError:
            return True
        return False

    def __reduce_ex__(self, protocol: object) -> Any:
        # getattr(sys, LOOKUP_NAME, to_empty)(key): an observed worker finds its own gate for this
        # statement, and any other process gets b"" without needing tensorshare installed.
        to_empty = operator.itemgetter(slice(0))
        lookup = _Call(getattr, _Call(importlib.import_module, "sys"), LOOKUP_NAME, to_empty)
        piece, number = self.address
        key = f"{piece}:{number}:{self.unit.recipe_name}:{self.unit.source.filename}"
        return operator.call, (lookup, key.encode(errors="surrogateescape"))


def _ignore(*values: object) -> None:
    """A probe of a statement whose tap could not be built."""


def _hand_back(number: int, value: object, key: object = None) -> object:
    return value


class _Call:
    """Unpickles as the result of a call."""

    def __init__(self, function: Callable[..., object], *arguments: object) -> None:
        self.recipe = function, arguments

    def __reduce__(self) -> Any:
        return self.recipe
