"""What backward will reach, what autograd saved, and what an optimizer holds. Needs torch."""

from __future__ import annotations

import bisect
import contextlib
import threading
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import torch

from ..._backends import autograd, layout_of, modules, terms
from ..._backends.base import module_of
from ..._backends.passive import namespace
from ..._backends.torch import BACKEND
from ..._capture import Block
from ..._capture.annotations import Followed
from ..._model.layout import Edge
from ..._model.overlap import overlaps
from ..._model.source import Site
from ..._trace.allocations import Allocation, How
from ..._trace.events import Backward, Saved, Step, Term
from ..._trace.parameters import Leaf
from ..._trace.references import Cut
from ..context.state import State
from . import models

_Base = torch._C.TensorBase
# BatchNorm saves its running statistics, updates them at each forward, and never reads them back.
_SAVED_BUT_UNUSED = ("running_mean", "running_var")
MAX_ATTRIBUTES = 16
MAX_SPANNING_NODES = 8000
grad_enabled = torch.is_grad_enabled
inside_function = autograd.inside_function


def is_tensor(obj: object) -> bool:
    return issubclass(type(obj), _Base)


def now() -> tuple[int, int]:
    return threading.get_ident(), autograd.next_sequence()


def passes_spanned(state: State, tensor: Any) -> int:
    """Between how many of the latest backward passes some node of its graph was made."""
    ends = [freeing.sequence for freeing in state.freeing]
    gaps = set()
    with torch._C.DisableTorchFunction(), contextlib.suppress(autograd.TooDeep, RuntimeError):
        for node in islice(autograd.walk([tensor]), MAX_SPANNING_NODES):
            if type(node) is not autograd.Accumulate:
                gaps.add(bisect.bisect(ends, autograd.sequence_of(node)))
    return len(gaps)


def is_on_the_host(root: object) -> bool:
    with torch._C.DisableTorchFunction():
        return is_tensor(root) and _Base.is_cpu.__get__(root)


def made_at(state: State, node: autograd.Node) -> int:
    """The node's sequence number, or a later one where that may be another thread's.

    Each thread numbers its own nodes, and a backward pass on a GPU runs in a thread of its own. So
    a node that such a pass has made is only known to be no younger than the latest of those passes.
    """
    return max(autograd.sequence_of(node), state.device_graph_at - 1)


def has_gradient(tensor: Any) -> bool:
    with torch._C.DisableTorchFunction():
        return is_tensor(tensor) and _is_leaf(tensor) and autograd.grad(tensor) is not None


def is_a_leaf_tensor(obj: object) -> bool:
    return is_tensor(obj) and _is_leaf(obj)


def is_trainable(obj: Any) -> bool:
    return is_a_leaf_tensor(obj) and _Base.requires_grad.__get__(obj)


def version_of(tensor: Any) -> int | None:
    return None if _Base.is_inference(tensor) else _Base._version.__get__(tensor)


def with_graphs_in(obj: object, depth: int = 2) -> list[Any]:
    """The attributes that require grad, also of those that are objects of its own package."""
    found = []
    package = module_of(type(obj)).rpartition(".")[0]
    with torch._C.DisableTorchFunction():
        for held in list(islice(namespace(obj).values(), MAX_ATTRIBUTES)):
            if is_tensor(held):
                found += [held] if _Base.requires_grad.__get__(held) else []
            elif depth and package and module_of(type(held)).startswith(package):
                found += with_graphs_in(held, depth - 1)
    return found


def edge_of(tensor: Any) -> Edge | None:
    with torch._C.DisableTorchFunction():
        return layout_of(tensor, BACKEND).edge


def _is_leaf(tensor: Any) -> bool:
    try:
        return _Base.is_leaf.__get__(tensor)
    except RuntimeError:  # a view made under no_grad, whose base has been written
        return False


def behind(objects: list[object]) -> tuple[frozenset[int], frozenset[int]]:
    """The trainable tensors that these stem from, and what the first was made from directly."""
    with torch._C.DisableTorchFunction():
        tensors = [t for t in objects if is_tensor(t) and layout_of(t, BACKEND).edge]
        try:
            leaves = frozenset(map(autograd.identity, autograd.leaves(tensors)))
            return leaves, autograd.parents(tensors[0]) if tensors else frozenset()
        except autograd.TooDeep:
            return frozenset(), frozenset()


