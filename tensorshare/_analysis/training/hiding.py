"""Trainable tensors that a model holds, and that its `parameters()` does not list."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ..._backends import autograd, modules
from ..._backends.base import type_name
from ..._backends.containers import Reach, children, length
from ..._backends.passive import is_module, namespace
from ..._trace.ledger import Hiding
from ..autograd import graphs, models
from ..context.state import State

MAX_WIDTH, MAX_DEPTH = 256, 2
_TABLES = ("_parameters", "_modules")


def hidden_tensors(state: State) -> dict[int, Hiding]:
    """By their identities, for every model that the program has shown."""
    found: dict[int, Hiding] = {}
    listed: set[tuple[int, int]] = set()
    for model in list(state.models.values()):
        root = models.living(state, model.identity)
        listed.update((model.identity, weight.identity) for weight in model.parameters.values())
        for prefix, module in modules.submodules(root) if root is not None else ():
            for name, held in list(namespace(module).items()):
                for path, tensor, in_a_module in () if name in _TABLES else _inside(held):
                    identity = autograd.identity(tensor)
                    if (model.identity, identity) not in listed:
                        place = prefix + name + path, name, type_name(type(held)), in_a_module
                        found.setdefault(identity, Hiding(model.identity, *place))
    return found


def _inside(held: Any, depth: int = 0) -> Iterator[tuple[str, Any, bool]]:
    if graphs.is_trainable(held):
        yield "", held, False
    elif is_module(held):
        trainable = (pair for pair in modules.parameters(held) if graphs.is_trainable(pair[1]))
        yield from ((f".{path}", tensor, True) for path, tensor in trainable)
    elif depth < MAX_DEPTH and length(held):
        for key, item in children(held, MAX_WIDTH, Reach.CONTAINERS) or ():
            for path, tensor, in_a_module in _inside(item, depth + 1):
                yield key + path, tensor, in_a_module
