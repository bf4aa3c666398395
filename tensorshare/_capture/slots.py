"""What each probe of a statement does with its value, as far as the statement's form shows."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence

from .._model import vocabulary as words
from .._model.source import GATHERS, HAS_DEFAULT, Kind, Role, Site, Span
from . import Capture, Routine, Slot, Tap, Variable, key_of
from .annotations import Link

_STORES = (Kind.STORE_ATTRIBUTE, Kind.STORE_ITEM, Kind.UPDATE)
_MAY_CONVERT = (Kind.CALL, Kind.SUBSCRIPT, Kind.ATTRIBUTE)
_LEAVING = (Role.RETURNED, Role.YIELDED)


def _number(site: Site | None) -> int:
    return -1 if site is None else site.slot


def _scope_of(name: Site) -> object:
    is_global = not name.local and not name.is_inner
    return name.source.namespace if is_global else (name.source, name.home)


def _is_keeper(site: Site) -> bool:
    return site.kind is Kind.CALL and site.name in words.KEEPERS and bool(site.arguments)


def _forks_or_writes(slot: Slot) -> bool:
    """A return counts only once observed code has taken up what it gave."""
    is_kept = slot.source >= 0 or slot.site.role is Role.YIELDED
    return slot.kind >= Kind.BIND or is_kept or slot.loop is not None


def _lasts(site: Site) -> bool:
    """Whether its value is assigned or kept, by itself or as an element of a display."""
    parent = site.parent
    if parent is None or site.role is Role.ASSIGNED:
        return site.role is Role.ASSIGNED
    if parent.kind in (Kind.DISPLAY, Kind.CHOICE):
        return _lasts(parent)
    return parent.kind is Kind.UPDATE or (_is_keeper(parent) and parent.arguments[-1] is site)


def _constant_subscript(place: Site) -> object:
    """As `Entry.index` has it."""
    literal = place.index.literal if place.index else None
    parts = literal if type(literal) is tuple else (literal,)
    is_plain = all(type(part) is int or part is None or part is Ellipsis for part in parts)
    return parts if is_plain and not place.is_through_flat else False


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


class Slots:
    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._serials = itertools.count(1)
        self._variables: defaultdict[object, Variable] = defaultdict(Variable)
        self._routines: defaultdict[object, Routine] = defaultdict(Routine)

    def tap_for(self, gate: object, sites: Sequence[Site]) -> Tap:
        slots = self._planned(sites)
        first = sites[0]
        is_entry = first.role is Role.PARAMETER
        function = first.statement if is_entry and first.is_inner else first.function
        tap = Tap(self._capture, gate, slots, self._routines[first.source, function])
        tap.is_entry = is_entry
        tap.only_reads = not any(map(_forks_or_writes, slots))
        for site in _branches_among(sites):
            slots[site.slot].is_branch = tap.has_branches = True
        for slot in (one for own in slots for one in (own, own.item, own.callee_slot)):
            if slot is None or slot.variable is None:
                continue
            if slot.kind < Kind.BIND:
                tap.mentions.append(slot)
            tap.has_arrays |= slot.variable.has_arrays
            if not slot.variable.has_arrays:
                slot.variable.sleepers.append(tap)
        return tap

    def _planned(self, sites: Sequence[Site]) -> list[Slot]:
        statement = next(self._serials)
        slots = [Slot(site, site.slot, next(self._serials), statement) for site in sites]
        for site, slot in zip(sites, slots, strict=True):
            self._by_role(site, slot)
            if site.kind is Kind.NAME or site.kind is Kind.BIND:
                self._variable(site, slot)
            if site.kind is Kind.BIND:
                self._binding(site, slot, slots)
            elif site.kind in _STORES:
                self._store(site, slot, slots)
            else:
                self._expression(site, slot, slots)
        used = {slot.source for slot in slots}
        for slot in slots:
            if slot.kind == Kind.DISPLAY and slot.site.role is Role.ASSIGNED:
                is_paired = slot.number not in used and len(used) > 1  # as in `a, b = b, a`
                slot.inputs = () if is_paired else slot.inputs
        slots[-1].is_last = slots[-1].is_needed = True
        return slots

    def _loop(self, site: Site, span: Span) -> Variable:
        return self._variables[site.source, span]

    def _by_role(self, site: Site, slot: Slot) -> None:
        slot.leaves = site.role in _LEAVING
        slot.is_discarded = site.role is Role.DISCARDED
        if site.role is Role.RETURNED:
            slot.link = Link.RETURN
        if site.role is Role.ITERATED:
            slot.loop = self._loop(site, site.parent.span if site.parent else site.statement)
        if site.kind in (Kind.NAME, Kind.ATTRIBUTE, Kind.BIND):
            slot.option = words.permitting_value(site.name)
            slot.is_needed = slot.option is not None

    def _variable(self, name: Site, slot: Slot) -> None:
        slot.variable = self._variables[_scope_of(name), name.variable]
        slot.is_free = name.home != name.function or not name.local
        slot.is_receiver = name.is_receiver

    def _attribute(self, site: Site, slot: Slot) -> None:
        slot.key = key_of(site.name)
        slot.variable = self._variables[site.source.namespace, ".", site.name]

    def _binding(self, site: Site, slot: Slot, slots: list[Slot]) -> None:
        if site.role is Role.PARAMETER:
            slot.link = Link.PARAMETER
            slot.is_being_made = site.is_receiver and site.function.endswith(".__init__")
            slot.gathers = site.keywords == GATHERS
            slot.has_default = site.keywords == HAS_DEFAULT
            return
        slot.link = Link.NAME if site.name.isidentifier() else Link.ITEM
        slot.key = key_of(site.literal)
        if site.role is Role.LOOP_VARIABLE:
            slot.loop = self._loop(site, site.statement)
            slot.names = sum(one.site.role is Role.LOOP_VARIABLE for one in slots)
            slot.position = slot.number
        else:
            slot.source = site.target.slot if site.target else _whole_value(slots)

    def _subscript(self, site: Site, slot: Slot, slots: list[Slot]) -> None:
        index = site.index
        if index is not None and index.slot < 0:
            slot.key = key_of(index.literal)
        elif index is not None and slot.target >= 0:
            slots[index.slot].subscripted = slot.target
        if slot.target >= 0:
            slots[slot.target].is_indexed = True

    def _expression(self, site: Site, slot: Slot, slots: list[Slot]) -> None:
        inputs = [_number(part) for part in (site.target, *site.arguments)]
        slot.inputs = tuple(number for number in inputs if number >= 0)
        slot.target = _number(site.target)
        slot.is_lasting = _lasts(site)
        slot.is_view = slot.is_lookup = site.kind in (Kind.ATTRIBUTE, Kind.SUBSCRIPT)
        slot.is_shallow = site.kind is Kind.SUBSCRIPT
        if site.kind is Kind.ATTRIBUTE:
            self._attribute(site, slot)
        elif site.kind is Kind.SUBSCRIPT:
            self._subscript(site, slot, slots)
        elif site.kind is Kind.CALL:
            self._call(site, slot, slots)
        elif site.kind is Kind.OPERATOR and site.name not in ("Is", "IsNot"):
            for number in slot.inputs:  # also in a branch that no inspected execution has taken
                slots[number].is_read = True
        elif site.kind is Kind.DISPLAY:
            keys = site.keywords or range(len(site.arguments))
            for key, element in zip(keys, site.arguments, strict=True):
                if element.slot >= 0:
                    slots[element.slot].position = key_of(key)

    def _call(self, site: Site, slot: Slot, slots: list[Slot]) -> None:
        slot.is_needed = True
        slot.is_lookup = site.name in words.TAKERS
        for number in slot.inputs:
            slots[number].is_argument = True
        if site.name and slot.target >= 0:
            layer = slots[slot.target].callee_slot = Slot(site, -1, slot.serial, slot.statement)
            self._attribute(site, layer)
        if site.called_name in words.KEEPING_FUNCTIONS and site.arguments:
            slot.target = site.arguments[0].slot
        elif not _is_keeper(site):
            return
        slot.source = site.arguments[-1].slot
        slot.is_lasting = True
        slot.is_spreading = site.name in words.SPREADERS

    def _store(self, site: Site, slot: Slot, slots: list[Slot]) -> None:
        place = site.target if site.kind is Kind.UPDATE else site
        assert place is not None
        slot.is_needed = slot.is_lasting = True
        slot.is_spreading = site.kind is Kind.UPDATE
        slot.is_unpacked = not site.arguments
        slot.source = _number(site.arguments[0]) if site.arguments else _whole_value(slots)
        slot.position = key_of(site.literal)
        slot.link = Link.KEEP if site.kind is not Kind.STORE_ATTRIBUTE else Link.NAME
        if place.kind is Kind.NAME:
            self._variable(place, slot)
            slot.link = Link.NAME
            slot.target = place.slot
        elif place.is_through_flat and place.target is not None:
            slot.target = _number(place.target.target)
        else:
            slot.target = _number(place.target)
        if slot.target < 0:
            return
        slot.inputs = (slot.target,)
        owner = slots[slot.target]
        is_an_attribute = place.kind is Kind.STORE_ATTRIBUTE
        slot.is_view = is_an_attribute and place.name in words.SAME_ELEMENTS
        owner.is_written = not is_an_attribute or (site.kind is Kind.UPDATE and slot.is_view)
        own = slot
        if site.kind is Kind.UPDATE and place.kind is not Kind.NAME:
            own = owner.item = Slot(place, -1, next(self._serials), slot.statement)
            own.target = slot.target
            slot.is_view = False
        if is_an_attribute:
            self._attribute(place, own)
        elif place.kind is Kind.STORE_ITEM:
            self._subscript(place, own, slots)
            owner.awaits_index = _number(place.index) >= 0 and not place.is_through_flat
            owner.subscript = _constant_subscript(place)


def _whole_value(slots: list[Slot]) -> int:
    """The probe of what an assignment unpacks."""
    assigned = (one for one in slots if one.site.role is Role.ASSIGNED)
    return next((one.number for one in assigned if one.kind < Kind.BIND), -1)
