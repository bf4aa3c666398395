"""Reading PyTorch's autograd graph without running it. Callers disable `__torch_function__`.

Looking at a node gives it a Python object for the rest of its life, and torch frees a chain of such
nodes by recursion. Some 40,000 of them overflow the stack. So each node that we look at is marked
with one shared token, whose reference count says how many are alive, and past a limit we stop.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch

from .._model.layout import Edge, Layout

Node = Any
_Base = torch._C.TensorBase
_grad_fn = _Base.grad_fn.__get__
_requires_grad = _Base.requires_grad.__get__
_output_nr = _Base.output_nr.__get__
grad = _Base.grad.__get__
address_of = _Base._cdata.__get__
next_sequence = torch._C._autograd._get_sequence_nr
Accumulate = torch._C._functions.AccumulateGrad
MAX_NODES = 12_000
_TOKEN = object()
# In older versions the only way to a saved tensor is to unpack it.
HAS_RAW_SAVED = hasattr(torch._C._autograd.SavedTensor, "data")
_saved_names: dict[type, list[tuple[str, str]]] = {}
_renewed: dict[int, int] = {}  # the identities of tensors that have taken a dead one's address
_unused_identities = itertools.count(1, 2)  # no address is odd


class TooDeep(Exception):
    """Looking at more nodes could crash the program when it frees them."""


def identity(tensor: Any) -> int:
    """A number for a tensor, which stays when its `.data` is replaced."""
    address = address_of(tensor)
    return _renewed.get(address, address)


def renew_identity(tensor: Any) -> None:
    """It is known to be another than the one that had its address."""
    _renewed[address_of(tensor)] = next(_unused_identities)


def storage_of(tensor: Any) -> Any:
    """None for one that is sparse, or wrapped by a transform."""
    try:
        return _Base.untyped_storage(tensor)
    except (RuntimeError, NotImplementedError):
        return None


def _has_room() -> bool:
    return sys.getrefcount(_TOKEN) < MAX_NODES


def grad_fn(tensor: Any) -> Node:
    """Raises TooDeep, or RuntimeError for a chunk or no-grad view whose base has been written."""
    if not _has_room() and not _Base.is_leaf.__get__(tensor):
        raise TooDeep
    node = _grad_fn(tensor)
    if node is not None:
        node.metadata["tensorshare"] = _TOKEN
    return node


def _parents(node: Node) -> list[tuple[Node, int]]:
    if not _has_room():
        raise TooDeep
    found = [step for step in node.next_functions if step[0] is not None]
    for parent, _ in found:
        if type(parent) is not Accumulate:
            parent.metadata["tensorshare"] = _TOKEN
    return found


def describe(tensor: Any, layout: Layout, is_view: bool) -> None:
    """Fill in the autograd fields for a tensor that requires grad."""
    try:
        node = grad_fn(tensor)
    except TooDeep:
        layout.is_leaf = False
        return
    except RuntimeError:
        layout.is_leaf = None
        return
    if node is not None:
        layout.is_leaf = False
        layout.grad_fn = type(node).__name__
        layout.edge = Edge("node", sequence_of(node), _output_nr(tensor), layout.grad_fn)
    elif is_view and _requires_grad(_Base._base.__get__(tensor)):
        layout.edge = Edge("no_grad", identity(tensor))
    else:
        layout.edge = Edge("leaf", identity(tensor))


def sequence_of(node: Node) -> int:
    """Nodes are numbered in the order in which one thread made them."""
    return node._sequence_nr()


def reaches(result: Any, edge: Edge | None, source: Any = None) -> bool | None:
    """With the source in hand, nodes match by identity; without it, by number and name."""
    if not _requires_grad(result):
        return False
    try:
        return None if edge is None else _search(result, edge, source)
    except (TooDeep, RuntimeError):
        return None


def _search(result: Any, edge: Edge, source: Any) -> bool:
    first = grad_fn(result)
    if first is None:
        return edge.kind == "leaf" and edge.number == identity(result)
    to_leaf = edge.kind != "node"
    target = None if to_leaf or source is None else grad_fn(source)
    pending = [(first, _output_nr(result))]
    seen = set()
    while pending:
        node, output = pending.pop()
        if type(node) is Accumulate:
            if to_leaf and identity(node.variable) == edge.number:
                return True
            continue
        if target is not None:
            if node is target and output == edge.output:
                return True
        elif not to_leaf and edge[1:] == (sequence_of(node), output, type(node).__name__):
            return True
        if node not in seen:
            seen.add(node)
            pending.extend(reversed(_parents(node)))
    return False


def walk(roots: Iterable[Any]) -> Iterator[Node]:
    """Each node that backward from these tensors would run. Raises TooDeep."""
    return walk_from([node for node in map(grad_fn, roots) if node is not None])


def walk_from(nodes: Iterable[Node]) -> Iterator[Node]:
    pending = list(dict.fromkeys(nodes))
    seen = set(pending)
    while pending:
        node = pending.pop()
        yield node
        for parent, _ in _parents(node):
            if parent not in seen:
                seen.add(parent)
                pending.append(parent)


def inputs_of(node: Node) -> list[Node]:
    """Raises TooDeep."""
    return [parent for parent, _ in _parents(node)]


def leaves_among(nodes: Iterable[Node]) -> list[Any]:
    return [node.variable for node in nodes if type(node) is Accumulate]


def leaves(tensors: list[Any]) -> list[Any]:
    """The trainable tensors that backward from these would reach. Raises TooDeep."""
    found = leaves_among(walk(tensors))
    return found + [t for t in tensors if _requires_grad(t) and grad_fn(t) is None]


class Reach(NamedTuple):
    edges: set[tuple[str, int, int]]  # as the first three fields of an `Edge`
    has_checkpoint: bool  # a reentrant one, whose inner graph is made only during backward


def edge_to(node: Node, output: int) -> tuple[str, int, int]:
    if type(node) is Accumulate:
        return "leaf", identity(node.variable), 0
    return "node", sequence_of(node), output


def edges_into(nodes: Iterable[Node]) -> set[tuple[str, int, int]]:
    """Those of the nodes' inputs. Raises TooDeep."""
    return {edge_to(*step) for node in nodes for step in _parents(node)}


