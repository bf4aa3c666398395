"""Backward ran into a graph that an earlier pass had freed."""

from __future__ import annotations

from typing import NamedTuple

from ..._fixes import edits
from ..._model.source import Kind, Site
from ..._report.model import Location
from ..._trace.events import FREED_GRAPH, Crash, Keep, Observation, Operation, Reuse
from ..._trace.references import Link
from ..._trace.values import Sort, Value
from ..base import Rule, at, maybe_at

MAX_NODES = 8192
_STORING_CALLS = ("register_buffer", "setattr")


class Store(NamedTuple):
    """A tensor with a graph was given a name, or put in an object or a container."""

    site: Site
    value: Value
    holder: str
    is_lasting: bool  # an attribute or a container, and no variable
    is_added: bool = False  # to a container that grows


class Sighting(NamedTuple):
    site: Site  # of the operation that took it
    value: Value  # the tensor, or the container that it came in


def _nodes_in(value: Value) -> list[int]:
    edges = (array.layout.edge for array in value.arrays() if array.layout)
    return [edge.number for edge in edges if edge is not None and edge.kind == "node"]


class ReusedGraph(Rule):
    name = "reused-graph"
    tensors_only = True

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._stores: dict[int, list[Store]] = {}  # by node
        self._uses: dict[int, Sighting] = {}  # the latest of each node

    def keep(self, keep: Keep) -> None:
        site, container = keep.site, keep.container
        if container is not None and container.length is not None:
            self._stored(Store(site, keep.value, container.site.text, True, keep.key is None))
        elif keep.handle is not None or container is not None:
            self._stored(Store(site, keep.value, site.text, container is not None))

    def _stored(self, store: Store) -> None:
        for node in _nodes_in(store.value):
            self._stores[node] = [*self._stores.get(node, ())[-3:], store]
        while len(self._stores) > MAX_NODES:
            del self._stores[next(iter(self._stores))]

    def operation(self, operation: Operation) -> None:
        if operation.name in _STORING_CALLS and len(operation.arguments) > 1:
            *_, name, value = operation.arguments[: 2 + (operation.name == "setattr")]
            self._stored(Store(operation.site, value, str(name.plain or name.text), True))
        for value in operation.inputs:
            for node in _nodes_in(value) if value.sort is not Sort.MODULE else ():
                self._uses[node] = Sighting(operation.site, value)
        while len(self._uses) > MAX_NODES:
            del self._uses[next(iter(self._uses))]

    def crash(self, crash: Crash) -> None:
        if FREED_GRAPH not in crash.message:
            return
        site, reuse = crash.operation.site, crash.reuse
        raised = at(site, "backward", "it raised: part of its graph is gone")
        if reuse is None:
            fix = edits.Fix("detach what is carried from one step into the next")
            self.report(site, "backward met a graph that was freed", [raised], fix)
            return
        store, use = self._carrier(reuse)
        holder = None if store else reuse.holder
        name = store.holder if store else use.value.text if use else holder.path if holder else ""
        kept = store.site if store else holder.stored if holder else None
        story = [
            *(_stored_at(store) if store else [maybe_at(kept, "kept", "it has a graph")]),
            at(reuse.earlier.site, "backward", "it freed the graph"),
            use and at(use.site, "used", "this joins the new graph to the old one"),
            raised,
        ]
        message = f"`{name}` carries a freed graph into another backward pass"
        fix = self._fix(reuse, site, name, store, use)
        if not name:
            message = "a value from before the earlier pass carries its freed graph into this one"
            fix = edits.Fix("run with --exhaustive, or --include the model's package, to find it")
        self.report(kept or (use.site if use else site), message, story, fix)

    def _carrier(self, reuse: Reuse) -> tuple[Store | None, Sighting | None]:
        """Of the old nodes, the latest that was stored in a lasting place, or else given a name."""
        clock = reuse.earlier.clock
        found: list[tuple[Store | None, Sighting | None]] = []
        for node in sorted(reuse.nodes):
            use = self._uses.get(node)
            use = use if use is not None and use.value.clock > clock else None
            stores = [store for store in self._stores.get(node, ()) if store.value.clock <= clock]
            handles = {handle.site for handle in use.value.handles()} if use else set()
            stores.sort(key=lambda store: (store.is_lasting, store.site in handles))
            found.append((stores[-1] if stores else None, use))
        found.sort(key=lambda pair: (pair[0] is not None, pair[1] is not None))
        return found[-1] if found else (None, None)

    def _fix(
        self, reuse: Reuse, backward: Site, name: str, store: Store | None, use: Sighting | None
    ) -> edits.Fix:
        """A detach is right for state that each step makes anew. It would stop the training of
        weights whose result is computed only once, or that two losses are both meant to reach."""
        earlier = reuse.earlier.site
        if store is not None and store.is_added:
            return edits.Fix(f"empty `{name}` after each backward pass, or detach what goes in")
        if earlier is not backward:
            return edits.Fix(
                f"detach `{name}` for the loss that should not train what made it; if both should, "
                f"add the losses, or pass retain_graph=True at line {earlier.line}"
            )
        advice = edits.Fix(f"detach `{name}` after each backward pass")
        if store is None:
            return edits.Fix(f"{advice.text}, or compute it anew for each step")
        if self.sampler.executions(_outermost_store(store)) > 1:
            return self._detached_for_each_step(backward, store, use) or advice
        if reuse.is_trained:
            return edits.Fix(
                f"compute `{name}` anew for each step; if what it is made from should not train, "
                "detach it where it is stored"
            )
        code = edits.on_a_tensor(store.value.site, ".detach()")
        is_plain = store.value.sort is Sort.ARRAY and store.value.site.kind is not Kind.BIND
        return edits.replace(store.value.site, code) if code and is_plain else advice

    def _detached_for_each_step(
        self, backward: Site, store: Store, use: Sighting | None
    ) -> edits.Fix | None:
        """Never inside a loop over time steps, where it would cut each from the one before."""
        passes = self.sampler.executions(backward)
        if use is not None and self.sampler.executions(use.site) <= passes:
            place = use.value.site
            if use.site.kind is not Kind.UPDATE and use.value.sort is Sort.ARRAY:
                code = edits.on_a_tensor(place, ".detach()")
                return edits.replace(place, code) if code else None
        site = store.site
        is_in_scope = site.source is backward.source and site.function == backward.function
        is_a_place = site.kind in (Kind.BIND, Kind.STORE_ATTRIBUTE)
        if not (is_in_scope and is_a_place and backward.is_a_statement):
            return None
        name = site.text
        detached = f"{name}.detach()"
        if store.value.sort is not Sort.ARRAY:
            if store.value.type != "tuple" or site.seen.holds_more_than_arrays:
                return None
            detached = f"tuple(part.detach() for part in {name})"
        return edits.replace(backward, f"{backward.code}; {name} = {detached}")


def _outermost_store(store: Store) -> Site:
    """The call of the helper, if the value came to the store as its argument."""
    handle = next(iter(store.value.handles()), None)
    is_an_argument = store.is_lasting and handle is not None and handle.link is Link.PARAMETER
    call = handle.call.site if is_an_argument and handle and handle.call else None
    return call or store.site


def _stored_at(store: Store) -> list[Location | None]:
    call = _outermost_store(store)
    kept = at(store.site, "kept", "it has a graph")
    return [at(call, "passed") if call is not store.site else None, kept]
