"""A kept value holds on to one autograd graph per step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from ..._fixes import edits
from ..._model import vocabulary as words
from ..._model.source import Kind, Role, Site
from ..._model.syntax import contains
from ..._report.model import Finding
from ..._trace.allocations import Past
from ..._trace.events import Backward, Buffer, Keep, Observation, Operation
from ..._trace.libraries import Hoard
from ..._trace.values import Sort, Value
from ..base import Judged, Rule, at

# Additions that must be seen, with a backward between them and without.
TRAINED, EVALUATED, EVALUATED_IN_ALL = 3, 6, 12
_DETACH_THE_UPDATE = edits.Fix("update it under torch.no_grad(), or from detached values")
_IN_A_LIBRARY = "the line that keeps them was not seen; --include observes a library"


@dataclass
class Pile:
    """The graphs that one statement has added to one value or container."""

    term: Value
    holder: str
    first: int  # sequence number of the first graph's root
    last: int
    clock: int
    counts: Counter[str]  # the rule's, at the last addition
    trained: int = 0  # additions with a backward since the one before
    evaluated: int = 0  # additions with a new batch's forward pass, and no backward
    length: int | None = None  # of the container, before the last addition
    steady: int = 0  # additions in a row that found it just as long

    @property
    def is_large(self) -> bool:
        return self.trained >= TRAINED or self.evaluated >= EVALUATED


@dataclass
class Growth:
    """The graph of a module's buffer, from one backward pass to the next."""

    first: int
    times: int = 0  # it was found to include the one before
    write: Past | None = None
    store: Site | None = None
    backward: Site | None = None  # the latest at which it had grown
    is_needed: bool = False


def _node(value: Value) -> int | None:
    edge = value.layout.edge if value.layout else None
    return edge.number if edge and edge.kind == "node" else None


