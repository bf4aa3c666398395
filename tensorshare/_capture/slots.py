"""What each probe of a statement does with its value, as far as the statement's form shows."""

from __future__ import annotations

import itertools
import zlib
from collections import defaultdict
from collections.abc import Sequence

from .._model import vocabulary as words
from .._model.source import Kind, Role, Site, Span
from .._trace.origins import Link
from . import Capture, Slot, Tap, Variable

_STORES = (Kind.STORE_ATTRIBUTE, Kind.STORE_ITEM, Kind.UPDATE)
_MAY_CONVERT = (Kind.CALL, Kind.SUBSCRIPT, Kind.ATTRIBUTE)
_LEAVING = (Role.RETURNED, Role.YIELDED)


def name_key(name: str) -> int:
    """Never 0, which stands for a place in a container."""
    return zlib.crc32(name.encode(errors="replace")) | 1


def _number(site: Site | None) -> int:
    return -1 if site is None else site.slot


def _is_keeper(site: Site) -> bool:
    return site.kind is Kind.CALL and site.name in words.KEEPERS and bool(site.arguments)


def _forks_or_writes(slot: Slot) -> bool:
    """A return counts only once observed code has taken up what it gave."""
    return slot.kind >= Kind.BIND or slot.source >= 0 or slot.loop is not None


def _has_work_without_an_array(slot: Slot) -> bool:
    ends_something = slot.is_last or slot.kind in (Kind.CALL, Kind.DISPLAY, *_STORES)
    return ends_something or slot.is_needed or slot.option is not None


def _branches_among(sites: Sequence[Site]) -> set[Site]:
    """The options of its choices and the parts of its conditions, where they could convert."""
    has_a_choice = any(site.kind is Kind.CHOICE for site in sites)
    if not has_a_choice and sum(site.role is Role.TESTED for site in sites) < 2:
        return set()
    found = set()
    for site in (site for site in sites if site.kind in _MAY_CONVERT):
        while site.parent is not None and site.parent.kind is not Kind.CHOICE:
            site = site.parent
        if site.slot >= 0 and site.kind < Kind.BIND and site.role in (Role.OPERAND, Role.TESTED):
            found.add(site)
    return found


def item_slot(place: Site) -> Slot:
    """For the `a.b` of `a.b += c`, which has no probe."""
    slot = Slot(place, -1, place.kind)
    slot.name = name_key(place.name) if place.kind is Kind.STORE_ATTRIBUTE else 0
    slot.is_indexed = True  # so that the analysis looks for itself, in the next execution
    return slot


