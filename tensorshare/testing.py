"""Assertions about memory and gradients. They take arrays, and any object that holds some.

A verdict of `unknown` fails every one of them.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator

from ._api import assertions
from ._backends.compare import compare, compare_items, item_of, items_of, related_pairs
from ._backends.containers import Reach
from ._backends.snapshots import Snapshot
from ._model.naming import arguments_in
from ._model.verdicts import SHARING, Gradient, Memory

__all__ = [
    "assert_aliased",
    "assert_copied",
    "assert_gradient_cut",
    "assert_gradient_flows",
    "assert_not_mutated",
    "assert_shared",
]
__tracebackhide__ = True


def assert_aliased(source: object, result: object) -> None:
    """`result` is `source` itself; for containers, every array in it is one of the source's."""
    if source is not result:
        pairs = assertions.best_partners(source, result)
        assertions.fail("the same object", [p for p in pairs if p.memory is not Memory.ALIASED])


def assert_shared(source: object, result: object) -> None:
    """Every array in `result` has a byte in common with one in `source`, or is that array."""
    if source is not result:
        pairs = assertions.best_partners(source, result)
        assertions.fail("shared memory", [pair for pair in pairs if pair.memory not in SHARING])


def assert_copied(source: object, result: object) -> None:
    """No array in `result` has a byte in common with any in `source`.

    It also looks in closures and hooks, which `copy.deepcopy` leaves pointing at the original.
    """
    related = related_pairs(items_of(source, Reach.CLOSURES), items_of(result, Reach.CLOSURES))
    pairs = {(a.path, b.path): assertions.Pair(a, b, compare_items(a, b)) for a, b in related}
    wrong = [pair for pair in pairs.values() if pair.memory in (*SHARING, Memory.UNKNOWN)]
    if not wrong and (whole := compare(source, result)).memory in SHARING:  # through a list
        wrong = [assertions.Pair(item_of("", source), item_of("", result), whole)]
    assertions.fail("a copy", wrong)


def assert_gradient_flows(source: object, result: object) -> None:
    """Backward from `result` reaches every tensor in `source` that requires grad."""
    pairs = assertions.gradient_partners(source, result)
    assertions.fail("the gradient to flow", [p for p in pairs if p.gradient is not Gradient.FLOWS])


def assert_gradient_cut(source: object, result: object) -> None:
    """`source` requires grad, and backward from `result` reaches no tensor in it."""
    pairs = assertions.gradient_partners(source, result)
    assertions.fail("the gradient to be cut", [p for p in pairs if p.gradient is not Gradient.CUT])


def assert_not_mutated(*objects: object) -> contextlib.AbstractContextManager[None]:
    """Every byte, shape and dtype in these objects is the same after the block as before it."""
    return _unchanged(objects, arguments_in(sys._getframe(1), len(objects)))


@contextlib.contextmanager
def _unchanged(objects: tuple[object, ...], names: list[str]) -> Iterator[None]:
    if not objects:
        raise TypeError("assert_not_mutated needs at least one object to watch")
    snapshots = [Snapshot(items_of(obj)) for obj in objects]
    assertions.fail_unreadable(snapshots)
    yield
    assertions.fail_changed(objects, snapshots, names)
