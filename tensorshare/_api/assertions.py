"""Which pairs an assertion judges, and what it says when one fails."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import NamedTuple

from .._backends.compare import Item, compare_items, items_of, related_pairs
from .._backends.snapshots import Snapshot
from .._model.comparison import Comparison
from .._model.layout import Trait
from .._model.naming import CallPlace, arguments_at
from .._model.verdicts import GRADIENT_ORDER, MEMORY_ORDER, SHARING, Gradient, Memory

__tracebackhide__ = True
MAX_NAMED = 8


class Pair(NamedTuple):
    source: Item
    result: Item
    comparison: Comparison

    @property
    def memory(self) -> Memory:
        return self.comparison.memory

    @property
    def gradient(self) -> Gradient:
        return self.comparison.gradient

    @property
    def names(self) -> str:
        return f"source{self.source.path} and result{self.result.path}"


def _key(path: str) -> str:
    """Equal for `model.fc.weight` and `state['fc.weight']`."""
    return "".join(filter(str.isalnum, path))


def best_partners(source: object, result: object) -> list[Pair]:
    """For each array in the result, the one in the source that it has most in common with."""
    sources, results = items_of(source), items_of(result)
    namesakes = {_key(item.path): item for item in sources}
    by_id = {id(item.obj): item for item in sources}
    candidates = [(namesakes.get(_key(b.path), sources[0]), b) for b in results]
    candidates += [(by_id[id(b.obj)], b) for b in results if id(b.obj) in by_id]
    best: dict[int, Pair] = {}
    for a, b in (*candidates, *related_pairs(sources, results)):
        pair = Pair(a, b, compare_items(a, b))
        best[id(b)] = min(best.get(id(b), pair), pair, key=lambda p: MEMORY_ORDER.index(p.memory))
    return list(best.values())


def gradient_partners(source: object, result: object) -> list[Pair]:
    """For each tensor in the source that requires grad, the result that comes closest to it."""
    sources, results = items_of(source), items_of(result)
    namesakes = {_key(item.path): item for item in results}
    tracked = [item for item in results if item.layout.requires_grad is not False]
    pairs = []
    for a in [item for item in sources if item.layout.requires_grad is not False] or sources[:1]:
        found = []
        for b in (namesakes.get(_key(a.path), results[0]), *tracked):
            found.append(Pair(a, b, compare_items(a, b)))
            if found[-1].gradient is Gradient.FLOWS:
                break
        pairs.append(min(found, key=lambda pair: GRADIENT_ORDER.index(pair.gradient)))
    return pairs


def _to_share(pair: Pair) -> str:
    source, result = pair.comparison.source, pair.comparison.result
    if Trait.OBJECTS in (source.trait, result.trait):
        return "start from an array or an array.array: a list has no memory to share"
    if pair.memory is Memory.DISJOINT:
        return "take views whose indices overlap"
    if source.device != result.device:
        return f"keep both on {source.device}: two devices cannot share"
    if source.dtype != result.dtype:
        return f"keep the dtype {source.dtype}, or cast once before the source is made"
    if not source.contiguous and result.contiguous:
        return "keep the source's strides, or make the source contiguous first"
    calls = {
        ("numpy", "torch"): "torch.from_numpy(source)",
        ("torch", "numpy"): "source.detach().numpy()",
        ("torch", "torch"): "source.detach(), or source.view(...) to keep the gradient",
        ("numpy", "numpy"): "numpy.asarray(source)",
    }
    return calls.get((source.library, result.library), "see tensorshare.advise(..., share=True)")


def _to_flow(pair: Pair) -> str:
    from .._rules.gradients.cut_fixes import ADVICE
    from . import path_ends

    end = path_ends.observed(pair.source.obj, pair.result.obj)
    end = end or path_ends.shown_by(pair.comparison.result, pair.memory in SHARING)
    if end is None:
        return (
            "look for detach(), .item(), NumPy or no_grad between the two; "
            "`tensorshare explain` and `pytest --tensorshare` name the line"
        )
    where = f"\nthe path ends in {end.cause} at {end.place}: {end.code}" if end.place else ""
    return ADVICE[end.cause] + where


def _instead(expected: str, pair: Pair) -> str:
    result, about_gradient = pair.comparison.result, "gradient" in expected
    if (pair.gradient if about_gradient else pair.memory) == "unknown":
        return "assert on ordinary arrays, outside any tracing or transform"
    if about_gradient and pair.gradient is Gradient.UNTRACKED:
        return "call source.requires_grad_() before the result is made"
    if about_gradient and pair.gradient is Gradient.CUT:
        return _to_flow(pair)
    if about_gradient:
        return "source.detach()"
    if expected == "the same object":
        return "pass the source itself, or use assert_shared if a view will do"
    if pair.memory not in SHARING:
        return _to_share(pair)
    if pair.result.path or result.library not in ("torch", "numpy"):
        return "copy.deepcopy(result)"
    return "result.clone()" if result.library == "torch" else "result.copy()"


def _listed(lines: Sequence[str]) -> str:
    rest = [f"and {len(lines) - MAX_NAMED:,} more"] * (len(lines) > MAX_NAMED)
    return "".join(f"\n  {line}" for line in [*lines[:MAX_NAMED], *rest])


def fail(expected: str, wrong: Sequence[Pair]) -> None:
    if not wrong:
        return
    first = wrong[0]
    named = [f"{pair.names}: {pair.memory}, {pair.gradient}" for pair in wrong]
    which = _listed(named) if first.source.path or first.result.path else ""
    source, result = arguments_at(CallPlace.of(sys._getframe(2)), ["source", "result"])
    told = first.comparison._told(source + first.source.path, result + first.result.path)
    consequence, _, details = told.partition("\n")
    instead = _instead(expected, first)
    raise AssertionError(
        f"{consequence}\nexpected {expected}{which}\n{details}\ninstead: {instead}"
    )


def fail_unreadable(snapshots: Sequence[Snapshot]) -> None:
    hidden = [
        f"argument {number}{path}: {why}"
        for number, snapshot in enumerate(snapshots, start=1)
        for path, why in snapshot.unreadable()
    ]
    if hidden:
        raise AssertionError(f"whether these change is unknown{_listed(hidden)}")


def fail_changed(
    objects: Sequence[object], snapshots: Sequence[Snapshot], names: Sequence[str]
) -> None:
    changed = [
        f"{name}{path} {how}"
        for name, obj, snapshot in zip(names, objects, snapshots, strict=True)
        for path, how in snapshot.changes(items_of(obj))
    ]
    if changed:
        raise AssertionError(
            f"The block changed what it was to leave alone:{_listed(changed)}\n"
            "instead: write to a .clone() or .copy(), or use the out-of-place operation"
        )
