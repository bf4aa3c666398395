"""Where an operation's result came from: its origin, its cuts and its rows in the report."""

from __future__ import annotations

from typing import Any

from .._analysis.verdicts import SHARING, Gradient, Memory
from .._evidence import vocabulary as words
from .._evidence.events import Conversion, Operation
from .._evidence.source import Kind
from .._evidence.values import Copied, Cut, Handle, Link, Origin, Sort, Value
from . import contents, conversions, cuts
from .probe import Probe
from .state import State


def key_of(index: Value | None) -> Any:
    """A subscript that is one plain string or integer."""
    key = index.plain if index else None
    if index is not None and len(index.members) == 1:
        key = index.members[0].plain
    elif type(key) is tuple and len(key) == 1:
        key = key[0]
    return key if type(key) in (str, int) else None


def from_elsewhere(state: State, probe: Probe, operation: Operation) -> bool:
    """For a call that showed no array: whether its result matters all the same."""
    result = operation.result
    assert result is not None
    if operation.callee is not None and operation.callee.observed:
        state.names.trace(result, operation.clock)
    return result.sort in (Sort.GRAD_MODE, Sort.OPTIMIZER)


def explain(state: State, probe: Probe, operation: Operation, obj: Any) -> None:
    site, result, receiver = operation.site, operation.result, operation.receiver
    assert result is not None
    callee = operation.callee
    if _is_lookup(operation) and receiver is not None:
        _looked_up(state, operation, receiver, result)
        return
    inner = callee.observed if callee else receiver is not None and receiver.sort is Sort.OTHER
    traced = inner and state.names.trace(result, operation.clock)
    if operation.writes and any(w.target.object_id == result.object_id for w in operation.writes):
        target = next(w.target for w in operation.writes if w.target.object_id == result.object_id)
        result.origin, result.cuts = target.origin, cuts.carried(operation, result)
        if callee is not None and any(write.returned for write in operation.writes):
            result.origin = Origin(Link.CALL, site, state.clock, result.layout, target.origin)
            result.origin.callee = callee
        return
    found: list[tuple[Value, Conversion]] = []
    no_grad = False
    if site.kind not in (Kind.OPERATOR, Kind.COMPREHENSION) and result.sort is not Sort.MODULE:
        no_grad = bool(state.graphs) and not state.graphs.grad_enabled()
        found = list(conversions.conversions(operation, result, obj, state.looker, no_grad))
    if not traced:
        result.origin = _origin(state, operation, result, found[0] if found else None)
        if callee is not None and callee.memoised:
            result.origin = Origin(Link.RETURN, site, state.clock, result.layout, None)
        result.origin.callee = callee
    elif callee is not None and (callee.memoised or isinstance(result.origin, Handle)):
        # Sampling may have skipped the return statement itself.
        result.origin = Origin(Link.RETURN, site, state.clock, result.layout, result.origin)
        result.origin.callee = callee
    operation.conversions = tuple(conversion for _, conversion in found)
    for value, conversion in found:
        _enter(state, probe, operation, value, conversion)
    if not traced and site.kind is not Kind.COMPREHENSION:
        new = _new_cuts(operation, no_grad)
        result.cuts = cuts.carried(operation, result, new) or _from_generator(state, operation)
    if words.is_legacy_constructor(callee) and result.layout and result.fingerprint is not None:
        given = operation.arguments
        operation.sizes_only = bool(given) and all(v.type in ("int", "Size") for v in given)
        operation.sizes_only |= bool(given) and site.keywords[0] == "*" and not given[0].members
        result.numbers = contents.numbers(result.layout)


def _is_lookup(operation: Operation) -> bool:
    receiver = operation.receiver
    if receiver is None or (receiver.length is None and receiver.sort is not Sort.CONTAINER):
        return False
    kind, callee = operation.site.kind, operation.callee
    return kind is Kind.SUBSCRIPT or (callee is not None and callee.package in _CONTAINER_HOMES)


_CONTAINER_HOMES = ("builtins", "collections", "queue")


def _looked_up(state: State, operation: Operation, container: Value, result: Value) -> None:
    key = key_of(operation.index)
    if container.path is not None and key is not None:
        result.path = (*container.path, (Kind.SUBSCRIPT, key))
    if (container.temporary or container.type == "tuple") and state.names.trace(result):
        return
    link = Link.CALL if operation.name == "copy" else Link.ITEM
    result.origin = Origin(link, operation.site, state.clock, result.layout, container.origin)
    result.origin.callee, result.cuts = operation.callee, container.cuts


def _origin(
    state: State, operation: Operation, result: Value, first: tuple[Value, Conversion] | None
) -> Origin:
    site, clock = operation.site, state.clock
    if first is None:
        return Origin(Link.NEW, site, clock, result.layout, None)
    value, conversion = first
    source = conversion.source
    parent = source.origin or value.origin
    if conversion.memory is not Memory.COPIED:
        link = Link.CALL if site.kind is Kind.CALL else Link.VIEW
        return Origin(link, site, clock, result.layout, parent)
    origin = Origin(Link.COPY, site, clock, result.layout, None)
    assert source.layout is not None
    explicit = conversions.is_explicit_copy(operation)
    ownerless = value.temporary and not value.handles()
    origin.copied = Copied(value.site, source.layout, conversion.reason, ownerless, explicit)
    if parent is not None:
        origin.data = parent.data
    return origin


def _enter(
    state: State, probe: Probe, operation: Operation, value: Value, conversion: Conversion
) -> None:
    source, made, looker = conversion.source, conversion.result, state.looker
    if conversion.memory in SHARING:
        made.origin = made.origin or (operation.result.origin if operation.result else None)
        looker.lend(source, made, is_result=made is operation.result)
    repacked = made.key and made.object_id == source.object_id and value.sort is not Sort.MODULE
    if repacked and not (operation.callee and operation.callee.observed):
        return  # the same arrays in another container
    row, copied = state.ledger.conversion(operation.site, value, conversion)
    probe.execution.rows.append((row, copied))
    if row.observed == 1:
        state.sampler.restart(probe.execution.gate)


def _new_cuts(operation: Operation, no_grad: bool) -> tuple[Cut, ...]:
    found = []
    for conversion in operation.conversions:
        layout = conversion.source.layout
        if conversion.gradient is not Gradient.CUT or layout is None or layout.library != "torch":
            continue
        leaves = frozenset().union(*(value.leaves for value in operation.inputs))
        found.append(cuts.made(operation, conversion.source, leaves, no_grad))
    if operation.callee is not None and operation.callee.package == "math":
        found += [cuts.made(operation, v, v.leaves, no_grad) for v in operation.inputs if v.leaves]
    return tuple(found)


def _from_generator(state: State, operation: Operation) -> tuple[Cut, ...]:
    """A generator expression runs inside the call that it is given to."""
    for value in operation.arguments[:1]:
        when, inside = state.yielded.get((value.site.source, value.site.span)) or (0, ())
        if when > operation.clock:
            return inside
    return ()
