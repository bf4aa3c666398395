"""Follows values that have come through a cut in the gradient, up to the loss."""

from __future__ import annotations

from collections.abc import Iterable

from .._backends.containers import members
from .._model.events import Operation
from .._model.origins import Cut
from .._model.source import Kind, Site
from .._model.values import Sort, Value
from .._model.verdicts import Gradient
from .describing import MAX_VISITS, MAX_WIDTH
from .execution import Execution
from .state import State

MAX_CUTS = 4
MAX_MARKS = 4096
_SUMS = ("Add", "Sub", "add", "sub", "add_")
_SCALINGS = ("Mult", "Div", "USub", "mul", "div", "mean", "sum", "scale", "squeeze", "float", "to")
_LOOKS = ("detach", "detach_", "requires_grad_", "stop_gradient")


def merged(groups: Iterable[tuple[Cut, ...]]) -> tuple[Cut, ...]:
    """One for each site; those that say most come first."""
    cuts = sorted(
        (cut for group in groups for cut in group), key=lambda c: (not c.added, c.explicit)
    )
    unique = {cut.site: cut for cut in reversed(cuts)}
    return tuple(unique[site] for site in dict.fromkeys(cut.site for cut in cuts))[:MAX_CUTS]


def _is_scalar(value: Value) -> bool:
    return value.layout.size <= 1 if value.layout else value.sort is Sort.NUMBERS


def _carries_gradient_values(result: Value) -> bool:
    dtype = result.layout.dtype if result.layout else None
    if dtype is None:
        return result.type == "float" or result.sort is Sort.CONTAINER
    return "float" in dtype or "complex" in dtype


def made(operation: Operation, source: Value, leaves: frozenset[int], no_grad: bool) -> Cut:
    assert source.layout is not None
    explicit = no_grad or operation.name in _LOOKS
    return Cut(
        operation.site,
        source.site,
        source.layout.edge,
        leaves,
        explicit,
        bool(source.key),
    )


def carried(operation: Operation, result: Value, new: tuple[Cut, ...] = ()) -> tuple[Cut, ...]:
    tainted = [value for value in operation.inputs if value.cuts]
    if not (tainted or new) or not _carries_gradient_values(result):
        return ()
    name = operation.name
    sums = name in _SUMS and result.requires_grad and _is_scalar(result)
    tracked = sum(value.requires_grad for value in operation.inputs)
    linear = name in _SUMS or (name in _SCALINGS and tracked < 2)
    # Leaving torch after detach() is no longer a plain request for a constant.
    leaves_torch = bool(operation.conversions) and bool(
        result.layout and result.layout.library != "torch"
    )
    rebuilt = bool(operation.conversions)
    groups = [new]
    for value in tainted:
        term = sums and not value.requires_grad and _is_scalar(value)
        groups.append(
            tuple(
                cut._replace(
                    added=term or (cut.added and linear and result.requires_grad),
                    explicit=cut.explicit and not leaves_torch,
                    left_torch=cut.left_torch
                    or leaves_torch
                    or (rebuilt and value.sort is not Sort.ARRAY),
                )
                for cut in value.cuts
            )
        )
    return merged(groups)


def before_cut(state: State, value: Value, obj: object) -> None:
    if state.graphs and any(array.requires_grad for array in value.arrays()):
        tensors = [member for _, member in members(obj, limit=MAX_VISITS, width=MAX_WIDTH)]
        value.leaves = state.graphs.leaves_behind(tensors)


def after(state: State, execution: Execution, operation: Operation) -> None:
    result = operation.result
    assert result is not None
    if operation.site.kind is not Kind.COMPREHENSION:
        result.cuts = carried(operation, result, _new(state, operation))
    result.cuts = result.cuts or from_generator(state, execution, operation.site)
    mark(state, result)


def mark(state: State, value: Value) -> None:
    """Leave the cuts on the autograd graph, where any backward will find them."""
    edge = value.layout.edge if value.cuts and value.layout else None
    if edge is not None:
        if len(state.marks) > MAX_MARKS:
            del state.marks[next(iter(state.marks))]
        state.marks[edge.kind, edge.number] = value.cuts
        state.graph_seen = True


def _new(state: State, operation: Operation) -> tuple[Cut, ...]:
    no_grad = bool(state.graphs and not state.graphs.grad_enabled())
    found = []
    for conversion in operation.conversions:
        layout = conversion.source.layout
        if conversion.gradient is not Gradient.CUT or layout is None or layout.library != "torch":
            continue
        leaves = frozenset().union(*(value.leaves for value in operation.inputs))
        found.append(made(operation, conversion.source, leaves, no_grad))
    if operation.callee is not None and operation.callee.package == "math":
        found += [made(operation, v, v.leaves, no_grad) for v in operation.inputs if v.leaves]
    return tuple(found)


def from_generator(state: State, execution: Execution, site: Site) -> tuple[Cut, ...]:
    """Of a comprehension's elements. A generator expression runs in the call that it is given."""
    for part in (site, *site.arguments[:1]):
        when, inside = state.yielded.get((part.source, part.span)) or (0, ())
        if when > execution.clock:
            return inside
    return ()
