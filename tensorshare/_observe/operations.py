"""An operation from just before it runs to just after: its writes, reads and conversions."""

from __future__ import annotations

from typing import Any

from .._analysis.verdicts import SHARING
from .._backends.passive import MISSING
from .._evidence import vocabulary as words
from .._evidence.events import How, Keep, Operation, Write
from .._evidence.source import Kind, Site
from .._evidence.values import Link, Origin, Sort, Value
from . import cuts, results, writes
from .names import find
from .probe import Execution, Probe
from .state import State

_INDEXERS = ("loc", "iloc", "at", "iat", "flat")
_SAME_ELEMENTS = ("data", "T", "real", "imag")


def assemble(execution: Execution, site: Site, clock: int) -> Operation:
    """The operation with the inputs that have been seen."""
    target = execution.value(site.target)
    if target and target.sort is Sort.OTHER and target.site.name in _INDEXERS:
        table = execution.value(target.site.target)
        if site.kind is not Kind.CALL and table is not None and table.sort is Sort.ARRAY:
            target = table
    operation = Operation(site, [], clock)
    keywords = site.keywords or (None,) * len(site.arguments)
    for argument, keyword in zip(site.arguments, keywords, strict=True):
        value = execution.value(argument) or Value(argument, 0, "")
        if keyword in (None, "*"):
            operation.arguments.append(value)
        else:
            operation.keywords[keyword or ""] = value
    if target is not None:
        operation.callee = target.callee if site.kind is Kind.CALL else None
        if target.type not in ("module", "type", "function", "builtin_function_or_method"):
            operation.receiver = target
            operation.inputs.append(target)
    operation.index = execution.value(site.index)
    operation.inputs += [*operation.arguments, *operation.keywords.values()]
    return operation


def start(state: State, probe: Probe, site: Site) -> None:
    execution = probe.execution
    operation = execution.started[site] = assemble(execution, site, state.clock)
    target, given = operation.receiver, operation.arguments
    announced: Any = ()
    if site.kind is Kind.CALL:
        for value in operation.inputs:
            state.names.publish(value)
        announced = writes.announced_by_call(operation)
    elif site.kind is Kind.STORE_ITEM and target is not None:
        how = writes.store_kind(execution, target, given[0] if given else None)
        announced = writes.announce(operation, target, operation.index, how, given)
    elif site.kind is Kind.UPDATE and site.target is not None:
        target, operation.index = _updated(state, execution, site.target)
        if target is not None:
            operation.receiver, operation.inputs = target, [target, *given]
            announced = writes.announce(operation, target, operation.index, How.UPDATE, given)
    operation.writes = tuple(announced)
    if any(value.arrays() for value in operation.inputs) and state.graphs:
        operation.sequence = state.graphs.now()
    for write in operation.writes:
        state.tell("before_write", write)


def _updated(state: State, execution: Execution, place: Site) -> tuple[Value | None, Value | None]:
    """What an augmented assignment changes, and the index into it if any."""
    if place in execution.values or place.kind is Kind.NAME:
        return execution.values.get(place), None
    store = assemble(execution, place, state.clock)
    owner, index = store.receiver, store.index
    if owner is None or owner.sort is Sort.ARRAY:
        reaches_it = place.kind is Kind.STORE_ITEM or place.name in _SAME_ELEMENTS
        return (owner, index) if reaches_it else (None, None)
    key = results.key_of(index)
    inner = [m for m in owner.members if m.key.startswith(f"[{key!r}][")]
    if inner:  # a list in a dict
        listed = Value(place, 0, "list")
        listed.sort, listed.length, listed.members = Sort.CONTAINER, len(inner), tuple(inner)
        return listed, None
    member = next((m for m in owner.members if m.key == f"[{key!r}]"), None)
    if member is not None:
        member.site, member.key = place, ""
        member.path = owner.path and (*owner.path, (Kind.SUBSCRIPT, key))
        member.origin = Origin(Link.ITEM, place, state.clock, member.layout, owner.origin)
    return member, None


def _end_writes(state: State, probe: Probe, operation: Operation, result: Any) -> None:
    for write in operation.writes:
        writes.complete(probe, write, result)
    callee = operation.callee
    if callee is not None and (not words.is_metadata(callee) or callee.name in words.MOVERS):
        anchor = state.looker.anchor
        hidden = tuple(writes.discovered(probe, operation, result))
        state.looker.anchor = anchor
        if hidden and callee.observed:  # sampling skipped the writer: wake it for next time
            state.look_closer(operation.site)
        elif callee.name not in words.METADATA_IN_PLACE:
            operation.writes += hidden
            _note_mutations(state, probe, operation, hidden)
        if callee.name in words.MOVERS and operation.receiver is not None:
            state.moves.put(operation.receiver.owner, (None, operation.site))
    if operation.writes:
        probe.execution.gate.writes, stack = True, state.stack()
        for write in operation.writes:
            write.clock, write.stack, write.sequence = state.clock, stack, operation.sequence
            writes.record(write)
            state.ledger.write(write)
            state.tell("write", write)


def _note_mutations(
    state: State, probe: Probe, operation: Operation, hidden: tuple[Write, ...]
) -> None:
    changed = {write.target.site for write in hidden if write.changed}
    for value in (*operation.arguments, *operation.keywords.values()):
        if value.site in changed:
            probe.execution.rows.append((state.ledger.mutation(operation.site, value), 0))


