"""A tensor was built element by element where a faster route exists."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from ..._advice.candidates import routes_into, routes_to
from ..._advice.trials import Goal
from ..._fixes import edits
from ..._model import syntax
from ..._model import vocabulary as words
from ..._model.layout import Layout
from ..._model.source import Kind, Site
from ..._report.model import Finding
from ..._trace.events import Observation, Operation, Write
from ..._trace.values import Sort, Value
from ..base import Rule, at
from . import rewrites

MIN_ELEMENTS = 256  # in one call
MIN_NUMBERS, MIN_FROM_ARRAYS, MIN_STORES = 20_000, 5_000, 1_000  # in all
_CONSTRUCTORS = ("tensor", "as_tensor", "asarray")
_LOOP = ("[{into}.__setitem__(i, v) for i, v in enumerate({x})]",)


def _copied_by_loop(store: Site) -> str | None:
    """The sequence, when the store is all that a loop does and only moves its items."""
    statement, loop, *_ = syntax.around(store)
    if not isinstance(loop, ast.For) or len(loop.body) > 1 or not isinstance(statement, ast.Assign):
        return None
    value, variables = statement.value, syntax.words_in(loop.target) - {""}
    if isinstance(value, ast.Subscript) and syntax.words_in(value.slice) & variables:
        while isinstance(value, ast.Subscript):
            value = value.value
        return ast.unparse(value)
    over = loop.iter
    counted = isinstance(over, ast.Call) and getattr(over.func, "id", "") == "enumerate"
    if counted and isinstance(over, ast.Call) and getattr(value, "id", None) in variables:
        return ast.unparse(over.args[0])
    return None


class SlowConstruction(Rule):
    name = "slow-construction"
    tensors_only = True
    severity = "hint"
    measures = True

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._largest: dict[Site, tuple[Value, Layout]] = {}
        self._stores: dict[Site, Write] = {}

    def wants(self, site: Site) -> bool:
        return site.kind is Kind.CALL

    def operation(self, operation: Operation) -> None:
        callee, site = operation.callee, operation.site
        if callee is None or callee.package != "torch" or not operation.conversions:
            return
        if callee.name not in _CONSTRUCTORS and not words.is_legacy_constructor(callee):
            return
        if any(argument.name == "tolist" for argument in site.arguments):
            return  # redundant-copy offers the better rewrite
        made = operation.result.layout if operation.result else None
        if not operation.arguments or made is None or made.device != "cpu":
            return
        source, known = operation.arguments[0], self._largest.get(site)
        tracked = made.requires_grad or any(member.requires_grad for member in source.members)
        larger = made.size >= max(MIN_ELEMENTS, known[1].size + 1 if known else 0)
        if source.type in ("list", "tuple") and larger and not tracked:
            self._largest[site] = source, made

    def write(self, write: Write) -> None:
        layout, stored = write.layout, write.operands[:1]
        if write.site.kind is not Kind.STORE_ITEM or not stored or layout.library != "torch":
            return
        if layout.size == 1 and stored[0].sort is Sort.NUMBERS and not layout.requires_grad:
            if layout.device == "cpu":
                self._stores.setdefault(write.site, write)

    def conclusions(self) -> Iterator[Finding]:
        totals = {
            s: made.size * self.sampler.executions(s) for s, (_, made) in self._largest.items()
        }
        found = [self._call(s, totals[s]) for s in sorted(totals, key=lambda s: -totals[s])]
        found += map(self._loop, self._stores.values())
        return filter(None, found)

    def _call(self, site: Site, total: int) -> Finding | None:
        source, made = self._largest[site]
        rows = source.members[0].layout if source.members else None
        if rows and rows.size * (source.length or 0) != made.size:
            return None
        stored = site.parent is not None and site.parent.kind is Kind.STORE_ITEM
        if total < (MIN_FROM_ARRAYS if rows else MIN_NUMBERS) or (stored and not rows):
            return None
        layout = source.layout or Layout("list", "python", shape=(source.length or 0,))
        goal = Goal(layout, "torch", made.dtype or "", share=False, rows=rows)
        routes = routes_to("torch", layout, goal.dtype, any_shape=True)
        win = rewrites.faster(site, source.site, routes[0], routes, goal)
        if win is None:
            return None
        message = f"`{source.site.text}` is read one element at a time"
        found = self.finding(site, message, [at(site, "built", win.note)], win.fix)
        return {**found, "bytes": self.run.copies_at([site]).total}

    def _loop(self, write: Write) -> Finding | None:
        site, count = write.site, self.sampler.executions(write.site)
        values = _copied_by_loop(site) if count >= MIN_STORES else None
        if values is None:
            return None
        target = site
        while target.kind in (Kind.STORE_ITEM, Kind.SUBSCRIPT) and target.target is not None:
            target = target.target
        size = min(count, write.layout.allocation_bytes // write.layout.itemsize, MIN_STORES)
        into = replace(write.layout, shape=(size,), byte_strides=(write.layout.itemsize,))
        kind = "float" if "float" in (into.dtype or "") else "int"
        source = Layout("list", "python", "cpu", kind, (size,))
        goal = Goal(source, "torch", into.dtype or "", into=into)
        best = rewrites.measured(_LOOP, routes_into(into, source, any_shape=True), goal)
        if best is None:
            return None
        code = rewrites.in_users_words(site, best.steps, goal.dtype, values, values, target.code)
        fix = edits.Fix(f"{code}  # once, on the part that the loop fills")
        message = f"`{values}` is stored in `{target.text}` one element at a time"
        return self.finding(site, message, [at(site, "built", best.note)], fix)