def reach_of(root: Any) -> Reach:
    """Every tensor that backward from this one would give a gradient. Raises TooDeep."""
    with torch._C.DisableTorchFunction():
        first = grad_fn(root)
        if first is None:
            return Reach({("leaf", identity(root), 0)}, False)
        nodes = list(walk([root]))
        edges = {edge_to(first, _output_nr(root)), *edges_into(nodes)}
    return Reach(edges, any(type(node).__name__ == "CheckpointFunctionBackward" for node in nodes))


def parents(tensor: Any) -> frozenset[int]:
    """The `Edge.number` of each tensor that this one was computed from. Raises TooDeep."""
    node = grad_fn(tensor)
    found = inputs_of(node) if node is not None else []
    return frozenset(
        identity(parent.variable) if type(parent) is Accumulate else sequence_of(parent)
        for parent in found
    )


def inside_function() -> bool:
    """The `forward` of an autograd.Function is running, with both modes of gradient off."""
    both_off = not torch.is_grad_enabled() and not torch._C._is_fwd_grad_enabled()
    return both_off and not torch.is_inference_mode_enabled()


def _names_saved_by(cls: type) -> list[tuple[str, str]]:
    """Each with the attribute that unpacks it."""
    if cls not in _saved_names:
        raw = (name for name in dir(cls) if name.startswith("_raw_saved_"))
        names = (name.removeprefix("_raw_saved_") for name in raw)
        _saved_names[cls] = [
            (name, "saved_tensors" if name == "tensors" else f"_saved_{name}") for name in names
        ]
    return _saved_names[cls]


def is_freed(node: Node) -> bool:
    """A pass has let go of what it saved. Only what is gone is asked for, so no hook runs."""
    for name, unpacked in _names_saved_by(type(node)):
        try:
            raw = getattr(node, f"_raw_saved_{name}")
            if HAS_RAW_SAVED and type(raw) is not tuple and raw.data is None:
                getattr(node, unpacked)
        except RuntimeError as error:
            return "second time" in str(error)
    return False


def saved_tensors(node: Node) -> Iterator[tuple[str, Any, bool]]:
    """What a node saved for backward, and whether that is what a pack hook made of it.

    The raw form runs no unpack hook and no version check. Without HAS_RAW_SAVED, the caller must
    know that no such hook is in use.
    """
    for name, unpacked in _names_saved_by(type(node)):
        try:
            found = getattr(node, f"_raw_saved_{name}" if HAS_RAW_SAVED else unpacked)
            items = list(found) if type(found) is tuple else [found]
            hooks = [getattr(item, "unpack_hook", None) for item in items]
            items = [getattr(item, "data", None) for item in items] if HAS_RAW_SAVED else items
        except RuntimeError:  # freed by an earlier backward, or written since it was saved
            continue
        for item, hook in zip(items, hooks, strict=True):
            if issubclass(type(item), _Base):
                yield name, item, hook is not None