def finish(state: State, probe: Probe, result: Value, obj: Any) -> None:
    """After a call, subscript, attribute read, operator or comprehension."""
    site, execution = probe.site, probe.execution
    operation = execution.started.pop(site, None) or assemble(execution, site, execution.clock)
    operation.result = result
    if site.kind is Kind.COMPREHENSION:
        when, inside = state.yielded.get((site.source, site.span)) or (0, ())
        result.cuts = inside if when > execution.clock else ()
    if not any(v.arrays() or v.cuts or v.length for v in (result, *operation.inputs)):
        if site.kind is Kind.CALL and not results.from_elsewhere(state, probe, operation):
            return
    _end_writes(state, probe, operation, obj)
    results.explain(state, probe, operation, obj)
    operation.reads = _reads(operation)
    if execution.backward is not None and execution.backward.site is site:
        state.tell("backward", execution.backward)
        execution.backward = None
    state.tell("operation", operation)
    container = operation.receiver
    if operation.name in words.KEEPING_FUNCTIONS and operation.arguments:
        container = operation.arguments[0]
    if container and container.length is not None and operation.name in words.KEEPERS:
        for value in operation.arguments[-1:]:
            _keep_in(state, site, value, container, None)


def _reads(operation: Operation) -> tuple[Value, ...]:
    """The inputs whose elements the operation used, and did not merely pass on."""
    callee, kind, receiver = operation.callee, operation.site.kind, operation.receiver
    if kind is Kind.COMPREHENSION or operation.name in ("Is", "IsNot"):
        return ()
    if operation.name in words.KEEPING_FUNCTIONS:
        return ()
    if callee is not None and (callee.observed or words.is_metadata(callee)):
        return ()
    in_container = receiver is not None and receiver.sort not in (Sort.ARRAY, Sort.MODULE)
    if receiver and in_container and (callee is None or receiver.length is not None):
        return ()
    passed_on = {c.source.site for c in operation.conversions if c.memory in SHARING}
    passed_on |= {write.target.site for write in operation.writes if write.how is not How.HIDDEN}
    if receiver is not None and receiver.sort is Sort.MODULE and operation.name != "forward":
        passed_on.add(receiver.site)
    if operation.result and operation.result.sort is Sort.CONTAINER:
        if callee is None or (callee.package in words.PLAIN_PACKAGES and not operation.conversions):
            passed_on |= {value.site for value in operation.inputs if value.sort is Sort.CONTAINER}
    return tuple(v for v in operation.inputs if v.arrays() and v.site not in passed_on)


def _keep_in(state: State, site: Site, value: Value, container: Value, key: str | None) -> None:
    if container.handle is not None and value.cuts:
        container.handle.cuts = cuts.merged([value.cuts, container.handle.cuts])
    if value.arrays():
        state.tell("keep", Keep(site, value, container, key=key))


def bind(
    state: State,
    probe: Probe,
    scope: int,
    site: Site,
    value: Value,
    link: Link,
    owner: Value | None,
) -> None:
    handle, previous = state.names.bind(
        scope, site, value, link, state.clock, probe.execution.scope
    )
    if value.arrays():
        state.tell("keep", Keep(site, value, owner, handle, previous))


def finish_store(state: State, probe: Probe) -> None:
    site = probe.site
    operation = probe.execution.started.pop(site, None)
    if operation is None or operation.receiver is None:
        return
    owner = operation.receiver
    stored = operation.arguments[0] if operation.arguments else None
    if site.kind is Kind.STORE_ATTRIBUTE and owner.sort is not Sort.ARRAY:
        if stored is not None and stored.object_id:
            bind(state, probe, owner.object_id, site, stored, Link.NAME, owner)
        return
    _end_writes(state, probe, operation, MISSING)
    if owner.sort is Sort.ARRAY:
        operation.reads = tuple(value for value in operation.arguments if value.arrays())
        if stored is not None and stored.cuts and owner.handle is not None:
            owner.handle.cuts = cuts.merged([stored.cuts, owner.handle.cuts])
    elif stored is not None and owner.length is not None:
        _keep_in(state, site, stored, owner, f"[{results.key_of(operation.index)!r}]")
    if owner.arrays():
        state.tell("operation", operation)


def finish_update(state: State, probe: Probe, obj: Any) -> None:
    site = probe.site
    operation = probe.execution.started.pop(site, None)
    if operation is None or site.target is None:
        return
    place, target = site.target, operation.receiver
    if not any(value.arrays() or value.cuts for value in operation.inputs):
        return
    if place.kind is not Kind.NAME:
        whole = target is not None and target.site is place
        obj = find(target.path, site, probe.roots, probe.frame) if target and whole else MISSING
    same = target is not None and target.sort is Sort.ARRAY and obj is MISSING
    result = operation.result = None if obj is MISSING else state.looker.look(obj, place)
    if target is not None and result is not None:
        same = result.object_id == target.object_id and result.allocation is target.allocation
    if target is not None and target.length is not None and operation.name == "Add":
        _keep_in(state, site, operation.arguments[0], target, None)
    if not same:
        operation.writes = ()
    _end_writes(state, probe, operation, obj)
    operation.reads = tuple(
        value for value in operation.inputs if value.arrays() and not (same and value is target)
    )
    if result is not None:
        result.cuts = cuts.carried(operation, result)
        if same and target and target.handle:
            target.handle.cuts = result.cuts
        elif place.kind is Kind.NAME:
            result.origin = Origin(Link.NEW, site, state.clock, result.layout, None)
            bind(state, probe, probe.scope_of(place), place, result, Link.NAME, None)
    state.tell("operation", operation)
