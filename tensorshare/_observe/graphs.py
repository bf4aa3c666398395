"""What backward will reach, what autograd saved, and what an optimizer holds. Needs torch."""

from __future__ import annotations

import gc
import threading
from collections.abc import Iterable
from typing import Any

import torch

from .._analysis.overlap import overlaps
from .._backends import autograd, layout_of
from .._backends.passive import attribute, is_module
from .._backends.torch import BACKEND
from .._evidence.events import Backward, Leaf, Saved, Step
from .._evidence.source import Site
from .._evidence.values import Past, Value
from . import contents
from .looking import Looker

_Base = torch._C.TensorBase
# BatchNorm saves its running statistics, updates them at each forward, and never reads them back.
_SAVED_BUT_UNUSED = ("running_mean", "running_var")


def is_tensor(obj: Any) -> bool:
    return issubclass(type(obj), _Base)


def now() -> tuple[int, int]:
    return threading.get_ident(), autograd.next_sequence()


def grad_enabled() -> bool:
    return torch.is_grad_enabled()


def leaves_behind(objects: list[Any]) -> frozenset[int]:
    with torch._C.DisableTorchFunction():
        tensors = [t for t in objects if is_tensor(t) and layout_of(t, BACKEND).edge]
        nodes = autograd.walk(tensors)
        leaves = [node.variable for node in nodes if type(node) is autograd.Accumulate]
        leaves += [tensor for tensor in tensors if autograd.grad_fn(tensor) is None]
        return frozenset(map(autograd.identity, leaves))


def _owner(tensor: Any, looker: Looker) -> Any:
    try:
        return looker.memory.owner(id(_Base.untyped_storage(tensor)))
    except (RuntimeError, NotImplementedError):  # sparse, or wrapped by a transform
        return None


def _leaf(tensor: Any, site: Site, looker: Looker) -> Leaf:
    layout = layout_of(tensor, BACKEND)
    has_grad = bool(layout.is_leaf) and autograd.grad(tensor) is not None
    owner = _owner(tensor, looker)
    allocation = owner.allocation if owner else looker.look(tensor, site).allocation
    version = None if _Base.is_inference(tensor) else _Base._version.__get__(tensor)
    return Leaf(autograd.identity(tensor), layout, allocation, has_grad, version)


def _inside_forward(past: Past) -> bool:
    functions = [past.site.function, *(function for _, _, function in past.stack[:2])]
    return any(function.endswith("forward") for function in functions)


def _saved(node: Any, site: Site, looker: Looker) -> Iterable[Saved]:
    thread, sequence = threading.get_ident(), autograd.sequence_of(node)
    custom = isinstance(node, torch._C._FunctionBase)
    for name, tensor in autograd.saved_tensors(node):
        owner = _owner(tensor, looker)
        if name in _SAVED_BUT_UNUSED or owner is None:
            continue
        later = [
            past
            for past in owner.allocation.writes
            if past.sequence and past.sequence[0] == thread and past.sequence[1] > sequence
            # A custom function's node is older than the forward pass that fills what it saves.
            if not (custom and past.sequence[1] == sequence + 1 and _inside_forward(past))
        ]
        if not later:
            continue
        seen = looker.look(tensor, site)
        if seen.layout is None or seen.allocation is None:
            continue
        writes = [past for past in later if overlaps(past.layout, seen.layout)]
        changed = None
        if writes and seen.fingerprint is not None and writes[0].before is not None:
            low, high = writes[0].layout.extent
            lender = owner.lender or owner
            if lender.start <= low and high <= lender.start + lender.size:
                changed = contents.fingerprint(writes[0].layout) != writes[0].before
        # A version counter covers the whole storage, whichever bytes were written.
        name = type(node).__name__
        yield Saved(name, seen.layout, seen.allocation, seen.version, writes or later, changed)


def backward(tensor: Any, root: Value, site: Site, looker: Looker, accumulates: bool) -> Backward:
    event = Backward(site, root, set(), {}, [], accumulates)
    with torch._C.DisableTorchFunction():
        for node in autograd.walk([tensor]):
            if type(node) is autograd.Accumulate:
                leaf = _leaf(node.variable, site, looker)
                event.leaves[leaf.identity] = leaf
            else:
                event.nodes.add(autograd.sequence_of(node))
                event.saved.extend(_saved(node, site, looker))
    looker.work += len(event.nodes) // 4
    return event


def step(optimizer: Any, value: Value, site: Site, looker: Looker) -> Step:
    groups = attribute(optimizer, "param_groups", [])
    tensors = [p for group in groups for p in dict.get(group, "params", ()) if is_tensor(p)]
    with torch._C.DisableTorchFunction():
        leaves = [_leaf(tensor, site, looker) for tensor in tensors]
    looker.work += len(leaves) // 2
    registered: list[set[int]] = []

    def in_a_module(identity: int) -> bool:
        if not registered:
            with torch._C.DisableTorchFunction():
                tables = (attribute(m, "_parameters", {}) for m in gc.get_objects() if is_module(m))
                held = (p for table in tables for p in dict.values(table) if is_tensor(p))
                registered.append(set(map(autograd.identity, held)))
        return identity in registered[0]

    return Step(site, value, leaves, in_a_module)