class Slots:
    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._serials = itertools.count(1)
        self._variables: defaultdict[object, Variable] = defaultdict(Variable)

    def tap_for(self, gate: object, sites: Sequence[Site]) -> Tap:
        slots = self._planned(sites)
        tap = Tap(self._capture, gate, slots)
        tap.only_reads = not any(map(_forks_or_writes, slots))
        for site in _branches_among(sites):
            slots[site.slot].is_branch = tap.has_branches = True
        for slot in slots:
            if not _has_work_without_an_array(slot):
                tap.mute_unless_array(slot.number)
        return tap

    def _planned(self, sites: Sequence[Site]) -> list[Slot]:
        slots = [Slot(site, site.slot, site.kind) for site in sites]
        for site, slot in zip(sites, slots, strict=True):
            slot.serial = next(self._serials)
            self._by_role(site, slot)
            if site.kind is Kind.NAME or site.kind is Kind.BIND:
                self._variable(site, slot)
            if site.kind is Kind.BIND:
                self._binding(site, slot, slots)
            elif site.kind in _STORES:
                self._store(site, slot, slots)
            else:
                self._expression(site, slot, slots)
        slots[-1].is_last = True
        return slots

    def _loop(self, site: Site, span: Span) -> Variable:
        return self._variables[site.source, span]

    def _by_role(self, site: Site, slot: Slot) -> None:
        slot.leaves = site.role in _LEAVING
        if site.role is Role.RETURNED:
            slot.link = Link.RETURN
        if site.role is Role.ITERATED:
            slot.is_needed = True
            slot.loop = self._loop(site, site.parent.span if site.parent else site.statement)
        if site.kind in (Kind.NAME, Kind.ATTRIBUTE, Kind.BIND):
            permitting = [flag for flag in (True, False) if words.permits_writing(site.name, flag)]
            slot.option = permitting[0] if permitting else None

    def _variable(self, name: Site, slot: Slot) -> None:
        slot.variable = self._variables[name.source, name.home, name.variable]
        slot.is_free = name.home != name.function or not name.local
        slot.is_inner = name.is_inner

    def _binding(self, site: Site, slot: Slot, slots: list[Slot]) -> None:
        if site.role is Role.PARAMETER:
            slot.link = Link.PARAMETER
            return
        slot.link = Link.NAME if site.name.isidentifier() else Link.ITEM
        if site.role is Role.LOOP_VARIABLE:
            slot.loop = self._loop(site, site.statement)
        elif site.target is not None:
            slot.source = site.target.slot
        else:  # unpacked from the statement's value
            whole = (one for one in slots if one.site.role is Role.ASSIGNED)
            slot.source = next((one.number for one in whole if one.kind != Kind.BIND), -1)
            _need(slots, slot.source)

    def _expression(self, site: Site, slot: Slot, slots: list[Slot]) -> None:
        inputs = [_number(part) for part in (site.target, *site.arguments)]
        slot.inputs = tuple(number for number in inputs if number >= 0)
        slot.target = _number(site.target)
        is_method = site.kind is Kind.CALL and bool(site.name)
        name = site.called_name
        slot.is_view = site.kind is not Kind.CALL or name in words.ALWAYS_VIEWS
        if site.kind is Kind.ATTRIBUTE:
            slot.name = name_key(site.name)
        if site.kind in (Kind.ATTRIBUTE, Kind.SUBSCRIPT) or (is_method and name in words.TAKERS):
            _need(slots, slot.target)
        if site.kind is Kind.SUBSCRIPT and slot.target >= 0:
            slots[slot.target].is_indexed = True
        if site.kind is Kind.CALL:
            for argument in site.arguments:
                if argument.slot >= 0:
                    slots[argument.slot].is_argument = True
        if site.kind is Kind.OPERATOR and site.name not in ("Is", "IsNot"):
            for number in slot.inputs:  # also in a branch that no inspected execution has taken
                slots[number].is_read = True
        if _is_keeper(site):
            slot.source = site.arguments[-1].slot
            slot.is_lasting = True
            _need(slots, slot.target)
        elif site.kind is Kind.DISPLAY:
            is_kept = site.parent is not None and _is_keeper(site.parent)
            slot.is_lasting = is_kept or site.role is Role.ASSIGNED

    def _store(self, site: Site, slot: Slot, slots: list[Slot]) -> None:
        place = site.target if site.kind is Kind.UPDATE else site
        assert place is not None
        if place.kind is Kind.NAME:
            self._variable(place, slot)
            slot.target = place.slot
            slots[place.slot].is_written = True
            return
        slot.target = _number(place.target)
        slot.index = _number(place.index)
        if place.is_through_flat and place.target is not None:
            slot.target = _number(place.target.target)
        slot.source = _number(site.arguments[0]) if site.arguments else -1
        slot.is_unpacked = not site.arguments
        slot.is_lasting = True
        slot.is_view = place.name in words.SAME_ELEMENTS
        if place.kind is Kind.STORE_ATTRIBUTE:
            slot.name = name_key(place.name)
        if slot.target < 0:
            return
        owner = slots[slot.target]
        owner.is_needed = True
        owner.is_indexed = place.kind is Kind.STORE_ITEM
        owner.is_written = owner.is_indexed or (site.kind is Kind.UPDATE and slot.is_view)
        if slot.index >= 0:
            slots[slot.index].is_needed = True
            slots[slot.index].is_index = True
            slots[slot.index].subscripted = slot.target


def _need(slots: list[Slot], number: int) -> None:
    if number >= 0:
        slots[number].is_needed = True
