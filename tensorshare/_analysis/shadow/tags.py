"""Gives each reference its tag, and finds that tag again when the reference is next used.

A tag belongs to a place and not to an object, since `b = a` is one object with two tags. Variables
are filed by call. Attributes and places in containers are filed on the allocation, by the id of
their holder, so that they die with the memory. Arguments and results are filed while in flight,
which carries them through frames that are not observed.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Protocol

from ..._model.source import Kind, Role, Site, Source
from ..._trace.allocations import Allocation
from ..._trace.events import Coverage
from ..._trace.origins import Call, Handle, Link, Origin
from ..._trace.values import Sort, Value

MAX_SLOTS, FIRST_SLOTS = 96, 32  # for one allocation; the first few stay, and the latest
MAX_KEEPS = 64
MAX_IN_FLIGHT = 512


class Variables:
    """Those of one call, or of one module."""

    __slots__ = ("call", "code", "function", "handles")

    def __init__(self, call: Call | None, code: int = 0) -> None:
        self.call = call
        self.code = code  # its id, or 0 until its frame has been seen
        self.function: tuple[Source, str] | None = None
        self.handles: dict[str, Handle] = {}


class Captured(Protocol):
    """What the capture saw, in every execution. None where it does not know."""

    def returned(self, value: Value) -> Origin | None: ...

    def stored(self, place: tuple[int, object], value: Value) -> Handle | None: ...


class Tags:
    def __init__(
        self, coverage: Coverage, digest: Callable[[Allocation], int | None], captured: Captured
    ) -> None:
        self.forks: list[Handle] = []  # made at the present probe
        self._captured = captured
        self._coverage = coverage
        self._digest = digest
        self._passed: dict[int, list[Value]] = {}
        self._offered: dict[int, Value] = {}
        self.histories: set[int] = set()  # ids of containers that hold some bytes twice

    def fork(self, link: Link, site: Site, value: Value, packed: bool = False) -> Handle:
        handle = Handle(link, site, self._coverage.clock, value.layout, value.origin)
        handle.object_id = value.object_id
        if packed:
            handle.packed = True
        if value.cuts:
            handle.cuts = value.cuts
        if value.route:
            handle.route = value.route
        allocation = value.allocation
        if allocation is None:
            handle.length = value.length
            handle.fresh = value.temporary
            handle.outer = value.entry
        else:
            self.forks.append(handle)
            handle.memory = allocation
            handle.version = value.version
            if link is not Link.PARAMETER and link is not Link.ITEM:
                self.settle(allocation, handle)
        return handle

    def settle(self, allocation: Allocation, fork: Origin) -> None:
        """A fork either takes the memory over from a passing owner, or becomes a second owner."""
        home = allocation.home
        parent = fork.parent and (fork.parent.tag or fork.parent)
        if fork.packed and fork.site.role is not Role.RETURNED:
            return
        if parent is home and not allocation.foreign and not home.is_stored:
            is_variable = home.link is Link.NAME
            outlives = fork.link is Link.RETURN or fork.link is Link.KEEP or fork.is_attribute
            if not is_variable or (outlives and home.site.local):
                allocation.home = fork
                return
        self.watch(allocation)

    def watch(self, allocation: Allocation) -> None:
        if not allocation.watched:
            allocation.watched = True
            if allocation.on_host:
                allocation.digest = self._digest(allocation)
            allocation.digested_at = self._coverage.clock

    def guess(self, value: Value) -> None:
        """For an array that has turned up by a way that was not seen."""
        allocation = value.allocation
        if allocation is None:
            return
        if allocation.clock >= value.clock:
            value.origin = allocation.home
            return
        value.origin = Origin(Link.GUESS, value.site, value.clock, value.layout, allocation.home)
        value.origin.guessed = True

    def bind(self, variables: Variables, site: Site, value: Value, link: Link) -> Handle | None:
        if value.sort < Sort.OTHER and not (value.cuts or value.length):
            variables.handles.pop(site.variable, None)
            return None
        handle = self.fork(link, site, value)
        handle.call = variables.call
        if value.sort is not Sort.ARRAY:
            handle.is_entry = link is Link.PARAMETER and not site.is_receiver
            if link is Link.PARAMETER and not handle.is_entry:
                handle.outer = None  # what a method does to its own object is its own affair
        elif link is Link.NAME:
            self._replaces(variables.handles.get(site.variable), handle)
        variables.handles[site.variable] = handle
        return handle

    def _replaces(self, old: Handle | None, new: Handle) -> None:
        if old is None or old.memory is not new.memory or not isinstance(new.memory, Allocation):
            return
        if old.site is new.site and old.layout and new.layout:
            if old.layout.region == new.layout.region and _changed_since(new.memory, old):
                if old.wrote_at > old.clock or old in new.lineage():
                    return  # a shorthand for its source, and no record of it
                new.again = True
                self._coverage.favour(new.site)

    def recall(
        self, variables: Variables, name: str, value: Value, captured: Handle | None = None
    ) -> bool:
        """Give a value that was read from a variable the history of that variable."""
        if captured is not None and captured.guessed and name in variables.handles:
            captured = None  # it knows no more than this does
        if captured is not None:
            variables.handles[name] = captured
        handle = variables.handles.get(name)
        if handle is None or handle.object_id != value.object_id:
            return False
        if handle.memory is not value.allocation:
            return False
        if value.allocation is None:
            value.entry = handle.entry
        elif value.allocation.log and captured is None:
            handle = variables.handles[name] = self._current(handle, value)
        value.origin = value.handle = handle
        if handle.route:
            value.route = handle.route
        if handle.cuts:
            value.cuts = handle.cuts
        return True

    def _current(self, handle: Handle, value: Value) -> Handle:
        """Sampling may have skipped a newer assignment of the same object. Then start afresh."""
        assert value.allocation is not None
        if value.allocation.log[-1].clock <= handle.checked:
            return handle
        if self._coverage.binders_watched(handle.site, handle.clock):
            return handle
        fresh = Handle(handle.link, handle.site, value.clock, value.layout, handle.parent)
        fresh.object_id = handle.object_id
        fresh.memory = handle.memory
        fresh.call = handle.call
        fresh.holder = handle.holder
        fresh.cuts = handle.cuts
        fresh.route = handle.route
        fresh.given = handle.given
        fresh.packed = handle.packed
        fresh.passing = handle.passing
        fresh.guessed = True
        fresh.renews = handle.renews or handle
        if value.allocation.home is handle:
            value.allocation.home = fresh
        return fresh

    def store(
        self, place: tuple[int, object], site: Site, value: Value, link: Link, packed: bool = False
    ) -> Handle:
        """Put an array in an attribute or a container."""
        handle = self.fork(link, site, value, packed)
        handle.holder = place[0]
        if site.kind is not Kind.ATTRIBUTE and site.kind is not Kind.SUBSCRIPT:
            handle.given = value.site, not value.key
        allocation = value.allocation
        if allocation is None:
            return handle
        replaced = self._file(allocation, place, handle)
        if packed or link is Link.ITEM:
            return handle
        self._replaces(replaced, handle)
        earlier = self.kept(site, value, handle)
        if earlier is not None and earlier is not replaced:
            earlier.superseded = True
            if link is Link.NAME:
                self._coverage.favour(site)
        return handle

    def _file(
        self, allocation: Allocation, place: tuple[int, object], handle: Handle
    ) -> Handle | None:
        """Gives what was in that place."""
        slots = allocation.slots = allocation.slots or {}
        replaced = slots.pop(place, None)
        if len(slots) >= MAX_SLOTS:
            del slots[next(itertools.islice(slots, FIRST_SLOTS, None))]
        slots[place] = handle
        return replaced

    def kept(self, site: Site, value: Value, tag: Origin) -> Origin | None:
        """Note a keep, and give what `earlier_keep` gave before it."""
        allocation = value.allocation
        if allocation is None or value.layout is None:
            return None
        earlier = self.earlier_keep(site, value)
        keeps = allocation.keeps = allocation.keeps or {}
        if len(keeps) >= MAX_KEEPS:
            del keeps[next(iter(keeps))]
        keeps[site, value.layout.region] = tag
        return earlier

    def earlier_keep(self, site: Site, value: Value) -> Origin | None:
        """This statement's last keep of the same bytes, if they have changed since."""
        allocation = value.allocation
        if allocation is None or not allocation.log or not allocation.keeps or not value.layout:
            return None
        earlier = allocation.keeps.get((site, value.layout.region))
        return earlier if earlier is not None and _changed_since(allocation, earlier) else None

    def latest_slot(self, value: Value, since: int) -> Handle | None:
        """As in a tuple that was yielded a moment ago, and is now unpacked."""
        slots = value.allocation.slots if value.allocation else None
        latest = next(reversed(slots.values())) if slots else None
        if latest is None or latest.clock < since or latest.object_id != value.object_id:
            return None
        return latest if latest.site.kind is Kind.DISPLAY else None

    def slot(self, place: tuple[int, object], value: Value) -> Handle | None:
        slots = value.allocation.slots if value.allocation else None
        if not slots:
            return None
        handle = slots.get(place)
        if handle is not None and handle.object_id == value.object_id:
            return handle
        if type(place[1]) is str:
            return None
        # Items move about in a sequence.
        same = (h for h in reversed(slots.values()) if h.object_id == value.object_id)
        return next((handle for handle in same if handle.holder == place[0]), None)

    def forget_dead_holder(self, holder: int, value: Value, made_since: int) -> None:
        """Places that are older than their holder belong to a dead one that had its id."""
        slots = (value.allocation.slots if value.allocation else None) or {}
        for place, handle in list(slots.items()):
            if place[0] == holder and handle.clock < made_since:
                del slots[place]

    def fetch(self, place: tuple[int, object], value: Value, entry: Handle | None) -> None:
        """Give an array that was read from an attribute or a container the tag of that place."""
        allocation = value.allocation
        if allocation is None:
            return
        handle = self.slot(place, value)
        captured = self._captured.stored(place, value)
        if captured is not None and (handle is None or _replaces(captured, handle)):
            handle = captured
            self._file(allocation, place, handle)
        elif handle is not None and allocation.log and captured is None:
            current = self._current(handle, value)
            if current is not handle and allocation.slots is not None:
                handle = allocation.slots[place] = current
        if handle is None:
            handle = self._found_in(place, value, allocation)
        value.handle = handle
        value.origin = _through(entry, handle) if entry else handle
        if handle.cuts:
            value.cuts = handle.cuts

    def _found_in(self, place: tuple[int, object], value: Value, allocation: Allocation) -> Handle:
        """Code that was not seen put it there."""
        is_attribute = value.site.kind is Kind.ATTRIBUTE and not value.key  # and not an item of one
        link = Link.NAME if is_attribute else Link.KEEP
        home = allocation.home
        if allocation.foreign and isinstance(home, Handle) and home.object_id == value.object_id:
            # It may be a new buffer with a dead one's id and address, stored while we did not look.
            return self._current(home, value) if allocation.log else home
        is_first = allocation.clock >= value.clock
        value.origin = home
        handle = self.store(place, value.site, value, link)
        handle.guessed = True
        handle.given = None
        handle.passing = link is Link.KEEP  # nothing shows that its container lasts
        if is_first or (allocation.foreign and not home.is_stored):
            allocation.foreign = True
            allocation.home = handle
        return handle

    def passing(self, values: list[Value]) -> dict[int, list[Value] | None]:
        """For the length of a call. Gives what `returned_from` needs to undo it."""
        if len(self._passed) > MAX_IN_FLIGHT:  # left behind by exceptions
            self._passed.clear()
        hidden: dict[int, list[Value] | None] = {}
        for value in values:
            if value.origin is not None or value.entry is not None or value.cuts or value.route:
                if value.object_id not in hidden:
                    hidden[value.object_id] = self._passed.get(value.object_id)
                    self._passed[value.object_id] = []
                self._passed[value.object_id].append(value)
        return hidden

    def returned_from(self, hidden: dict[int, list[Value] | None]) -> None:
        for key, outer in hidden.items():
            if outer is None:
                self._passed.pop(key, None)
            else:
                self._passed[key] = outer

    def received(self, value: Value, *, peek: bool = False) -> Value | None:
        """The argument that this is. One object passed twice is taken in order."""
        waiting = self._passed.get(value.object_id)
        if not waiting or not _inherit(value, waiting[0]):
            return None
        return waiting.pop(0) if len(waiting) > 1 and not peek else waiting[0]

    def offer(self, site: Site, value: Value) -> None:
        """A value is returned or yielded."""
        if len(self._offered) > MAX_IN_FLIGHT:
            self._offered.clear()
        if value.origin is not None:
            value.origin = Origin(Link.RETURN, site, value.clock, value.layout, value.origin)
        if value.allocation is not None and value.origin is not None:
            self.settle(value.allocation, value.origin)
        self._offered[value.object_id] = value

    def take(self, value: Value, since: int) -> bool:
        """Whether observed code has returned or yielded this since then."""
        returned = self._captured.returned(value)
        if returned is not None:
            value.origin = returned
            value.cuts = returned.parent.cuts if isinstance(returned.parent, Handle) else ()
            return True
        offered = self._offered.get(value.object_id)
        return offered is not None and offered.clock >= since and _inherit(value, offered)

    def take_from(self, holder: Value | None, value: Value, since: int) -> bool:
        """As `take`, from a property or the `__iter__` of an object that may be an argument."""
        if not self.take(value, since):
            return False
        entry = holder.entry if holder else None
        stored = value.origin.parent if value.origin else None
        if value.sort is not Sort.ARRAY:
            value.entry = value.entry or entry
        elif entry and holder and isinstance(stored, Handle) and stored.holder == holder.object_id:
            value.origin = _through(entry, stored)
        return True

    def place_in_offered(self, value: Value, since: int) -> tuple[int, object] | None:
        """Where it lies in a container that was yielded a moment ago, and is now unpacked."""
        slots = value.allocation.slots if value.allocation else None
        places = (p for p, h in reversed((slots or {}).items()) if h.object_id == value.object_id)
        return next((place for place in places if self.was_offered(place[0], since)), None)

    def was_offered(self, object_id: int, since: int) -> bool:
        offered = self._offered.get(object_id)
        return offered is not None and offered.clock >= since


def _replaces(captured: Handle, known: Handle) -> bool:
    return captured.is_replayed and not captured.guessed and captured.clock > known.clock


def _inherit(value: Value, earlier: Value) -> bool:
    if earlier.allocation is not value.allocation or earlier.type != value.type:
        return False
    value.origin = earlier.origin
    value.cuts = earlier.cuts
    value.entry = earlier.entry
    value.route = earlier.route
    return True


def _changed_since(allocation: Allocation, tag: Origin) -> bool:
    since = (past for past in allocation.log if past.happened_at > tag.clock)
    return any(past.changed is not False for past in since)


def _through(entry: Handle | None, slot: Handle) -> Handle:
    """An array inside an argument forks at the parameter, unless it was put there since."""
    if entry is None or (slot.clock > entry.clock and not slot.guessed):
        return slot
    items = entry.items = entry.items or {}
    handle = items.get(slot)
    if handle is None:
        parent = _through(entry.outer, slot) if entry.depth < MAX_KEEPS else slot
        handle = Handle(
            Link.PARAMETER, entry.site, max(entry.clock, slot.clock), slot.layout, parent
        )
        handle.call = entry.call
        handle.follows = True
        if len(items) < MAX_SLOTS:
            items[slot] = handle
    return handle
