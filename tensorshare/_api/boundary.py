"""One call seen from outside: each argument against each returned value, and what changed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .._backends.compare import Item, compare_items, items_of, related_pairs
from .._backends.containers import Reach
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
    unknown: tuple[str, ...] = ()  # on a device whose memory is never read, and not seen written

    @property
    def key(self) -> tuple[Any, ...]:
        return *((c.argument, c.result, c.memory, c.gradient) for c in self.crossings), self.mutated


def _data_in(obj: Any) -> list[Item]:
    return [
        i
        for i in items_of(obj, Reach.CONTAINERS)
        if i.backend or (i.layout.dtype and i.layout.shape)
    ]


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

    def __init__(
        self, arguments: dict[str, Any], *, thorough: bool, writes_to: Callable[[object], int]
    ) -> None:
        """`writes_to` counts the writes that were seen to an array's memory."""
        self._arguments = {name: obj for name, obj in arguments.items() if _data_in(obj)}
        self._before = {
            n: Snapshot(o, sampled=not thorough, reach=Reach.CONTAINERS)
            for n, o in self._arguments.items()
        }
        self._writes_to = writes_to
        self._unread = {
            (name, item.path): (item.obj, writes_to(item.obj))
            for name, obj in self._arguments.items()
            for item in _data_in(obj)
            if not thorough and item.layout.device not in ("cpu", None)
        }

    def outcome(self, result: Any) -> Outcome:
        results = _parts("result", result)
        crossings = [
            Crossing(argument, returned, _closest(sources, made))
            for name, obj in self._arguments.items()
            for argument, sources in _parts(name, obj)
            for returned, made in results
        ]
        mutated: list[str] = []
        unknown: list[str] = []
        for name, obj in self._arguments.items():
            paths = dict.fromkeys(path for path, _ in self._before[name].changes(obj))
            unread = {path: pair for (own, path), pair in self._unread.items() if own == name}
            for path, (array, writes) in unread.items():
                if self._writes_to(array) > writes:  # the version counter may not show it
                    paths[path] = None
            mutated += [name + path for path in paths] if len(paths) <= MAX_PARTS else [name]
            unknown += [name] if unread and not paths else []
        return Outcome(tuple(crossings), tuple(mutated), tuple(unknown))
