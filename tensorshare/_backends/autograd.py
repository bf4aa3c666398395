"""Reading PyTorch's autograd graph without running it. Callers disable `__torch_function__`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import torch

from .._analysis.layout import Layout

_Base = torch._C.TensorBase
grad_fn, grad, identity = _Base.grad_fn.__get__, _Base.grad.__get__, _Base._cdata.__get__
_requires_grad, _output_nr = _Base.requires_grad.__get__, _Base.output_nr.__get__
Accumulate = torch._C._functions.AccumulateGrad
MAX_NODES = 200_000
_saved_names: dict[type, list[str]] = {}


def describe(tensor: Any, layout: Layout, is_view: bool) -> None:
    """Fill in the autograd fields for a tensor that requires grad."""
    try:
        node = grad_fn(tensor)
    except RuntimeError:  # a chunk or no-grad view whose base has been written since
        layout.is_leaf = None
        return
    if node is not None:
        layout.is_leaf, layout.grad_fn = False, type(node).__name__
        layout.edge = "node", sequence_of(node), _output_nr(tensor), layout.grad_fn
    elif is_view and _requires_grad(_Base._base.__get__(tensor)):
        layout.edge = "no_grad", identity(tensor)
    else:
        layout.edge = "leaf", identity(tensor)


def sequence_of(node: Any) -> int:
    """Nodes are numbered in the order in which one thread made them."""
    return node._sequence_nr()


def next_sequence() -> int:
    return torch._C._autograd._get_sequence_nr()


def reaches(result: Any, edge: tuple[Any, ...] | None, source: Any = None) -> bool | None:
    """With the source in hand, nodes match by identity; without it, by number and name."""
    if not _requires_grad(result):
        return False
    if edge is None:
        return None
    try:
        first = grad_fn(result)
    except RuntimeError:
        return None
    if first is None:
        return edge[0] == "leaf" and edge[1] == identity(result)
    to_leaf = edge[0] != "node"
    target = None if to_leaf or source is None else grad_fn(source)
    pending, seen = [(first, _output_nr(result))], set()
    while pending:
        node, output = pending.pop()
        if type(node) is Accumulate:
            if to_leaf and identity(node.variable) == edge[1]:
                return True
            continue
        if target is not None:
            if node is target and output == edge[2]:
                return True
        elif not to_leaf and edge[1:] == (sequence_of(node), output, type(node).__name__):
            return True
        if node not in seen:
            seen.add(node)
            if len(seen) > MAX_NODES:
                return None
            pending.extend(step for step in reversed(node.next_functions) if step[0] is not None)
    return False


def walk(roots: Iterable[Any]) -> Iterator[Any]:
    """Each node that backward from these tensors would run, up to MAX_NODES."""
    pending = [node for node in map(grad_fn, roots) if node is not None]
    seen = set(pending)
    while pending and len(seen) <= MAX_NODES:
        node = pending.pop()
        yield node
        for parent, _ in node.next_functions:
            if parent is not None and parent not in seen:
                seen.add(parent)
                pending.append(parent)


def saved_tensors(node: Any) -> Iterator[tuple[str, Any]]:
    """What a node saved for backward. The raw form runs no unpack hook and no version check."""
    cls = type(node)
    names = _saved_names.get(cls)
    if names is None:
        names = _saved_names[cls] = [n for n in dir(cls) if n.startswith("_raw_saved_")]
    for name in names:
        try:
            raw = getattr(node, name)
            items = [getattr(one, "data", None) for one in (raw if type(raw) is tuple else [raw])]
        except RuntimeError:  # already freed by an earlier backward
            continue
        for item in items:
            if issubclass(type(item), _Base):
                yield name.removeprefix("_raw_saved_"), item
