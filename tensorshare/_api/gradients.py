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
from .._model.layout import Layout
from .._model.naming import arguments_in
from .._report.printable import printable
from . import path_ends

MAX_SHOWN = 200


class Row(NamedTuple):
    name: str
    reached: bool
    why: str = ""
    where: str = ""  # the line at which its path ended, under observation


@dataclass(frozen=True, repr=False)
class Gradients:
    """Holds no reference to any tensor."""

    rows: tuple[Row, ...]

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
        return f"{tabulate(cells, headers, disable_numparse=True)}\n{summary}"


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

    The result prints as a table, and has the lists of names `reached` and `unreached`. Under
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
    try:
        reach = autograd.reach_of(loss)
    except autograd.TooDeep:
        raise ValueError(f"the graph has over {autograd.MAX_NODES:,} nodes, the limit") from None
    rows = []
    for name, tensor in named.values():
        layout = item_of(name, tensor).layout
        edge = layout.edge
        if edge is not None and (edge.kind, edge.number, edge.output) in reach.edges:
            rows.append(Row(name, True))
        else:
            rows.append(Row(name, False, *_why_not(loss, tensor, layout, reach.has_checkpoint)))
    return Gradients(tuple(rows))
