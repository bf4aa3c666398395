"""`tensorshare.gradients`: which parameters backward would reach, and why not the others."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._backends import backend_of
from .._backends.compare import item_of
from .._backends.containers import Reach, members
from .._backends.passive import is_module
from .._model.layout import Edge, Layout
from .._model.module_paths import grouped_by_module
from .._model.naming import arguments_in
from .._report.columns import elided
from .._report.printable import printable
from . import path_ends

MAX_SHOWN = 200
MAX_MODULES = 24


class Row(NamedTuple):
    name: str
    reached: bool
    why: str = ""
    where: str = ""  # the line at which its path ended, under observation


class Term(NamedTuple):
    """One of the terms whose sum is the loss."""

    name: str  # its expression, under observation, or else the operation that made it
    reached: list[str]


@dataclass(frozen=True, repr=False)
class Gradients:
    """Holds no reference to any tensor."""

    rows: tuple[Row, ...]
    terms: tuple[Term, ...] = ()

    @property
    def reached(self) -> list[str]:
        return [row.name for row in self.rows if row.reached]

    @property
    def unreached(self) -> list[str]:
        return [row.name for row in self.rows if not row.reached]

    def __repr__(self) -> str:
        from tabulate import tabulate

        shown = sorted(self.rows, key=lambda row: row.reached)[:MAX_SHOWN]
        cells = [
            [printable(row.name), "yes" if row.reached else "no", row.why, printable(row.where)]
            for row in shown
        ]
        headers = ["parameter", "reached", "why", "where"]
        summary = f"backward would reach {len(self.reached):,} of {len(self.rows):,}"
        if len(shown) < len(self.rows):
            summary += f"; {MAX_SHOWN} are shown, and .reached and .unreached have all"
        told = f"{tabulate(cells, headers, disable_numparse=True)}\n{summary}"
        if len(self.terms) < 2:
            return told
        headers = ["module", *(printable(elided(term.name, 24)) for term in self.terms)]
        return f"{told}\n\n{tabulate(self._by_term(), headers, disable_numparse=True)}"

    def _by_term(self) -> list[list[str]]:
        """A row for each module, which says whether each term reaches it."""
        reached = [set(term.reached) for term in self.terms]
        modules = grouped_by_module([(row.name, row.name) for row in self.rows], MAX_MODULES)
        return [
            [printable(module), *(_share(names, own) for own in reached)]
            for module, names in modules.items()
        ]


def _share(names: list[str], reached: set[str]) -> str:
    count = len(reached.intersection(names))
    return "yes" if count == len(names) else "partly" if count else "-"


def _terms(loss: Any, edges: dict[str, Edge | None]) -> Iterator[Term]:
    """Raises TooDeep."""
    from .._backends import terms

    for part in terms.parts_of(loss):
        reached = [name for name, edge in edges.items() if edge and edge[:3] in part.edges]
        yield Term(path_ends.expression_of(part.nodes) or part.operation, reached)


def _tensors_in(name: str, obj: object, is_alone: bool) -> Iterator[tuple[str, Any]]:
    if is_module(obj):
        from .._backends import modules

        prefix = "" if is_alone else f"{name}."
        yield from ((prefix + path, tensor) for path, tensor in modules.parameters(obj))
        return
    root = list(obj) if isinstance(obj, Iterator) else obj  # as from `model.parameters()`
    for path, member in members(root, reach=Reach.OBJECTS):
        layout = item_of(path, member).layout
        # An object's data and an optimizer's state are no parameters, frozen or not.
        is_wanted = layout.requires_grad or layout.type == "Parameter" or "." not in path
        if layout.library == "torch" and is_wanted:
            yield name + path, member


def _why_not(loss: Any, tensor: Any, layout: Layout, has_checkpoint: bool) -> tuple[str, str]:
    if not layout.requires_grad:
        return "frozen: requires_grad is False", ""
    end = path_ends.observed(tensor, loss)
    if end is not None:
        return f"its path ends in {end.cause}", end.place
    if has_checkpoint:
        return "not in the graph, unless a reentrant checkpoint runs it again", ""
    return "the loss was not computed from it, or its path was cut", ""


def gradients(loss: Any, *modules_or_tensors: object) -> Gradients:
    """Say which parameters `loss.backward()` would reach, without running it.

    The result prints as a table, and has the lists of names `reached` and `unreached`. If the loss
    is a sum, a second table and `terms` say the same for each term. Under
    `tensorshare explain` it also gives the line at which each path ended.
    """
    if backend_of(loss) is None or item_of("", loss).layout.library != "torch":
        raise TypeError(f"the loss must be a torch tensor, not {type(loss).__name__}")
    from .._backends import autograd

    names = arguments_in(sys._getframe(1), 1 + len(modules_or_tensors))[1:]
    named: dict[int, tuple[str, Any]] = {}
    for name, obj in zip(names, modules_or_tensors, strict=True):
        for path, tensor in _tensors_in(name, obj, len(modules_or_tensors) == 1):
            named.setdefault(id(tensor), (path, tensor))
    if not named:
        raise TypeError("gradients needs a module with parameters, or a tensor, after the loss")
    layouts = {name: item_of(name, tensor).layout for name, tensor in named.values()}
    try:
        reach = autograd.reach_of(loss)
        parts = tuple(_terms(loss, {name: layout.edge for name, layout in layouts.items()}))
    except autograd.TooDeep:
        raise ValueError(f"the graph has over {autograd.MAX_NODES:,} nodes, the limit") from None
    rows = []
    for name, tensor in named.values():
        layout = layouts[name]
        edge = layout.edge
        if edge is not None and (edge.kind, edge.number, edge.output) in reach.edges:
            rows.append(Row(name, True))
        else:
            rows.append(Row(name, False, *_why_not(loss, tensor, layout, reach.has_checkpoint)))
    return Gradients(tuple(rows), parts)
