"""Tells the capture what an inspected operation did with each input, for its other executions."""

from __future__ import annotations

from typing import cast

from ..._capture import Slot
from ..._capture.slots import item_slot
from ..._instrument.gate import Gate
from ..._model import vocabulary as words
from ..._model.source import Kind, Site
from ..._model.verdicts import SHARING, Memory
from ..._trace.events import Operation
from ..._trace.values import Sort, Value

_WITHOUT_EFFECT = (Kind.NAME, Kind.ATTRIBUTE, Kind.SUBSCRIPT, Kind.OPERATOR, Kind.INDEX)


def _slot_of(value: Value) -> Slot | None:
    site = value.site
    if value.sort is not Sort.ARRAY or value.key or site.slot < 0:
        return None
    return cast(Gate, site.gate).tap.slots[site.slot]


def read(value: Value, *, is_looked_at: bool, is_used: bool) -> None:
    slot = _slot_of(value)
    if slot is not None:
        slot.is_read = True
        slot.is_looked_at = is_looked_at
        slot.is_used = is_used


def computed_with(operation: Operation) -> None:
    """Arithmetic only reads its operands, so a hot loop need not look at them every time."""
    site, callee = operation.site, operation.callee
    is_arithmetic = site.kind is Kind.OPERATOR and operation.name != "Format"
    if callee is not None and site.target is not None and site.target.slot < 0:
        is_library = callee.package in words.ARRAY_PACKAGES and not callee.observed
        is_arithmetic = is_library and not words.is_conversion(callee)
    if not is_arithmetic:
        return
    is_pure = not operation.writes and not operation.conversions
    for value in operation.reads:
        slot = _slot_of(value)
        if slot is not None:
            _mute(value.site, is_pure and not slot.is_passed_on and not slot.is_written)


def _mute(site: Site, is_muted: bool) -> None:
    """With the names and subscripts that only lead to it."""
    if site.slot >= 0 and site.kind in _WITHOUT_EFFECT:
        tap = cast(Gate, site.gate).tap
        if not tap.slots[site.slot].is_last:
            tap.mute_when_hot(site.slot, is_muted)
        for part in (site.target, site.index):
            if part is not None:
                _mute(part, is_muted)


def listed(operation: Operation, source: Value, memory: Memory) -> Slot | None:
    """The probe that counts a conversion's other outcome, if the capture sees what this one was."""
    site, callee = operation.site, operation.callee
    slot = cast(Gate, site.gate).tap.slots[site.slot]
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
    tap = cast(Gate, site.gate).tap
    tap.only_reads = False
    slot = tap.slots[site.slot]
    slot.is_measured = True
    slot.measured = slot.measured_bytes = slot.largest = 0
    return slot


def written_by(call: Site, target: Value) -> None:
    """Stores and updates say so by their form. A call says so only once its callee is known."""
    if call.kind is not Kind.CALL or target.site.slot < 0:
        return
    tap = cast(Gate, call.gate).tap
    slot = tap.slots[target.site.slot]
    if slot.is_written:
        return
    tap.slots[call.slot].writes += (slot.number,)
    tap.only_reads = False
    slot.is_written = True
    if target.key:  # it is one of a list
        slot.is_needed = True
        tap.has_arrays = True
        tap.unmute(slot.number)


def updates_an_array(place: Site, owner: Site) -> None:
    """As `self.total += x` does, where the array has no probe of its own."""
    if owner.slot >= 0:
        tap = cast(Gate, owner.gate).tap
        slot = tap.slots[owner.slot]
        slot.item = slot.item or item_slot(place)
        tap.has_arrays = True
