"""A container that was given the same bytes again and again, with other content each time."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ..._evidence.events import Keep, Listener, Operation
from ..._evidence.source import Kind, Role, Site
from ..._evidence.values import Handle, Link, Value
from .. import fixes
from ..base import Rule, amount, at, changed_at, sharing_step

MAX_REGIONS = 32


@dataclass
class Entry:
    """The last time that one statement put these bytes away."""

    site: Site
    value: Value
    shared: Site | None
    content: int
    clock: int
    since: int = 0  # when it last put them away with other content
    container: int = 0  # set once one container is seen to hold two of them


def _entries(array: Value) -> Iterable[Entry]:
    if array.allocation is None or array.layout is None or "kept" not in array.allocation.notes:
        return ()
    return array.allocation.notes["kept"].get(array.layout.extent, {}).values()


def _repeated(container: Value) -> list[Value]:
    seen, found = set(), []
    for array in container.members:
        if array.layout and _entries(array):
            key = array.allocation, array.layout.extent
            found += [array] if key in seen else []
            seen.add(key)
    return found


class Histories(Listener):
    def __init__(self, rule: Rule) -> None:
        self._rule, self._run = rule, rule.run

    def keep(self, keep: Keep) -> None:
        if keep.site.role is Role.RETURNED:
            self._used(keep.site, keep.value, "returned")
        elif keep.handle is None or keep.container is not None:
            for array in keep.value.arrays():
                self._put_away(keep, array)

    def _put_away(self, keep: Keep, array: Value) -> None:
        if array.allocation is None or array.layout is None or array.content is None:
            return
        if array.is_parameter and array.type == "Parameter" and array is not keep.value:
            return
        regions = array.allocation.notes.setdefault("kept", {})
        by_site = regions[array.layout.extent] = regions.pop(array.layout.extent, {})
        if len(regions) > MAX_REGIONS:
            del regions[next(iter(regions))]
        step, old = sharing_step(array.origin or keep.value.origin), by_site.get(keep.site)
        shared = step.site if step and step.site.statement != keep.site.statement else None
        entry = Entry(keep.site, keep.value, shared, array.content, self._run.clock)
        by_site[keep.site] = entry
        if old is not None:
            entry.since = old.clock if old.content != entry.content else old.since
            entry.container = old.container
        if keep.container is None or keep.handle is not None:
            return
        others = (m for m in keep.container.members if not m.key.startswith(keep.key or "\0"))
        if any(member.has_bytes_of(array) for member in others):
            if old is None:
                self._run.look_closer(keep.site)
            elif old.content != entry.content:
                entry.container = keep.container.object_id

    def operation(self, operation: Operation) -> None:
        site, result, receiver = operation.site, operation.result, operation.receiver
        if result is not None and result.temporary:
            # A comprehension or `list(generator)` gathered bytes that changed between its items.
            for entry in (entry for array in _repeated(result) for entry in _entries(array)):
                if entry.site.role is Role.YIELDED and entry.since >= operation.clock:
                    entry.container = result.object_id
        for value in operation.reads:
            self._used(site, value, "read")
            for array in value.arrays():
                self._changed_by_its_lender(site, array)
        is_latest = operation.index is not None and operation.index.plain in (-1, (-1,))
        takes = site.kind is Kind.SUBSCRIPT or operation.name in ("get", "get_nowait", "popleft")
        if takes and receiver and result and not is_latest:
            for array in result.arrays():
                for entry in _entries(array):
                    if receiver.length and entry.container == receiver.object_id:
                        self._report(entry, array, site, "read")

    def _used(self, site: Site, container: Value, role: str) -> None:
        for array in _repeated(container):
            gathered = [entry for entry in _entries(array) if entry.container]
            if gathered:
                self._report(gathered[-1], array, site, role)
                return

    def _changed_by_its_lender(self, site: Site, array: Value) -> None:
        """A hook kept what a library showed it, and the library went on to overwrite that."""
        allocation = array.allocation
        if allocation is None or allocation.written or allocation.born.role is not Role.PARAMETER:
            return
        for entry in _entries(array):
            kept, born = entry.value, allocation.born
            lent = any(h.link is Link.PARAMETER and h.site is born for h in kept.handles())
            is_weight = any(s.layout and s.layout.type == "Parameter" for s in kept.lineage())
            if not lent or is_weight or array.content in (None, entry.content):
                continue
            if fixes.library_of(kept) == "torch" and self._run.watched(entry.site, entry.clock):
                story = [
                    at(entry.site, "kept", f"shares {amount(array)} with `{born.name}`"),
                    at(
                        site, "read", "a library has written to it since, as an in-place layer does"
                    ),
                ]
                message = f"`{kept.site.text}` changed after it was kept"
                self._rule.report(entry.site, message, story, fixes.copy_value(kept, detach=True))

    def _report(self, entry: Entry, array: Value, site: Site, role: str) -> None:
        allocation = array.allocation
        if allocation is None or self._rule.has_reported(entry.site):
            return
        text, fix = _fix(entry.value, array)
        story = [
            at(entry.shared, "shared") if entry.shared else None,
            at(entry.site, "kept", f"the same {amount(array)} each time, with other content"),
            changed_at(allocation.writes[-1] if allocation.writes else None, allocation.written),
            at(site, role, "every entry now shows the latest content"),
        ]
        self._rule.report(entry.site, f"`{text}` changed after it was kept", story, fix)


def _fix(kept: Value, array: Value) -> tuple[str, fixes.Fix]:
    """What to name, and where one copy is enough."""
    parts = [member for member in kept.members if member.has_bytes_of(array)]
    library = fixes.library_of(array)
    if kept.site.kind is Kind.DISPLAY and parts:
        inner = next((site for site in kept.site.arguments if _gave(site, parts[-1])), None)
        bindings = (h.site.target for h in parts[-1].handles() if h.site.kind is Kind.BIND)
        call = next((site for site in bindings if site and site.kind is Kind.CALL), None)
        if inner is not None and len(parts) == 1:
            return inner.text, fixes.copy_at(inner, library)
        if call is not None:
            return kept.site.text, fixes.copy_at(call, library)
    return kept.site.text, fixes.copy_value(kept, detach=True)


def _gave(site: Site, part: Value) -> bool:
    """Whether an element of a display is the expression that gave this member."""
    origin = part.origin
    if isinstance(origin, Handle) and site.kind is not Kind.CALL:
        return origin.site.name == site.name
    return origin is not None and origin.site is site
