"""One call seen from outside: each argument against each returned value, and what changed."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from .._backends.compare import Item, compare_items, item_of, related_pairs
from .._backends.containers import Reach, members
from .._backends.passive import is_module
from .._backends.snapshots import Snapshot
from .._model.comparison import Comparison
from .._model.verdicts import GRADIENT_ORDER, MEMORY_ORDER, Gradient, Memory

MAX_PARTS = 8  # a module, or a container with more arrays, is reported as one
MAX_VISITS = 5000  # objects inside one argument, other than the items of plain containers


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
    unknown: tuple[str, ...] = ()  # too large to search, or on a GPU, and not seen to change

    @property
    def key(self) -> tuple[Any, ...]:
        return *((c.argument, c.result, c.memory, c.gradient) for c in self.crossings), self.mutated


class Inside(NamedTuple):
    items: list[Item]
    is_partial: bool = False


def _look_inside(obj: Any) -> Inside:
    """Its arrays. Containers are searched whole, and other objects as far as a limit."""
    whole = item_of("", obj)
    if whole.backend is not None or (whole.layout.dtype and whole.layout.shape):
        return Inside([whole])
    stops: list[None] = []
    on_limit = functools.partial(stops.append, None)
    found = dict(
        members(obj, reach=Reach.PRIVATE, limit=MAX_VISITS, width=MAX_VISITS, on_limit=on_limit)
    )
    is_partial = False
    if stops:
        contained = dict(members(obj))
        is_partial = not contained or not found.keys() <= contained.keys()
        found |= contained
    return Inside([item_of(path, member) for path, member in found.items()], is_partial)


def _parts(name: str, obj: Any, items: list[Item]) -> list[tuple[str, list[Item]]]:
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
        self._arguments = arguments
        self._writes_to = writes_to
        found = {name: _look_inside(obj).items for name, obj in arguments.items()}
        self._before = {
            name: Snapshot(items, sampled=not thorough) for name, items in found.items()
        }
        self._unread = {
            (name, item.path): (item.obj, writes_to(item.obj))
            for name, items in found.items()
            for item in items
            if not thorough and item.layout.device not in ("cpu", None)
        }

    def outcome(self, result: Any) -> Outcome:
        results = _parts("result", result, _look_inside(result).items)
        crossings: list[Crossing] = []
        mutated: list[str] = []
        unknown: list[str] = []
        for name, obj in self._arguments.items():
            inside = _look_inside(obj)
            for argument, sources in _parts(name, obj, inside.items):
                for returned, made in results:
                    crossings.append(Crossing(argument, returned, _closest(sources, made)))
            paths = dict.fromkeys(path for path, _ in self._before[name].changes(inside.items))
            unread = {path: pair for (own, path), pair in self._unread.items() if own == name}
            for path, (array, writes) in unread.items():
                if self._writes_to(array) > writes:  # the version counter may not show it
                    paths[path] = None
            mutated += [name + path for path in paths] if len(paths) <= MAX_PARTS else [name]
            unknown += [name] if (unread or inside.is_partial) and not paths else []
        return Outcome(tuple(crossings), tuple(mutated), tuple(unknown))
