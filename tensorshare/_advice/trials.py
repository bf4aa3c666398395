"""Tries routes on a stand-in, and ranks those that give what was asked for."""

from __future__ import annotations

import functools
import importlib
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._backends.compare import compare, item_of
from .._model.layout import Layout
from .._model.verdicts import SHARING, Gradient, Memory
from .candidates import Steps, spelt
from .running import Clock, function, quietly, race
from .stand_ins import dtype_of, stand_in


@dataclass(frozen=True)
class Route:
    """One way that works. `code` is written in `x`, the source, and `into`, the destination."""

    code: str
    seconds: float
    spread: float
    bytes_copied: int
    memory: Memory
    gradient: Gradient


class Goal(NamedTuple):
    source: Layout
    library: str
    dtype: str
    share: bool | None = None
    gradient: bool | None = None
    into: Layout | None = None
    rows: Layout | None = None  # the items, when the source is a list of arrays


class Outcome(NamedTuple):
    steps: Steps
    bytes_copied: int
    memory: Memory
    gradient: Gradient


def _as_array(obj: Any) -> Any:
    numpy = importlib.import_module("numpy")
    if type(obj) is list and obj and hasattr(obj[0], "detach"):
        return numpy.stack([_as_array(item) for item in obj])
    if hasattr(obj, "detach"):
        obj = obj.detach().cpu()
        obj = obj.float() if "bfloat" in str(obj.dtype) else obj
    return numpy.asarray(memoryview(obj) if type(obj) is bytes else obj)


def _attempt(steps: Steps, goal: Goal, source: Any, expected: Any) -> Outcome | str:
    """What the route did, or the way in which it fell short."""
    into = None if goal.into is None else stand_in(goal.into, offset=7)
    value, copied = source, 0
    try:
        for step in steps:
            before, value = value, function(spelt((step,), goal.dtype))(value, into)
            value = into if "{into}" in step else value
            found = compare(before, value)
            copied += found.result.bytes if found.memory is Memory.COPIED else 0
        result, overall = _as_array(value), compare(source, value)
    except Exception:
        return "fails"
    layout = item_of("", value).layout
    if layout.library != goal.library:
        return "fails"
    if dtype_of(layout) != goal.dtype and goal.library != "python":
        return "dtype"
    if result.shape != expected.shape or not (result == expected).all():
        return "values"
    shares = overall.memory in SHARING
    if (
        shares
        and overall.source.writable is False
        and layout.writable
        and layout.library == "torch"
    ):
        return "sharing"  # a writable tensor over read-only memory is a bug in waiting
    if goal.share is not None and (shares != goal.share or overall.memory is Memory.UNKNOWN):
        return "sharing"
    if goal.gradient is not None and (overall.gradient is Gradient.FLOWS) != goal.gradient:
        return "gradient"
    return Outcome(steps, copied, overall.memory, overall.gradient)


def rank(
    routes: Iterable[Steps], goal: Goal, budget: float, clock: Clock = time.perf_counter
) -> tuple[list[tuple[Steps, Route]], set[str]]:
    """The routes that meet the goal, fastest first, and the ways in which the others missed it."""
    with quietly():
        source = stand_in(goal.source, rows=goal.rows)
        expected = _as_array(source)
        if goal.dtype == "bfloat16":
            expected = _as_array(importlib.import_module("torch").tensor(expected).bfloat16())
        elif goal.library != "python":
            expected = expected.astype(goal.dtype)
        tried = [_attempt(steps, goal, source, expected) for steps in dict.fromkeys(routes)]
        good = [outcome for outcome in tried if isinstance(outcome, Outcome)]
        into = None if goal.into is None else stand_in(goal.into)
        codes = [spelt(outcome.steps, goal.dtype) for outcome in good]
        calls = [functools.partial(function(code), source, into) for code in codes]
        timings = race(calls, budget, clock)
    ranked = [
        (steps, Route(code, *timing, copied, memory, gradient))
        for (steps, copied, memory, gradient), code, timing in zip(
            good, codes, timings, strict=True
        )
    ]
    ranked.sort(key=lambda pair: (pair[1].seconds, pair[1].bytes_copied))
    return ranked, {outcome for outcome in tried if isinstance(outcome, str)}