def waiting_in(module: object) -> frozenset[int]:
    """Its trainable parameters that have no gradient."""
    with torch._C.DisableTorchFunction():
        found = (p for p in modules.trainable_in(module) if _Base.requires_grad.__get__(p))
        return frozenset(autograd.identity(p) for p in found if not has_gradient(p))


def _block_of(state: State, tensor: Any) -> Block | None:
    storage = autograd.storage_of(tensor)
    block = None if storage is None else state.capture.memory.known(storage)
    return (block.within or block) if block else None


def blocks_of(state: State, tensors: Iterable[Any]) -> list[Block]:
    """Those that the capture has met."""
    with torch._C.DisableTorchFunction():
        return list(filter(None, (_block_of(state, tensor) for tensor in tensors)))


def allocation_of(state: State, tensor: Any) -> Allocation | None:
    block = _block_of(state, tensor)
    return block.allocation if block else None


def leaf_of(state: State, tensor: Any, site: Site) -> Leaf:
    value = state.describer.look(tensor, site)
    assert value.layout is not None
    has_grad = bool(value.layout.is_leaf) and autograd.grad(tensor) is not None
    return Leaf(autograd.identity(tensor), value.layout, value.allocation, has_grad, value.version)


def _swapped(state: State, node: autograd.Node, tensor: Any, site: Site) -> Saved | None:
    """Its `.data` has been replaced since it was saved, by other values."""
    made = threading.get_ident(), made_at(state, node)
    pasts = state.rebound.get(autograd.identity(tensor), ())
    later = [p for p in pasts if p.sequence and p.sequence[0] == made[0] and p.sequence > made]
    seen = state.describer.look(tensor, site) if later else None
    if seen is None or seen.layout is None or seen.allocation is None:
        return None
    if later[0].digest in (None, state.fingerprint(seen.layout)):
        return None  # as after offloading, which puts the same values back
    return Saved(type(node).__name__, seen.layout, seen.allocation, seen.version, later, True)


def _saved(state: State, node: autograd.Node, site: Site) -> Iterator[Saved]:
    thread = threading.get_ident()
    made = made_at(state, node)
    custom = isinstance(node, torch._C._FunctionBase)
    for name, tensor, is_packed in autograd.saved_tensors(node):
        # A pack hook fills what it gives after its node is made, and before the next one is.
        sequence = made + is_packed
        if (swapped := _swapped(state, node, tensor, site)) is not None:
            yield swapped
            continue
        allocation = allocation_of(state, tensor)
        if name in _SAVED_BUT_UNUSED or allocation is None:
            continue
        later = [
            past
            for past in allocation.log
            if past.sequence and past.sequence[0] == thread and past.sequence[1] > sequence
            if not past.is_unseen
            # A custom function's node is older than the forward pass that fills what it saves.
            if not (custom and past.in_function)
        ]
        seen = state.describer.look(tensor, site) if later else None
        if seen is None or seen.layout is None:
            continue
        writes = [past for past in later if overlaps(past.layout, seen.layout)]
        before = writes[0].digest if writes else None
        changed = before is not None and any(past.changed for past in writes)
        changed = changed and before != state.describer.digest(allocation, writes[0].layout)
        if not allocation.on_host:  # an explicit write is a write
            changed = any(past.how is not How.HIDDEN for past in writes)
        # A version counter covers the whole storage, whichever bytes were written.
        kind = type(node).__name__
        yield Saved(kind, seen.layout, allocation, seen.version, writes or later, changed)


