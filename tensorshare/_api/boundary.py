"""One call seen from outside: each argument against each returned value, and what changed."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._backends.compare import Item, compare_items, items_of, related_pairs
from .._backends.passive import is_module
from .._backends.snapshots import Snapshot
from .._model.comparison import Comparison
from .._model.verdicts import GRADIENT_ORDER, MEMORY_ORDER, Gradient, Memory

MAX_PARTS = 8  # a module, or a container with more arrays, is reported as one


class Crossing(NamedTuple):
    argument: str
    result: str
    comparison: Comparison

    @property
    def memory(self) -> Memory:
        return self.comparison.memory

    @property
    def gradient(self) -> Gradient:
        return self.comparison.gradient


class Outcome(NamedTuple):
    crossings: tuple[Crossing, ...]
    mutated: tuple[str, ...]

    @property
    def key(self) -> tuple[Any, ...]:
        return *((c.argument, c.result, c.memory, c.gradient) for c in self.crossings), self.mutated


def _data_in(obj: Any) -> list[Item]:
    return [i for i in items_of(obj) if i.backend or (i.layout.dtype and i.layout.shape)]


def _parts(name: str, obj: Any) -> list[tuple[str, list[Item]]]:
    items = _data_in(obj)
    as_one = len(items) > MAX_PARTS or (items and is_module(obj))
    return [(name, items)] if as_one else [(name + item.path, [item]) for item in items]


def _closest(sources: list[Item], results: list[Item]) -> Comparison:
    pairs = list(related_pairs(sources, results))
    tracked = [a for a in sources if a.layout.requires_grad][-MAX_PARTS:]
    pairs += [(a, b) for a in tracked for b in results[:MAX_PARTS]]
    found = [compare_items(a, b) for a, b in {(id(a), id(b)): (a, b) for a, b in pairs}.values()]
    gradient = min((one.gradient for one in found), key=GRADIENT_ORDER.index)
    best = min(found, key=lambda c: (MEMORY_ORDER.index(c.memory), c.gradient is not gradient))
    best.gradient = gradient
    return best


class Call:
    """Lives no longer than the call's own arguments."""

    def __init__(self, arguments: dict[str, Any], *, thorough: bool) -> None:
        self._arguments = {name: obj for name, obj in arguments.items() if _data_in(obj)}
        self._before = {n: Snapshot(o, sampled=not thorough) for n, o in self._arguments.items()}

    def outcome(self, result: Any) -> Outcome:
        results = _parts("result", result)
        crossings = [
            Crossing(argument, returned, _closest(sources, made))
            for name, obj in self._arguments.items()
            for argument, sources in _parts(name, obj)
            for returned, made in results
        ]
        mutated: list[str] = []
        for name, obj in self._arguments.items():
            paths = [name + path for path, _ in self._before[name].changes(obj)]
            mutated += paths if len(paths) <= MAX_PARTS else [name]
        return Outcome(tuple(crossings), tuple(mutated))
