"""Memory that two optimizers, or a model and its supposed copy, turn out to have in common."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import torch

from ..._backends import autograd, modules
from ..._backends.passive import attribute, entries, is_module
from ..._model.source import Site
from ..._trace.events import SharedLayer
from ..autograd import graphs
from ..context.state import State
from .books import Book

_Base = torch._C.TensorBase


def _memory(tensor: Any) -> tuple[int, int] | None:
    storage = autograd.storage_of(tensor)
    if storage is None or not _Base.numel(tensor):
        return None
    return storage._cdata, _Base.storage_offset(tensor)


def state_of(optimizer: object) -> Iterator[tuple[Any, Any]]:
    """Each tensor in its state, after the parameter that it is for."""
    for parameter, kept in entries(attribute(optimizer, "state", {})).items():
        for tensor in filter(graphs.is_tensor, entries(kept).values()):
            yield parameter, tensor


def find_shared_state(book: Book, others: Iterable[Book]) -> None:
    """Only state that serves two parameters counts. A wrapper may share that of its optimizer."""
    owners = {_memory(tensor): id(parameter) for parameter, tensor in state_of(book.living())}
    owners.pop(None, None)
    for other in others if owners else ():
        for parameter, tensor in state_of(other.living()) if other is not book else ():
            if owners.get(_memory(tensor), id(parameter)) != id(parameter):
                book.optimizer.shares_state = other.optimizer, other.optimizer.steps
                return


def shared_layer(
    state: State, own: dict[str, Any], given: dict[str, Any], site: Site
) -> SharedLayer | None:
    """A model's parameters are given another's to copy, and some of those are its own already."""
    offered = {path: _memory(given[path]) for path in own if graphs.is_tensor(given[path])}
    shared = [path for path, memory in offered.items() if memory and memory == _memory(own[path])]
    if not shared or len(shared) == len(offered):
        return None
    for other in [reference() for reference in list(state.describer.living.values())]:
        weights = dict(modules.parameters(other)) if is_module(other) else {}
        if all(path in weights and _memory(weights[path]) == offered[path] for path in offered):
            paths = {autograd.identity(own[path]): path for path in shared}
            every = frozenset(map(autograd.identity, own.values()))
            return SharedLayer(site, paths, every - paths.keys())
    return None