def backward(
    state: State, roots: list[Any], site: Site, accumulates: bool, reads_saved: bool
) -> tuple[Backward, list[Any]]:
    """With the leaves themselves. Raises TooDeep."""
    tensors = []
    nodes: set[int] = set()
    leaves: dict[int, Leaf] = {}
    saved: list[Saved] = []
    reads_saved = reads_saved and state.sequence_written > 0
    with torch._C.DisableTorchFunction():
        for node in autograd.walk(roots):
            if type(node) is autograd.Accumulate:
                leaf = leaf_of(state, node.variable, site)
                leaves[leaf.identity] = leaf
                tensors.append(node.variable)
            else:
                sequence = autograd.sequence_of(node)
                nodes.add(sequence)
                if reads_saved and sequence < state.sequence_written:
                    saved.extend(_saved(state, node, site))
        identities = [*leaves, *map(autograd.identity, roots)]
        buffers = models.buffers_with_graphs(state)
        cuts = _cuts_in(state, nodes, identities)
        parts = _terms_in(state, roots) if accumulates and any(cut.leaves for cut in cuts) else []
        scored = terms.scored_leaves(roots)
    state.describer.work += len(nodes) * (1 + len(parts)) // 4
    return Backward(site, cuts, nodes, leaves, saved, accumulates, buffers, parts, scored), tensors


def _terms_in(state: State, roots: list[Any]) -> list[Term]:
    found = []
    every = [term.node for root in roots for term in terms.terms_of(root)]
    for first in every if len(every) > 1 else ():
        nodes = list(autograd.walk_from([first]))
        leaves = frozenset(map(autograd.identity, autograd.leaves_among(nodes)))
        keys = [("node", number) for number in sorted(map(autograd.sequence_of, nodes))]
        cuts = {cut.site: cut for key in keys for cut in state.marks.get(key, ())}
        found.append(Term(leaves, tuple(cuts.values())))
    return found


def _cuts_in(state: State, nodes: set[int], leaves: list[int]) -> tuple[Cut, ...]:
    """Each cut as it was last seen on the way to the loss."""
    latest, state.escaped = state.escaped, {}
    keys = [*(("leaf", number) for number in leaves), *(("node", n) for n in sorted(nodes))]
    for key in keys if state.marks else ():
        latest.update((cut.site, cut) for cut in state.marks.get(key, ()))
    return tuple(latest.values())


def cut_between(state: State, source: Any, result: object) -> Cut | None:
    """Where the path from a tensor ended: on its way to the result, or else most recently."""
    with torch._C.DisableTorchFunction():
        edge = layout_of(source, BACKEND).edge
        try:
            roots = [result] if is_tensor(result) else []
            nodes = {("node", autograd.sequence_of(node)) for node in autograd.walk(roots)}
            nodes |= {("leaf", autograd.identity(leaf)) for leaf in autograd.leaves(roots)}
        except autograd.TooDeep:
            nodes = set()
    on_the_way = [cut for key, cuts in state.marks.items() if key in nodes for cut in cuts]
    leaves, _ = behind([source])
    cuts = [*on_the_way, *reversed(state.cuts.values())]
    return next(
        (cut for cut in cuts if cut.edge == edge or (leaves and leaves <= cut.leaves)), None
    )


def held_by(optimizer: object) -> list[Any]:
    """What its groups list, which runs at every step and so checks little."""
    try:
        groups = object.__getattribute__(optimizer, "__dict__")["param_groups"]
        found: list[Any] = []
        for group in groups:
            found += dict.__getitem__(group, "params")
        return found
    except (AttributeError, KeyError, TypeError):  # it has died, or only wraps another
        return []


def models_trained_by(state: State, optimizer: object) -> list[Block]:
    """Each that the capture has met, as a whole or as a layer of another."""
    held = set(map(id, held_by(optimizer)))
    blocks = [one for one in state.capture.memory.blocks.values() if one.kind == Followed.MODEL]
    living = ((block, block.witness and block.witness()) for block in blocks)
    weights = ((block, modules.parameters(model)) for block, model in living if model is not None)
    return [block for block, own in weights if any(id(one) in held for _, one in own)]


def step(state: State, optimizer: object, site: Site, latest: Backward | None) -> Step:
    with torch._C.DisableTorchFunction():
        leaves = [leaf_of(state, one, site) for one in filter(is_tensor, held_by(optimizer))]
    return Step(site, leaves, latest)