class GraphRetained(Rule):
    name = "graph-retained"
    tensors_only = True
    severity = "warning"

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._piles: dict[Site, Pile] = {}
        self._needed: set[Site] = set()
        self._counts: Counter[str] = Counter()
        self._totals: dict[Site, Value] = {}  # by store: the old value, on its way into the new
        self._models: dict[Site, int] = {}
        self._buffers: dict[str, Growth] = {}

    def operation(self, operation: Operation) -> None:
        site, callee = operation.site, operation.callee
        if callee and callee.is_module and operation.receiver:
            model, again = operation.receiver.object_id, self._models.get(site)
            is_batch = again == model and not any(v.requires_grad for v in operation.arguments)
            self._counts.update(forward=1, batch=is_batch)
            self._models[site] = model
        if callee and not callee.observed and callee.package not in ("torch", "builtins", "numpy"):
            for value in operation.inputs:
                self._handed_over(value)
        if site.kind is Kind.UPDATE and operation.name == "Add" and len(operation.inputs) == 2:
            total, term = operation.inputs
            newest = operation.sequence[1] if operation.sequence else None
            self._summed(
                site, total, term, operation.result or total, None if operation.result else newest
            )
        elif site.kind is Kind.OPERATOR and operation.result:
            self._maybe_summed(operation, operation.result)

        elif operation.name in words.JOINS and operation.result and operation.arguments:
            self._maybe_joined(operation.site, operation.arguments[0], operation.result)

    def _maybe_joined(self, site: Site, parts: Value, result: Value) -> None:
        """`history = torch.cat([history, term])`, with any slice of the old one."""
        store = site.gate.sites[-1]
        if site.role is not Role.ASSIGNED or store.kind not in (Kind.BIND, Kind.STORE_ATTRIBUTE):
            return
        old = [part for part in parts.site.arguments if part.text.partition("[")[0] == store.text]
        new = [part for part in parts.site.arguments if part not in old]
        if len(old) != 1 or len(new) != 1 or len(parts.members) != 2:
            return
        position = parts.site.arguments.index(new[0])
        term = Value(new[0], 0, "Tensor", Sort.ARRAY)
        term.layout = parts.members[position].layout
        if _node(term) is not None:
            grows = _node(parts.members[1 - position]) is not None
            self._add(site, term, store.text, result, grows)

    def _maybe_summed(self, operation: Operation, result: Value) -> None:
        """`total = total + term`, with any factors on either."""
        site, store = operation.site, operation.site.gate.sites[-1]
        if store.kind not in (Kind.BIND, Kind.STORE_ATTRIBUTE, Kind.STORE_ITEM):
            return
        for value in operation.inputs:
            if _node(value) is not None and value.site.text == store.text:
                self._totals[store] = value
        total = self._totals.pop(store, None) if site.role is Role.ASSIGNED else None
        terms = [
            v for v in operation.inputs if total and not contains(v.site.span, total.site.span)
        ]
        if total is not None and operation.name == "Add" and len(terms) == 1:
            self._summed(site, total, terms[0], result)

    def _summed(
        self, site: Site, total: Value, term: Value, result: Value, node: int | None = None
    ) -> None:
        if _node(term) is not None and result.sort is Sort.ARRAY:
            pile = self._piles.get(site)
            grows = pile is not None and _node(total) == pile.last
            self._add(site, term, total.site.text, result, grows, node)

    def keep(self, keep: Keep) -> None:
        if keep.escapes and keep.site.role is Role.RETURNED:
            self._handed_over(keep.value)
        container = keep.container
        term = next((array for array in keep.value.arrays() if _node(array) is not None), None)
        if term is None or container is None or container.length is None or container.is_bounded:
            return
        held = (m for m in container.members if not m.key.startswith(keep.key or "\0"))
        pile = self._piles.get(keep.site)
        grows = pile is not None and any(_node(m) in (pile.first, pile.last) for m in held)
        self._add(keep.site, keep.value, container.site.text, term, grows)
        self._note_length(keep.site, container.length, grows)

    def _note_length(self, site: Site, length: int, grows: bool) -> None:
        """A window from which the oldest is taken out holds a fixed number of graphs."""
        pile = self._piles[site]
        pile.steady = pile.steady + 1 if length == pile.length and length else 0
        pile.length = length
        if pile.steady == 1:
            self.sampler.look_closer(site)
        elif pile.steady > 1 and grows:
            self._needed.add(site)

    def hoard(self, hoard: Hoard) -> None:
        holder = f"{hoard.given.text}{hoard.path}"
        note = "the library has stored values there that were not detached"
        fix = edits.Fix(f"detach `{holder}`, or drop `{hoard.given.text}` when the call has ended")
        message = f"`{holder}` holds the autograd graph of every step"
        story = [at(hoard.call, "kept", note)]
        self.report_suspect(hoard.call, message, story, fix, _IN_A_LIBRARY)

    def _add(
        self,
        site: Site,
        term: Value,
        holder: str,
        newest: Value,
        grows: bool,
        node: int | None = None,
    ) -> None:
        """`grows` says that the holder still has the graph that this statement added before."""
        node, pile = node or _node(newest) or 0, self._piles.get(site)
        if pile is None or not grows:
            if pile is None or not pile.is_large:
                clock = self.sampler.clock
                self._piles[site] = Pile(term, holder, node, node, clock, self._counts.copy())
            return
        since = self._counts - pile.counts
        is_scalar = newest.layout is not None and newest.layout.size == 1
        if since["backward"]:
            pile.trained += 1
        elif since["forward" if is_scalar else "batch"]:
            pile.evaluated += 1
        if pile.trained + pile.evaluated and not pile.is_large:
            self.sampler.look_closer(site)
        pile.last, pile.counts = node, self._counts.copy()

    def _handed_over(self, value: Value) -> None:
        """Code that is not observed may call backward on it."""
        nodes = [node for node in map(_node, value.arrays()) if node is not None]
        for site, pile in self._piles.items():
            if pile.first != pile.last and not pile.trained and any(n >= pile.last for n in nodes):
                self._needed.add(site)

    def backward(self, backward: Backward) -> None:
        self._counts.update(backward=backward.accumulates)
        for buffer in backward.buffers if backward.accumulates else ():
            self._follow(buffer, backward)
        for site, pile in self._piles.items():
            # A backward through an earlier addition shows that the graphs were kept to be used.
            if pile.first in backward.nodes and pile.first != pile.last:
                self._needed.add(site)

    def _follow(self, buffer: Buffer, backward: Backward) -> None:
        growth = self._buffers.setdefault(buffer.name, Growth(buffer.node))
        growth.is_needed |= buffer.node != growth.first and growth.first in backward.nodes
        if not buffer.holds_earlier:
            return
        growth.times += 1
        growth.backward = backward.site
        if growth.times == 1:
            self.sampler.look_closer(backward.site)
        if buffer.allocation is not None:
            seen = (past for past in reversed(buffer.allocation.log) if not past.is_unseen)
            growth.write = next(seen, growth.write)
            if growth.times <= TRAINED or growth.store is None:
                growth.store = buffer.allocation.home.site

    def _grown_buffers(self, told: set[tuple[object, object]]) -> Iterator[Finding]:
        for name, growth in self._buffers.items():
            site = growth.write.site if growth.write else growth.store
            if growth.times < TRAINED or growth.is_needed or site is None:
                continue
            if (site.source, site.statement) not in told:
                told.add((site.source, site.statement))
                note = "each update joins the graph of this step to those of all before it"
                story = [at(site, "kept", note, growth.write.stack if growth.write else ())]
                message = f"`{name}` holds the autograd graph of every step"
                yield self.finding(site, message, story, _DETACH_THE_UPDATE)

    def judged(self) -> Iterator[Judged]:
        """Buffers whose graphs grow, though no observed line was seen to update them."""
        for name, growth in self._buffers.items():
            is_placed = growth.write is not None or growth.store is not None
            if growth.times < TRAINED or growth.is_needed or is_placed or growth.backward is None:
                continue
            story = [at(growth.backward, "backward", "at each one its graph includes the last")]
            message = f"`{name}` holds the autograd graph of every step"
            yield self.finding(growth.backward, message, story, _DETACH_THE_UPDATE), _IN_A_LIBRARY

    def _may_be_needed(self, site: Site, pile: Pile) -> bool:
        if site in self._needed or pile.trained:
            return site in self._needed
        unseen = not self.run.backwards_watched(pile.clock)
        return unseen or self.sampler.executions(site) < EVALUATED_IN_ALL

    def conclusions(self) -> Iterator[Finding]:
        told: set[tuple[object, object]] = set()
        for site, pile in self._piles.items():
            if not pile.is_large or self._may_be_needed(site, pile):
                continue
            told.add((site.source, site.statement))
            term = pile.term.site
            fix = edits.Fix(f"call .detach() on each tensor in `{term.text}`")
            detached = edits.on_a_tensor(term, ".detach()")
            if pile.term.sort is Sort.ARRAY and detached is not None:
                fix = edits.replace(term, detached)
            times = self.sampler.executions(site)
            note = f"it ran {times:,} times, and no backward needs these graphs"
            message = f"`{pile.holder}` holds the autograd graph of every step"
            yield self.finding(site, message, [at(site, "kept", note)], fix)
        yield from self._grown_buffers(told)
