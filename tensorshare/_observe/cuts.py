"""Follows values that have come through a cut in the gradient, up to the loss."""

from __future__ import annotations

from collections.abc import Iterable

from .._evidence.events import Operation
from .._evidence.values import Cut, Sort, Value

MAX_CUTS = 4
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
