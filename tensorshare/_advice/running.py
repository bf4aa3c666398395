"""Turning a route's code into a function, and timing functions against each other."""

from __future__ import annotations

import contextlib
import importlib
import re
import statistics
import time
import timeit
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

# The names that the code of a route may use.
MODULES = {
    **{name: name for name in ("torch", "jax", "array", "struct", "itertools", "copy")},
    "np": "numpy",
    "tf": "tensorflow",
    "jnp": "jax.numpy",
    "pd": "pandas",
    "pa": "pyarrow",
    "Image": "PIL.Image",
}
_MODULE_NAME = re.compile(rf"(?<![\w.])({'|'.join(MODULES)})\.")
Clock = Callable[[], float]


class Timing(NamedTuple):
    seconds: float  # the median of the rounds, for one call
    spread: float  # the interquartile range


def modules_in(code: str) -> list[str]:
    return list(dict.fromkeys(_MODULE_NAME.findall(code)))


def renamed(code: str, name_of: Callable[[str], str]) -> str:
    return _MODULE_NAME.sub(lambda match: f"{name_of(MODULES[match[1]])}.", code)


def function(code: str) -> Callable[..., Any]:
    """Of `x`, and of a destination `into`. The code is always this package's own."""
    names: dict[str, Any] = {n: importlib.import_module(MODULES[n]) for n in modules_in(code)}
    is_statement = re.search(r"\] = ", code)
    exec(f"def route(x=None, into=None): {'' if is_statement else 'return '}{code}", names)
    return names["route"]


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def race(
    calls: Sequence[Callable[[], Any]], budget: float, clock: Clock = time.perf_counter
) -> list[Timing]:
    """In alternating rounds, so that a busy machine slows all of them alike."""
    timers = [timeit.Timer(call, timer=clock) for call in calls]
    firsts = [max(min(timer.repeat(2, 1)), 1e-7) for timer in timers]
    rounds: list[list[float]] = [[] for _ in calls]
    share, deadline = budget / max(len(calls), 1) / 15, time.perf_counter() + budget
    for number in range(15):
        if number >= 3 and time.perf_counter() > deadline:
            break
        for timer, first, times in zip(timers, firsts, rounds, strict=True):
            if number < 2 or first < 4 * min(firsts) or first < share:
                loops = max(int(share / first), 1)
                times.append(timer.timeit(loops) / loops)
    quartiles = [statistics.quantiles(times, method="inclusive") for times in rounds]
    return [Timing(middle, high - low) for low, middle, high in quartiles]


def format_seconds(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e3)):
        if seconds * scale >= 1:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"
