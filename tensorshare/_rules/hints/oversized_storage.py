"""A small view keeps or saves a much larger allocation."""

from __future__ import annotations

from collections import Counter

from ..._fixes import edits
from ..._model.layout import format_bytes
from ..._model.source import Kind, Site
from ..._trace.allocations import Allocation
from ..._trace.events import Keep, Operation
from ..._trace.references import Link
from ..._trace.values import Sort, Value
from ..base import Rule, at

RATIO, MIN_WASTE, MIN_WASTE_ALONE, MIN_VIEWS = 4, 64_000, 8_000_000, 3


def _oversized(arrays: tuple[Value, ...]) -> list[Value]:
    """One view of each allocation that all these views together cover little of."""
    used: Counter[object] = Counter()
    first: dict[Allocation, Value] = {}
    for array in arrays:
        if array.layout is not None and array.allocation is not None:
            used[array.allocation] += array.layout.bytes
            first.setdefault(array.allocation, array)
    return [
        array
        for allocation, array in first.items()
        if used[allocation] * RATIO <= allocation.size >= used[allocation] + MIN_WASTE
    ]


def _has_no_other_keeper(value: Value) -> bool:
    steps = list(value.lineage())
    if not steps or steps[-1].link not in (Link.NEW, Link.COPY):
        return False
    return not any(h.is_attribute or h.link is Link.PARAMETER for h in value.handles())


class OversizedStorage(Rule):
    name = "oversized-storage"
    severity = "hint"

    def keep(self, keep: Keep) -> None:
        container, value = keep.container, keep.value
        if container is None or self.has_reported(keep.site):
            return
        for view in _oversized(value.arrays()):
            assert view.allocation is not None
            others = {v.allocation for v in _oversized(container.members)} - {view.allocation}
            piles_up = len(others) >= MIN_VIEWS - 1 and not any(
                h.is_attribute for h in value.handles()
            )
            local = all(handle.site.local for handle in value.handles())
            alone = (
                view.allocation.size >= MIN_WASTE_ALONE and keep.site.kind is Kind.STORE_ATTRIBUTE
            )
            if (piles_up and view.allocation.born.kind is not Kind.NAME) or (
                alone and local and _has_no_other_keeper(value)
            ):
                self._report(keep.value, view, "kept", "keeps alive", keep.site)

    def wants(self, site: Site) -> bool:
        return site.kind is Kind.CALL and site.name in ("", "save", "dump", "dumps")

    def operation(self, operation: Operation) -> None:
        callee = operation.callee
        if callee and (callee.package, callee.name) in (
            ("torch", "save"),
            ("_pickle", "dump"),
            ("_pickle", "dumps"),
        ):
            saved = operation.arguments[0] if operation.arguments else None
            whole = saved is not None and (saved.length or 0) <= max(len(saved.members), 1) + 8
            for view in _oversized(saved.arrays()) if saved and whole else ():
                if saved and view.layout and view.layout.library == "torch":
                    self._report(saved, view, "saved", "saves", saved.site)

    def _report(self, value: Value, view: Value, role: str, verb: str, keeper: Site) -> None:
        assert view.layout is not None and view.allocation is not None
        small, large = format_bytes(view.layout.bytes), format_bytes(view.allocation.size)
        fix = edits.copy_value(value)._replace(parts_at=keeper)
        if value.sort is not Sort.ARRAY:
            fix = edits.Fix(f"put a copy of `{view.text}` there, with .clone() or .copy()")
        story = [at(value.site, role, f"a view of {small} in an allocation of {large}")]
        self.report(value.site, f"`{view.text}` {verb} {large} for {small} of data", story, fix)
