"""A value kept for later changed through its source."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from typing import Any

from .._analysis.layout import Trait
from .._analysis.verdicts import SHARING
from .._evidence import syntax
from .._evidence import vocabulary as words
from .._evidence.events import Keep, Operation
from .._evidence.source import Kind, Role, Site
from .._evidence.values import Allocation, Handle, Link, Sort, Value
from . import fixes
from .base import Rule, amount, at, changed_at, name_of, sharing_step

_RESTORES = ("load_state_dict", "copy_", "copyto", "set_weights")
MAX_REGIONS = 32


@dataclass
class Entry:
    """The same bytes, put away more than once."""

    site: Site
    value: Value
    shared: Site | None
    fingerprint: int
    since: int  # when the bytes were last put away with other content, or 0
    clock: int
    container: int = 0  # set once one container is seen to hold two of them


def _entries(allocation: Allocation | None) -> dict[Any, Entry]:
    return allocation.notes.get("kept", {}) if allocation else {}


def _same_bytes(a: Value, b: Value) -> bool:
    if a.layout is None or b.layout is None or a.allocation is None:
        return False
    return a.allocation is b.allocation and a.layout.extent == b.layout.extent


def _snapshot(value: Value) -> tuple[Handle, Value] | None:
    """A name that the value came through, and an array that has changed since it was bound."""
    for handle in value.handles():
        bound = handle.site.kind in (Kind.BIND, Kind.STORE_ATTRIBUTE) and handle.site.role in (
            Role.ASSIGNED,
            Role.OPERAND,
        )
        if handle.written:
            return None
        if not bound or handle.parent is None or handle.parent.link is Link.COPY:
            continue
        for array in value.arrays():
            held = handle.held.get(array.layout.region) if array.layout else None
            if (
                held
                and held.allocation is array.allocation
                and None not in (held.fingerprint, array.fingerprint)
            ):
                if held.fingerprint != array.fingerprint or handle.rekept:
                    return handle, array
    return None


def _has_changed(handle: Handle, array: Value) -> bool:
    return bool(array.layout) and handle.held[array.layout.region].fingerprint != array.fingerprint  # type: ignore[union-attr]


class StaleSnapshot(Rule):
    name = "stale-snapshot"

    def keep(self, keep: Keep) -> None:
        if keep.site.role is Role.RETURNED:
            self._use_of_history(keep.site, keep.value, "returned")
            self._use_of_record(keep.site, keep.value)
        elif keep.handle is None:
            for array in keep.value.arrays():
                self._put_away(keep, array)

    def _put_away(self, keep: Keep, array: Value) -> None:
        if array.allocation is None or array.layout is None or array.fingerprint is None:
            return
        if array.is_parameter and array.type == "Parameter" and array is not keep.value:
            return
        entries = array.allocation.notes.setdefault("kept", {})
        old: Entry | None = entries.pop(array.layout.extent, None)
        step = sharing_step(array.origin or keep.value.origin)
        entry = Entry(
            keep.site, keep.value, step.site if step else None, array.fingerprint, 0, self.run.clock
        )
        entries[array.layout.extent] = entry
        if len(entries) > MAX_REGIONS:
            del entries[next(iter(entries))]
        if old is not None:
            entry.since = old.clock if old.fingerprint != entry.fingerprint else old.since
            entry.container = old.container
        container = keep.container
        others = container.members if container else ()
        twins = [
            m for m in others if _same_bytes(m, array) and not m.key.startswith(keep.key or "\0")
        ]
        if container is not None and twins:
            if old is not None and old.fingerprint != entry.fingerprint and old.site is keep.site:
                entry.container = container.object_id
            elif old is None:
                self.run.look_closer(keep.site)

    def operation(self, operation: Operation) -> None:
        result = operation.result
        if result is not None and result.members and result.temporary:
            self._collected(operation, result)
        for value in operation.reads:
            self._use_of_history(operation.site, value, "read")
            self._use_of_record(operation.site, value)
            self._use_of_immutable(operation.site, value)
        receiver = operation.receiver
        if operation.site.kind is Kind.SUBSCRIPT and receiver and result and receiver.length:
            if not (operation.index and operation.index.plain in (-1, (-1,))):
                self._use_of_entry(operation.site, receiver, result)
        for source, made, memory, *_ in operation.conversions:
            self._use_of_immutable(operation.site, source)
            if memory in SHARING and made.layout and made.layout.trait is Trait.IMMUTABLE:
                if source.layout and source.layout.writable is not False and made.allocation:
                    promised = made.allocation.notes.setdefault("immutable", {})
                    if len(promised) < MAX_REGIONS * 8:
                        promised[made.object_id] = made, source, operation.site
        self._against_its_source(operation)
        for value in operation.reads:
            for handle in value.handles():
                handle.uses += 1

    def _collected(self, operation: Operation, result: Value) -> None:
        """A comprehension or `list(generator)` gathered bytes that changed between its items."""
        for array in self._repeated(result):
            entry = _entries(array.allocation).get(array.layout and array.layout.extent)
            if entry and entry.site.role is Role.YIELDED and entry.since >= operation.clock:
                entry.container = result.object_id

    def _repeated(self, container: Value) -> list[Value]:
        seen: set[Any] = set()
        found = []
        for array in container.members:
            if array.layout and _entries(array.allocation):
                key = array.allocation, array.layout.extent
                found += [array] if key in seen else []
                seen.add(key)
        return found

    def _use_of_history(self, site: Site, container: Value, role: str) -> None:
        for array in self._repeated(container):
            entry = _entries(array.allocation).get(array.layout and array.layout.extent)
            if entry is not None and entry.container:
                self._report_history(entry, array, site, role)
                return

    def _use_of_entry(self, site: Site, container: Value, item: Value) -> None:
        for array in item.arrays():
            entry = _entries(array.allocation).get(array.layout and array.layout.extent)
            if entry is not None and entry.container == container.object_id:
                self._report_history(entry, array, site, "read")

    def _report_history(self, entry: Entry, array: Value, site: Site, role: str) -> None:
        if self.has_reported(entry.site) or array.allocation is None:
            return
        kept, allocation = entry.value, array.allocation
        part = next((m for m in kept.members if _same_bytes(m, array) and m.origin), None)
        inner = next(
            (s for s in kept.site.arguments if part and part.origin and _names(s, part)), None
        )
        if inner is not None and kept.site.kind is Kind.DISPLAY and _only_one(kept, array):
            text, fix = inner.text, fixes.copy_at(inner, fixes.library_of(array))
        else:
            text, fix = kept.site.text, fixes.copy_value(kept, detach=True)
        shared = (
            entry.shared
            if entry.shared and entry.shared.statement != entry.site.statement
            else None
        )
        story = [
            at(shared, "shared") if shared else None,
            at(entry.site, "kept", f"the same {amount(array)} each time, with other content"),
            changed_at(allocation.writes[-1] if allocation.writes else None, allocation.written),
            at(site, role, "every entry now shows the latest content"),
        ]
        self.report(entry.site, f"`{text}` changed after it was kept", story, fix)

    def _use_of_record(self, site: Site, value: Value) -> None:
        """The best so far, read after the search has moved on."""
        found = _snapshot(value)
        if found is None or self.has_reported(found[0].site):
            return
        handle, array = found
        block = syntax.record_test(handle.site)
        if block is None or (
            site.source is handle.site.source and syntax.contains(block, site.span)
        ):
            return
        if self._is_stale(handle, array, rekept_counts=True):
            self._report_name(handle, value, array, site, "")

    def _is_stale(self, handle: Handle, array: Value, *, rekept_counts: bool) -> bool:
        if self.run.watched(handle.site, handle.clock):
            return _has_changed(handle, array)
        # The last keep went unseen, but earlier ones were overwritten in just this way.
        return rekept_counts and handle.rekept

    def _against_its_source(self, operation: Operation) -> None:
        """A snapshot restored onto, or compared with, the very bytes that it is."""
        name, kind = operation.name, operation.site.kind
        restores = name in _RESTORES or kind in (Kind.STORE_ITEM, Kind.STORE_ATTRIBUTE)
        if not restores and name not in words.EQUALITY and name not in words.DIFFERENCES:
            return
        inputs = [value for value in operation.inputs if value.arrays()]
        if len(inputs) != 2 or (kind is Kind.STORE_ITEM and not operation.writes):
            return
        for kept, live in [inputs[::-1]] if restores else [inputs, inputs[::-1]]:
            found = _snapshot(kept)
            if found is None or found[0] in live.lineage() or self.has_reported(found[0].site):
                continue
            handle, array = found
            twin = next((a for a in live.arrays() if _same_bytes(a, array)), None)
            if twin is None or not self._is_stale(handle, array, rekept_counts=restores):
                continue
            if kind is Kind.STORE_ITEM and array.layout:
                if operation.writes[0].layout.region != array.layout.region:
                    continue
            if restores:
                self._report_name(handle, kept, array, operation.site, "restores nothing")
            elif self._is_comparison_in_earnest(operation, handle, array, twin):
                note = f"compares `{live.site.text}` with itself"
                self._report_name(handle, kept, array, operation.site, note)

    def _is_comparison_in_earnest(
        self, operation: Operation, handle: Handle, array: Value, twin: Value
    ) -> bool:
        """And not a check that two views still share."""
        if array.layout is None or twin.layout is None or array.layout.region != twin.layout.region:
            return False
        if operation.name in words.DIFFERENCES:
            return not syntax.is_inside(operation.site, ast.Assert)
        bridged = {step.layout.library for step in handle.lineage() if step.layout} - {"python"}
        asserts = operation.name.startswith("assert") or syntax.is_inside(
            operation.site, ast.Assert
        )
        dormant = not handle.uses and self.run.name_watched(handle.key, handle.clock)
        return len(bridged) < 2 and not asserts and dormant and not _is_attribute_pair(handle, twin)

    def _report_name(
        self, handle: Handle, value: Value, array: Value, site: Site, note: str
    ) -> None:
        assert array.allocation is not None and array.layout is not None
        bound = handle.site.target if handle.site.kind is Kind.BIND else handle.site.arguments[0]
        is_array = handle.layout is not None and handle.layout.library != "python"
        fix = fixes.Fix(f"keep a copy in {name_of(handle)}")
        if bound is not None:
            library = handle.layout.library if handle.layout and is_array else None
            fix = fixes.copy_at(bound, library, detach=bool(is_array and array.requires_grad))
        source = next(
            (s for s in handle.lineage() if isinstance(s, Handle) and s is not handle), None
        )
        step = sharing_step(handle)
        owner = step.site.target.text if step and step.site.name and step.site.target else ""
        owner = name_of(source) if source else f"`{owner}`" if owner else "its source"
        writes = [past for past in array.allocation.writes if past.site is not site]
        times = array.allocation.written - handle.held[array.layout.region].written
        times -= len(array.allocation.writes) - len(writes)
        story = [
            at(handle.site, "kept", f"shares {amount(value)} with {owner}"),
            changed_at(writes[-1] if writes else None, times),
            at(site, "read", note),
        ]
        self.report(handle.site, f"{name_of(handle)} changed after it was kept", story, fix)

    def _use_of_immutable(self, site: Site, value: Value) -> None:
        for array in value.arrays():
            notes = array.allocation.notes if array.allocation else {}
            promised = notes.get("immutable", {}).get(array.object_id)
            if promised is None or array.layout is None or array.fingerprint is None:
                continue
            made, source, where = promised
            if (
                made.layout.region != array.layout.region
                or array.layout.trait is not Trait.IMMUTABLE
            ):
                continue
            if made.fingerprint in (None, array.fingerprint):
                continue
            writes = array.allocation.writes if array.allocation else []
            later = [past for past in writes if past.clock > made.clock]
            # Ids are reused: unless every conversion was seen, this may be a newer object.
            bound_before = (
                any(h.clock < later[0].clock for h in value.handles()) if later else False
            )
            if bound_before or self.run.watched(where, made.clock):
                story = [
                    at(where, "shared", f"a {array.type} over the memory of `{source.text}`"),
                    changed_at(later[-1] if later else None, len(later)),
                    at(site, "read"),
                ]
                message = f"an immutable {array.type} changed through `{source.text}`"
                fix = fixes.Fix(f"make the {array.type} from a copy")
                if fixes.library_of(source) in ("numpy", "torch"):
                    fix = fixes.copy_value(source)
                self.report(where, message, story, fix)


def _names(site: Site, part: Value) -> bool:
    """Whether an element of a display is the expression that gave this member."""
    origin = part.origin
    named = (
        isinstance(origin, Handle) and origin.site.name == site.name and site.kind is not Kind.CALL
    )
    return named or (origin is not None and origin.site is site)


def _only_one(kept: Value, array: Value) -> bool:
    return sum(bool(member.allocation is array.allocation) for member in kept.members) == 1


def _is_attribute_pair(handle: Handle, twin: Value) -> bool:
    """Two attributes on one tensor, as with tied weights."""
    return (
        handle.site.kind is Kind.STORE_ATTRIBUTE
        and twin.type == "Parameter"
        and twin.sort is Sort.ARRAY
    )
