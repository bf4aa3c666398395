"""A name that is used as a record of one moment, and has followed its source since."""

from __future__ import annotations

import ast
from itertools import takewhile
from typing import NamedTuple

from ..._evidence import syntax
from ..._evidence import vocabulary as words
from ..._evidence.events import How, Keep, Listener, Operation
from ..._evidence.source import Kind, Role, Site
from ..._evidence.values import Handle, Held, Link, Value
from .. import fixes
from ..base import Rule, amount, at, changed_at, name_of, sharing_step

_RESTORES = ("load_state_dict", "copy_", "copyto", "set_weights")


class Record(NamedTuple):
    handle: Handle
    value: Value  # as it is being used
    array: Value  # the part of it that has changed
    held: Held  # and that part as it was


def _record(value: Value) -> Record | None:
    """A name that the value came through, and an array that has changed since it was bound."""
    for handle in value.handles():
        if handle.written:
            return None
        assigned = handle.site.role in (Role.ASSIGNED, Role.OPERAND)
        if handle.site.kind not in (Kind.BIND, Kind.STORE_ATTRIBUTE) or not assigned:
            continue
        if handle.parent is None or handle.parent.link is Link.COPY:
            continue
        if handle.parent.link is Link.NEW and handle.parent.layout and handle.parent.layout.address:
            continue  # the array's first owner
        for array in value.arrays():
            held = handle.held.get(array.layout.region) if array.layout else None
            if held and held.allocation is array.allocation:
                known = None not in (held.content, array.content)
                if known and (held.content != array.content or handle.rekept):
                    return Record(handle, value, array, held)
    return None


