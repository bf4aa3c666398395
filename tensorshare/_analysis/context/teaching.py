"""Tells the capture what an inspection has found of an operation, for its other executions."""

from __future__ import annotations

from typing import cast

from ..._capture import Slot
from ..._instrument.gate import Gate
from ..._model import vocabulary as words
from ..._model.callee import Callee
from ..._model.source import Kind, Role, Site
from ..._model.verdicts import SHARING, Memory
from ..._trace.events import Operation
from ..._trace.references import Link, Reference
from ..._trace.values import Sort, Value
from ..shadow.slots import slot_of

_WITHOUT_EFFECT = (Kind.NAME, Kind.ATTRIBUTE, Kind.SUBSCRIPT, Kind.OPERATOR, Kind.INDEX)
_MODULES = words.listed("module")
_ARRAYS = words.listed("numpy torch")
_PLAIN_SEQUENCES = _ARRAYS | words.listed("range list tuple")


def calls(call: Site, callee: Callee) -> None:
    slot = slot_of(call)
    if slot.callee is not callee:
        slot.callee = callee
        slot.is_view = callee.effects.is_view
        slot.is_memoised = callee.memoised
        slot.is_shallow = callee.package in words.CONTAINER_HOMES
        slot.is_opaque = callee.observed or words.is_metadata(callee)
        if call.arguments and call.arguments[0].slot >= 0:
            _note_whether_zeroed(call.arguments[0], callee)


def _zeroes(callee: Callee | None) -> bool:
    return callee is not None and callee.name == "_foreach_zero_" and callee.package == "torch"


def may_zero_unseen(call: Site, callee: Callee) -> bool:
    """Its list has no probe, or it also calls other functions. Ask this before `calls`."""
    earlier = slot_of(call).callee
    if earlier is not None and _zeroes(earlier) != _zeroes(callee):
        return True
    return _zeroes(callee) and (not call.arguments or "*" in call.keywords)


def _note_whether_zeroed(argument: Site, callee: Callee) -> None:
    """On a GPU that one operator leaves no trace, so the capture tells of each execution."""
    is_zeroed = _zeroes(callee)
    slot_of(argument).is_zeroed = is_zeroed
    if is_zeroed:
        tap = cast(Gate, argument.gate).tap
        tap.has_arrays = True  # or it would fall asleep
        tap.only_reads = False


def read(value: Value, *, is_looked_at: bool, is_used: bool) -> None:
    site = _spelt_out_at(value) if value.key else value.site
    if site is not None and site.slot >= 0:
        slot = slot_of(site)
        slot.is_read = True
        slot.is_looked_at = is_looked_at
        slot.is_used = is_used


def _spelt_out_at(member: Value) -> Site | None:
    """The `b` of `concatenate([a, b])`, for an array in a container that is written out."""
    given = member.origin.given if member.origin is not None else None
    if given is None or member.site.kind is not Kind.DISPLAY:
        return None
    site, is_whole = given
    return site if is_whole and site.parent is member.site else None


def written(target: Value, *, is_certain: bool) -> None:
    """Stores and updates say so by their form. A call says so only once its callee is known."""
    if target.site.slot >= 0:
        slot = slot_of(target.site)
        slot.is_written = True
        slot.may_be_spared = not is_certain
        slot.is_muted = False
        cast(Gate, target.site.gate).tap.only_reads = False
    if target.site.kind is Kind.DISPLAY:  # `out=(x,)` only carries `x` to the call
        slot_of(target.site).is_view = True
        for member in target.members:
            if member.origin is not None and member.origin.site is target.site:
                unfork(member.origin, Link.ITEM)


def copies_across(call: Site, source: Value, target: Value, stream: int) -> None:
    """Between the host and a GPU. The capture then tells of each execution."""
    if source.key or target.key or min(source.site.slot, target.site.slot) < 0:
        return
    slot = slot_of(call)
    slot.copies_from = source.site.slot
    slot.copies_to = target.site.slot
    slot_of(source.site).is_a_side = slot_of(target.site).is_a_side = True
    is_an_upload = source.layout is not None and source.layout.device == "cpu"
    slot_of(source.site).is_plain_upload = is_an_upload and stream == 0
    cast(Gate, call.gate).tap.only_reads = False


