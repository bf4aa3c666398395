"""Stored data that is changed each time that it is handed out, by a dataset or a cache."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..._analysis.overlap import overlaps
from ..._evidence import vocabulary as words
from ..._evidence.events import How, Write
from ..._evidence.source import Kind, Site
from ..._evidence.values import Handle, Link, Origin
from ..._report.model import Finding
from ..base import Rule, at, is_attribute
from .borrowing import accumulates, copy_at_step

MAX_REGIONS, MAX_STORES = 512, 4
_CASTS = words.DTYPE_CALLS | words.listed("to cpu as_tensor asarray Tensor FloatTensor contiguous")


@dataclass
class Served:
    write: Write
    step: Origin
    items: dict[int, int] = field(default_factory=dict)  # how many each store has, by its id
    places: set[int] = field(default_factory=set)  # where in an item the write began
    twice: bool = False
    handed_out: bool = False


def _is_cast(step: Origin) -> bool:
    """A call that would have copied, given other data."""
    return step.link is Link.CALL and step.callee is not None and step.callee.name in _CASTS


class Refetching:
    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._served: dict[Site, Served] = {}

    def filled(self, write: Write) -> None:
        if write.target.allocation is not None:
            write.target.allocation.notes["filled"] = write.site, write.layout

    def transformed(self, write: Write, lineage: list[Origin]) -> None:
        cached = next((s for s in lineage if s.callee is not None and s.callee.memoised), None)
        store = next((s for s in lineage if isinstance(s, Handle) and is_attribute(s)), None)
        in_getitem = any(step.site.function.endswith("__getitem__") for step in lineage)
        is_tally, is_cast = write.layout.size == 1, any(map(_is_cast, lineage))
        if cached is None and (not (in_getitem or is_cast) or store is None or is_tally):
            return
        step = cached or next((s for s in lineage if s.link in (Link.VIEW, Link.ITEM)), None)
        if step is None or write.target.allocation is None:
            return
        notes = write.target.allocation.notes
        fresh = "filled" in notes and overlaps(notes["filled"][1], write.layout)
        if fresh and notes["filled"][0].function == write.site.function:
            return  # scratch space or a lazy cache, loaded anew before this write
        if not (cached or in_getitem) and (
            accumulates(write) or step.site.kind is not Kind.SUBSCRIPT
        ):
            return
        served = self._served.setdefault(write.site, Served(write, step))
        served.handed_out |= bool(cached or in_getitem)
        if cached is None and store is not None and len(served.items) <= MAX_STORES:
            shape = store.layout.shape if store.layout else None
            served.items[store.object_id] = shape[0] if shape else store.length or 0
        if step.layout and len(served.places) < 2:
            served.places.add((write.layout.address or 0) - (step.layout.address or 0))
        seen, key = (
            notes.setdefault("served", {}),
            (write.site, (step.layout or write.layout).region),
        )
        served.twice |= seen.get(key, step) is not step
        if len(seen) < MAX_REGIONS:
            seen[key] = step

    def returned(self, write: Site) -> None:
        if write in self._served:
            self._served[write].handed_out = True

    def _more_writes_than_items(self, site: Site, served: Served) -> bool:
        """Then one was fetched twice, whether or not sampling saw it."""
        writes, stores = self._rule.run.executions(site), len(served.items)
        each_time = self._rule.run.executions(served.step.site) >= writes
        # The same constant in the same place changes nothing the second time.
        settles = served.write.how in (How.STORE, How.MASKED) and len(served.places) < 2
        if not each_time or settles or stores > MAX_STORES:
            return False
        margin = 1 if stores == 1 else 2  # there may be stores that sampling never saw
        return 0 < margin * sum(served.items.values()) < writes

    def findings(self) -> Iterator[Finding]:
        for site, served in self._served.items():
            if served.handed_out and (served.twice or self._more_writes_than_items(site, served)):
                write, step = served.write, served.step
                where = "the cache" if step.callee and step.callee.memoised else "the stored data"
                story = [
                    at(step.site, "shared", f"`{step.site.text}` is not a copy"),
                    at(site, "written", stack=write.stack),
                    at(step.site, "read", "the next fetch starts from the changed values"),
                ]
                message = f"the write to `{write.target.site.text}` changed {where}"
                yield self._rule.finding(site, message, story, copy_at_step(write, step))
