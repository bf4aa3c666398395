"""A tensor was built element by element where a faster route exists."""

from __future__ import annotations

from collections.abc import Iterator

from .._analysis.layout import Layout
from .._evidence import vocabulary as words
from .._evidence.events import Observation, Operation
from .._evidence.source import Kind, Site
from .._evidence.values import Value
from .._report.model import Finding
from .._routes.candidates import routes_to
from .._routes.trials import Goal
from . import rewrites
from .base import Rule, at

MIN_ELEMENTS, MIN_TOTAL = 256, 100_000


class SlowConstruction(Rule):
    name = "slow-construction"
    severity = "hint"
    measures = True

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._largest: dict[Site, tuple[Value, Layout]] = {}

    def operation(self, operation: Operation) -> None:
        callee, result, site = operation.callee, operation.result, operation.site
        if callee is None or callee.package != "torch" or not operation.conversions:
            return
        if callee.name not in (
            "tensor",
            "as_tensor",
            "asarray",
        ) and not words.is_legacy_constructor(callee):
            return
        stored = site.parent is not None and site.parent.kind is Kind.STORE_ITEM
        if stored or any(argument.name == "tolist" for argument in site.arguments):
            return  # redundant-copy offers the better rewrite
        source, made = (
            operation.arguments[0] if operation.arguments else None,
            result and result.layout,
        )
        if (
            source is None
            or source.type not in ("list", "tuple")
            or not made
            or made.device != "cpu"
        ):
            return
        tracked = made.requires_grad or any(member.requires_grad for member in source.members)
        known = self._largest.get(site)
        if not tracked and made.size >= max(MIN_ELEMENTS, known[1].size + 1 if known else 0):
            self._largest[site] = source, made

    def conclusions(self) -> Iterator[Finding]:
        totals = {
            site: made.size * self.run.executions(site) for site, (_, made) in self._largest.items()
        }
        for site in sorted(totals, key=lambda site: -totals[site]):
            source, made = self._largest[site]
            rows = source.members[0].layout if source.members else None
            layout = source.layout or Layout("list", "python", shape=(source.length or 0,))
            if totals[site] < MIN_TOTAL or (rows and rows.size * (source.length or 0) != made.size):
                continue
            goal = Goal(layout, "torch", made.dtype or "", share=False, rows=rows)
            routes = routes_to("torch", layout, goal.dtype, any_shape=True)
            win = rewrites.faster(site, source.site, routes[0], routes, goal)
            if win is not None:
                message = f"`{source.site.text}` is read one element at a time"
                yield self.finding(site, message, [at(site, "built", win.note)], win.fix)
