"""After backward has met a freed graph: where that graph joins the new one, and who holds it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch

from ..._backends import autograd
from ..._backends.containers import Reach, members
from ..._model.source import Kind, Site
from ..._trace.events import Holder, Reuse
from ..autograd import graphs, models
from ..context.state import State

MAX_VISITS = 20_000


def note(state: State, roots: list[Any]) -> None:
    """Keep, for the report of the crash, what the graph shows now."""
    state.reuse = None
    with torch._C.DisableTorchFunction(), contextlib.suppress(autograd.TooDeep):
        state.reuse = _examine(state, roots)


def _examine(state: State, roots: list[Any]) -> Reuse | None:
    """The earlier pass is the first that ran after the oldest freed node was made.

    A node is old if it was made before that pass. The value that carried the old graph over is an
    old node that is the root, or that a new node takes as an input.
    """
    nodes = [node for node in autograd.walk(roots) if type(node) is not autograd.Accumulate]
    # Older versions of torch do not show which nodes are freed. Then it is the latest pass.
    latest = state.freeing[-1].sequence - 1 if state.freeing else 0
    oldest = min(map(autograd.sequence_of, filter(autograd.is_freed, nodes)), default=latest)
    earlier = next((one for one in state.freeing if one.sequence > oldest), None)
    if earlier is None:
        return None
    old = {node for node in nodes if autograd.sequence_of(node) < earlier.sequence}
    joints = list(map(autograd.grad_fn, roots))
    joints += [given for node in nodes if node not in old for given in autograd.inputs_of(node)]
    joints = [joint for joint in dict.fromkeys(joints) if joint in old]
    freed = [joint for joint in joints if any(map(autograd.is_freed, autograd.walk_from([joint])))]
    numbers = frozenset(map(autograd.sequence_of, freed or joints))
    in_the_graph = set(map(autograd.sequence_of, nodes))
    holders = (holder for holder in graphs_in_models(state) if holder.node in in_the_graph)
    likeliest = min(holders, key=lambda holder: holder.node not in numbers, default=None)
    behind = autograd.leaves_among(autograd.walk_from(freed or joints))
    records = filter(None, map(state.training.records.get, map(autograd.identity, behind)))
    return Reuse(earlier, numbers, likeliest, any(record.holders for record in records))


def graphs_in_models(state: State) -> Iterator[Holder]:
    """Raises TooDeep."""
    for model in list(state.models.values()):
        root = models.living(state, model.identity)
        for path, tensor in members(root, limit=MAX_VISITS, reach=Reach.PRIVATE):
            if graphs.is_tensor(tensor) and not graphs.is_a_leaf_tensor(tensor):
                node = autograd.sequence_of(autograd.grad_fn(tensor))
                yield Holder(model.name + path, node, _stored_at(state, tensor))


def _stored_at(state: State, tensor: Any) -> Site | None:
    """The capture knows it of any execution, inspected or not."""
    blocks = graphs.blocks_of(state, [tensor])
    places = (place for block in blocks for place in (block.places or {}).values())
    own = [place for place in places if place.object_id == id(tensor)]
    return next((place.site for place in own if place.site.kind is Kind.STORE_ATTRIBUTE), None)
