"""A loss as the sum of its terms, read from the autograd graph.

From the root, the search passes through each node that only adds, scales or averages what it is
given. Where it can go no further, a term begins. So `(a + 0.1 * b).mean()` has the terms `a` and
`b`, and `(a + b).square()` is one term. Callers disable `__torch_function__`.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

from .._model.vocabulary import listed
from . import autograd
from .autograd import Node

MAX_TERMS = 16
_SUMS = listed("Add Sub Stack Cat")
# These are linear only while just one of their inputs has a graph.
_SCALINGS = listed(
    "Mul Div Neg Rsub Mean Sum Squeeze Unsqueeze View Reshape Select Slice Clone ToCopy Expand"
)
_LAYERS = listed("Addmm Mm Mv T Linear UnsafeView")


class Term(NamedTuple):
    node: Node
    scalings: tuple[Node, ...]  # those above it that belong to it alone, outermost first


def operation_of(node: Node) -> str:
    """`Mul`, for a `MulBackward0`."""
    return type(node).__name__.partition("Backward")[0]


def _is_linear(node: Node, inputs: list[Node]) -> bool:
    name = operation_of(node)
    if name == "Div" and node.next_functions[0][0] is None:
        return False  # the graph is in the divisor
    return name in _SUMS or (name in _SCALINGS and len(inputs) == 1)


def terms_of(root: Any) -> list[Term]:
    """In the order of the expression. Raises TooDeep."""
    first = autograd.grad_fn(root)
    pending = [] if first is None else [Term(first, ())]
    found: dict[Node, Term] = {}
    while pending:
        node, scalings = term = pending.pop()
        inputs = autograd.inputs_of(node)
        has_room = len(found) + len(pending) + len(inputs) <= MAX_TERMS
        if not has_room or not _is_linear(node, inputs):
            found.setdefault(node, term)
        elif len(inputs) == 1:
            pending.append(Term(inputs[0], (*scalings, node)))
        else:
            pending += [Term(one, ()) for one in reversed(inputs)]
    return list(found.values())


class Part(NamedTuple):
    """A term, in plain values."""

    operation: str
    nodes: list[int]  # the numbers of its scalings, and then its own
    edges: set[tuple[str, int, int]]  # as in a `Reach`


def parts_of(root: Any) -> list[Part]:
    """Raises TooDeep."""
    found = []
    with torch._C.DisableTorchFunction():
        for node, scalings in terms_of(root):
            own = (*scalings, node)
            edges = autograd.edges_into(autograd.walk_from([own[0]]))
            edges |= {autograd.edge_to(one, 0) for one in own}
            name = "a leaf" if type(node) is autograd.Accumulate else operation_of(node)
            found.append(Part(name, list(map(autograd.sequence_of, own)), edges))
    return found


def scored_leaves(roots: Iterable[Any]) -> set[int]:
    """The tensors of a last layer whose output is itself the loss. Raises TooDeep."""
    pending = [term.node for root in roots for term in terms_of(root)]
    seen, found = set(pending), set()
    while pending:
        node = pending.pop()
        if type(node) is autograd.Accumulate:
            found.add(autograd.identity(node.variable))
        elif operation_of(node) in _LAYERS:
            inputs = set(autograd.inputs_of(node)) - seen
            seen |= inputs
            pending += inputs
    return found