class Records(Listener):
    def __init__(self, rule: Rule) -> None:
        self._rule, self._run = rule, rule.run

    def keep(self, keep: Keep) -> None:
        if keep.site.role is Role.RETURNED:
            self._as_the_best(keep.site, keep.value)
        elif keep.previous is not None and keep.site.role is not Role.PARAMETER:
            self._rolled_back(keep, keep.previous)

    def _rolled_back(self, keep: Keep, replaced: Handle) -> None:
        """`backup = x`, then `x` is written, and then `x = backup`."""
        record = _record(keep.value) if keep.value.handle else None
        if record and record.handle is keep.value.handle and replaced in record.handle.lineage():
            same = record.held.layout.region in replaced.held and self._is_unused(record.handle)
            if same and self._is_stale(record, rekept_counts=False):
                self._report(record, keep.site, "restores nothing")

    def operation(self, operation: Operation) -> None:
        for value in operation.reads:
            self._as_the_best(operation.site, value)
        inputs = [value for value in operation.inputs if value.arrays()]
        if len(inputs) == 2 and operation.site.kind is Kind.STORE_ITEM and operation.writes:
            self._stored_back(operation, inputs[1])
        elif len(inputs) == 2 and operation.site.kind is not Kind.STORE_ITEM:
            self._against_its_source(operation, inputs)
        for value in operation.reads:
            for handle in value.handles():
                handle.uses += 1

    def _is_stale(self, record: Record, *, rekept_counts: bool) -> bool:
        handle = record.handle
        if self._run.watched(handle.site, handle.clock):
            return record.held.content != record.array.content
        # The last keep went unseen, but earlier ones were overwritten in just this way.
        return rekept_counts and handle.rekept

    def _is_unused(self, handle: Handle) -> bool:
        return not handle.uses and self._run.name_watched(handle.key, handle.clock)

    def _as_the_best(self, site: Site, value: Value) -> None:
        """The best so far, read after the search has moved on."""
        record = _record(value)
        if record is None or self._rule.has_reported(record.handle.site):
            return
        handle, _, _, held = record
        by_name = value.handles()[0] is handle and self._run.name_watched(handle.key, handle.clock)
        if held.allocation.written == held.written and not by_name:
            return  # the write that went unseen may have been meant for this very name
        block = syntax.record_block(record.handle.site)
        inside = (
            site.source is record.handle.site.source and block and syntax.contains(block, site.span)
        )
        if block is not None and not inside and self._is_stale(record, rekept_counts=True):
            self._report(record, site, "")

    def _stored_back(self, operation: Operation, kept: Value) -> None:
        """Into its own allocation: to undo a change, or as the last step of a swap."""
        record, (write, *_) = _record(kept), operation.writes
        if record is None or write.target.allocation is not kept.allocation or not kept.layout:
            return
        if record.handle in write.target.lineage() or write.how is not How.STORE:
            return
        if write.layout.region == kept.layout.region:
            if self._is_stale(record, rekept_counts=True):
                self._report(record, operation.site, "restores nothing")
            return
        since = [past for past in record.held.allocation.writes if past.clock > record.handle.clock]
        swapped = len(since) == 2 and since[0].layout.region == kept.layout.region
        nearby = all(past.site.function == record.handle.site.function for past in since)
        if swapped and nearby and kept.handle is record.handle and self._is_unused(record.handle):
            if self._is_stale(record, rekept_counts=False):
                self._report(record, operation.site, "stores the new content, not what was kept")

    def _against_its_source(self, operation: Operation, inputs: list[Value]) -> None:
        """Restored onto, or compared with, the very bytes that it is."""
        name = operation.name
        restores = name in _RESTORES or operation.site.kind is Kind.STORE_ATTRIBUTE
        if not restores and name not in words.EQUALITY and name not in words.DIFFERENCES:
            return
        for kept, live in [inputs[::-1]] if restores else [inputs, inputs[::-1]]:
            if name in words.DIFFERENCES:
                self._trained_in_place(operation.site, kept, live)
            record = _record(kept)
            if record is None or record.handle in live.lineage():
                continue
            twin = next((a for a in live.arrays() if a.has_bytes_of(record.array)), None)
            if twin is None or not self._is_stale(record, rekept_counts=restores):
                continue
            if restores:
                self._report(record, operation.site, "restores nothing")
            elif self._is_comparison_in_earnest(operation, record, twin):
                self._report(record, operation.site, f"compares `{live.site.text}` with itself")

    def _trained_in_place(self, site: Site, start: Value, live: Value) -> None:
        """A parameter is measured against the very array that it was made over."""
        writes = start.allocation.writes if start.allocation else []
        if start.handle is None or not writes or writes[-1].site.name != "step":
            return
        way = list(takewhile(lambda step: step is not start.handle, live.lineage()))
        calls = [step for step in way if step.link is Link.CALL and step.layout]
        if start.handle not in live.lineage() or start.requires_grad or not calls:
            return
        if start.has_bytes_of(live) and not syntax.is_inside(site, ast.Assert):
            shared, name = calls[-1], f"`{start.site.text}`"
            story = [
                at(shared.site, "shared", f"shares {amount(start)} with {name}"),
                changed_at(writes[-1]),
                at(site, "read", f"compares {name} with itself"),
            ]
            fix = fixes.copy_at(shared.site, shared.layout.library if shared.layout else None)
            self._rule.report(shared.site, f"{name} changed as the parameter trained", story, fix)

    def _is_comparison_in_earnest(self, operation: Operation, record: Record, twin: Value) -> bool:
        """And not a check that two views still share."""
        handle = record.handle
        if twin.layout is None or twin.layout.region != record.held.layout.region:
            return False
        if operation.name.startswith("assert") or syntax.is_inside(operation.site, ast.Assert):
            return False
        if operation.name in words.DIFFERENCES:
            return True
        libraries = {step.layout.library for step in handle.lineage() if step.layout} - {"python"}
        tied = handle.site.kind is Kind.STORE_ATTRIBUTE and twin.type == "Parameter"
        return len(libraries) < 2 and not tied and self._is_unused(handle)

    def _report(self, record: Record, site: Site, note: str) -> None:
        handle, value, array, held = record
        if self._rule.has_reported(handle.site):
            return
        bound = handle.site.target if handle.site.kind is Kind.BIND else handle.site.arguments[0]
        library = handle.layout.library if handle.layout else None
        fix = fixes.Fix(f"keep a copy in {name_of(handle)}")
        if bound is not None:
            fix = fixes.copy_at(bound, library, detach=array.requires_grad)
        writes = [past for past in held.allocation.writes if past.site is not site]
        times = held.allocation.written - held.written - len(held.allocation.writes) + len(writes)
        story = [
            at(handle.site, "kept", f"shares {amount(value)} with {_owner(handle)}"),
            changed_at(writes[-1] if writes else None, times),
            at(site, "read", note),
        ]
        self._rule.report(handle.site, f"{name_of(handle)} changed after it was kept", story, fix)


def _owner(handle: Handle) -> str:
    named = next((s for s in handle.lineage() if isinstance(s, Handle) and s is not handle), None)
    step = sharing_step(handle)
    receiver = step.site.target if step and step.site.name else None
    return name_of(named) if named else f"`{receiver.text}`" if receiver else "its source"
