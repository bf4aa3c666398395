"""A kept value holds on to one autograd graph per step."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .._evidence.events import Backward, Keep, Observation, Operation
from .._evidence.source import Kind, Role, Site
from .._evidence.values import Sort, Value
from .._report.model import Finding
from . import fixes
from .base import Rule, at

# Additions that must be seen, with a backward between them and without.
TRAINED, EVALUATED, EVALUATED_IN_ALL = 3, 6, 12


@dataclass
class Pile:
    """The graphs that one statement has added to one value or container."""

    term: Value
    holder: str
    first: int  # sequence number of the first graph's root
    last: int
    clock: int
    backwards: int
    forwards: int
    trained: int = 0  # additions with a backward since the one before
    evaluated: int = 0  # scalar additions with a forward pass, and no backward


def _node(value: Value) -> int | None:
    edge = value.layout.edge if value.layout else None
    return edge[1] if edge and edge[0] == "node" else None


class GraphRetained(Rule):
    name = "graph-retained"
    severity = "warning"

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._piles: dict[Site, Pile] = {}
        self._needed: set[Site] = set()
        self._backward_sites: set[Site] = set()
        self._backwards = self._forwards = 0

    def operation(self, operation: Operation) -> None:
        site, callee, result = operation.site, operation.callee, operation.result
        self._forwards += bool(callee and callee.is_module)
        if callee and not callee.observed and callee.package not in ("torch", "builtins", "numpy"):
            for value in operation.inputs:
                self._handed_over(value)
        if operation.name != "Add" or len(operation.inputs) != 2:
            return
        total, term = operation.inputs
        if site.kind is Kind.OPERATOR:
            stores = site.watch.sites[-1]
            if site.role is not Role.ASSIGNED or stores.text != total.site.text:
                return
        if _node(total) is not None and _node(term) is not None:
            self._add(site, term, total.site.text, result or total)
        elif _node(term) is not None:
            self._restart(site)

    def keep(self, keep: Keep) -> None:
        if keep.escapes and keep.site.role is Role.RETURNED:
            self._handed_over(keep.value)
        container = keep.container
        if container is None or container.length is None:
            return
        term = next((array for array in keep.value.arrays() if _node(array) is not None), None)
        if term is None:
            return
        held = [member for member in container.members if _node(member) is not None]
        replaces = keep.key is not None and any(m.key.startswith(keep.key) for m in held)
        if held and not replaces and container.type != "deque":
            self._add(keep.site, term, container.site.text, term, keep.value)
        else:
            self._restart(keep.site)

    def _restart(self, site: Site) -> None:
        if site in self._piles and not self._is_large(self._piles[site]):
            del self._piles[site]

    def _add(
        self, site: Site, term: Value, holder: str, newest: Value, whole: Value | None = None
    ) -> None:
        node = _node(newest) or 0
        pile = self._piles.get(site)
        if pile is None:
            kept = whole if whole is not None and whole.sort is not Sort.ARRAY else term
            self._piles[site] = Pile(
                kept, holder, node, node, self.run.clock, self._backwards, self._forwards
            )
            self.run.look_closer(site)
            return
        if self._backwards > pile.backwards:
            pile.trained += 1
        elif self._forwards > pile.forwards and term.layout and term.layout.size == 1:
            pile.evaluated += 1
        pile.last, pile.backwards, pile.forwards = node, self._backwards, self._forwards
        pile.first = pile.first or node

    def _handed_over(self, value: Value) -> None:
        """Code that is not observed may call backward on it."""
        nodes = [node for node in map(_node, value.arrays()) if node is not None]
        for site, pile in self._piles.items():
            if not pile.trained and any(node >= pile.last for node in nodes):
                self._needed.add(site)

    def backward(self, backward: Backward) -> None:
        self._backwards += backward.accumulates
        self._backward_sites.add(backward.site)
        for site, pile in self._piles.items():
            # A backward through an earlier addition shows that the graphs were kept to be used.
            if pile.first in backward.nodes and pile.first != pile.last:
                self._needed.add(site)

    def _is_large(self, pile: Pile) -> bool:
        return pile.trained >= TRAINED or pile.evaluated >= EVALUATED

    def conclusions(self) -> Iterator[Finding]:
        for site, pile in self._piles.items():
            if site in self._needed or not self._is_large(pile):
                continue
            if not pile.trained and not all(
                self.run.watched(s, pile.clock) for s in self._backward_sites
            ):
                continue
            if not pile.trained and self.run.executions(site) < EVALUATED_IN_ALL:
                continue
            term = pile.term.site
            fix = fixes.replace(term, f"{fixes.operand(term)}.detach()")
            if pile.term.sort is not Sort.ARRAY:
                fix = fixes.Fix(f"call .detach() on each tensor in `{term.text}`")
            note = f"it ran {self.run.executions(site):,} times, and no backward needs these graphs"
            message = f"`{pile.holder}` holds the autograd graph of every step"
            yield self.finding(site, message, [at(site, "kept", note)], fix)