def unfork(reference: Reference, link: Link) -> None:
    """The capture has taken it for a fork, before its callee was known."""
    if reference.parent is not None:
        reference.link = link
        reference.tag = reference.parent.fork()


def computed_with(operation: Operation) -> None:
    """Arithmetic only reads its operands, so a hot loop need not look at them every time."""
    site, callee = operation.site, operation.callee
    is_arithmetic = site.kind is Kind.OPERATOR and operation.name != "Format"
    if callee is not None and _calls_a_library_function(site, callee):
        is_arithmetic = not words.is_conversion(callee)
        if callee.name in words.JOINS and operation.arguments:
            _joined(operation.arguments[0])
    if not is_arithmetic:
        return
    is_pure = not operation.writes and not operation.conversions
    for value in operation.reads:
        if value.sort is Sort.ARRAY and value.site.slot >= 0:
            slot = slot_of(value.site)
            mute(value.site, is_pure and not slot.is_taken_up and not slot.is_written)


def _calls_a_library_function(call: Site, callee: Callee) -> bool:
    """By a fixed name, as `torch.relu` or `nn.functional.relu`, and not through a variable."""
    owner = call.target
    if owner is None or callee.package not in words.ARRAY_PACKAGES or callee.observed:
        return False
    return owner.slot < 0 or _has_shown_only(owner, _MODULES)


def _has_shown_only(site: Site | None, kinds: frozenset[str]) -> bool:
    return site is not None and bool(site.seen.kinds) and site.seen.kinds <= kinds


def _joined(parts: Value) -> None:
    """As `stack([data[i : i + n] for i in starts])`, whose slices are copied and then dropped.

    If nothing that could write runs in between, a hot statement need not follow each of them.
    """
    gathering = parts.site
    if gathering.kind is not Kind.COMPREHENSION or not parts.members:
        return
    ways = (step.site for step in parts.members[-1].lineage())
    element = next((site for site in ways if site.statement == gathering.span), None)
    if element is None or element.role is not Role.YIELDED:
        return
    source = gathering.target
    is_plain = source is not None and source.seen.kinds <= _PLAIN_SEQUENCES
    is_muted = is_plain and all(map(_runs_no_code, element.gate.sites))
    slot_of(gathering).is_muted = slot_of(element).is_read = is_muted
    cast(Gate, element.gate).tap.feeds = cast(Gate, gathering.gate).tap if is_muted else None


def _runs_no_code(site: Site) -> bool:
    """Of the program's, as the `__getitem__` of a data set would be."""
    if site.kind is Kind.SUBSCRIPT:
        return _has_shown_only(site.target, _ARRAYS)
    return site.kind in (Kind.BIND, Kind.NAME, Kind.ATTRIBUTE, Kind.INDEX)


def mute(site: Site, is_muted: bool) -> None:
    """With the names and subscripts that only lead to it."""
    if site.slot >= 0 and site.kind in _WITHOUT_EFFECT:
        slot = slot_of(site)
        slot.is_muted = is_muted and not slot.is_last
        for part in (site.target, site.index):
            if part is not None:
                mute(part, is_muted)


def listed(operation: Operation, source: Value, memory: Memory) -> Slot | None:
    """The probe that counts a conversion's other outcome, if the capture sees what this one was."""
    slot, callee = slot_of(operation.site), operation.callee
    is_plain = source.sort in (Sort.ARRAY, Sort.NUMBERS) and len(operation.conversions) == 1
    is_of_a_library = callee is None or callee.package in ("numpy", "torch")
    agrees = memory in SHARING if slot.shares else memory is Memory.COPIED
    slot.is_listed = is_plain and is_of_a_library and agrees
    if not slot.is_listed:
        return None
    slot.exceptions = slot.exceptional_bytes = 0
    return slot


def measured(operation: Operation) -> Slot | None:
    """The probe that adds up the bytes of a copy whose size changes, if it gives a single array."""
    site, result = operation.site, operation.result
    if result is None or result.sort is not Sort.ARRAY or len(operation.conversions) != 1:
        return None
    cast(Gate, site.gate).tap.only_reads = False
    slot = slot_of(site)
    slot.is_measured = True
    slot.measured = slot.measured_bytes = slot.largest = 0
    return slot
