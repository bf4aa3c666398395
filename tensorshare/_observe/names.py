"""What each variable and attribute was last bound to, and how to find an object again."""

from __future__ import annotations

from collections import OrderedDict
from types import FrameType
from typing import Any, Generic, TypeVar

from .._backends.passive import MISSING, attribute
from .._evidence.source import Kind, Site
from .._evidence.values import Cut, Handle, Link, Origin, Sort, Value
from .planning import name_key

T = TypeVar("T")
_HOLDERS = (Sort.ARRAY, Sort.CONTAINER, Sort.OPTIMIZER)
MAX_HANDLES, MAX_ORIGINS = 2048, 1024


class Recent(Generic[T]):
    """A mapping that drops what has gone unused longest."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._entries: OrderedDict[Any, T] = OrderedDict()

    def get(self, key: Any) -> T | None:
        found = self._entries.get(key)
        if found is not None:
            self._entries.move_to_end(key)
        return found

    def put(self, key: Any, entry: T) -> None:
        self._entries[key] = entry
        self._entries.move_to_end(key)
        if len(self._entries) > self._most:
            self._entries.popitem(last=False)

    def drop(self, key: Any) -> None:
        self._entries.pop(key, None)


def _signature(value: Value) -> Any:
    """Ids are reused, so an id counts only together with this."""
    if value.sort is Sort.ARRAY and value.layout:
        return value.allocation, value.layout.region
    return value.type, value.members[0].allocation if value.members else None


def _content(value: Value) -> int | None:
    """For arrays whose death cannot be watched, the content must vouch for the id too."""
    return None if value.layout is None or value.layout.library == "torch" else value.fingerprint


def _worth_a_handle(value: Value) -> bool:
    return bool(value.cuts or value.length) or value.sort in _HOLDERS


class Names:
    def __init__(self) -> None:
        self._handles: Recent[Handle] = Recent(MAX_HANDLES)
        self._origins: Recent[tuple[Any, Origin, tuple[Cut, ...], int | None]] = Recent(MAX_ORIGINS)

    def bind(
        self, scope: int, site: Site, value: Value, link: Link, clock: int, frame: int
    ) -> tuple[Handle | None, Handle | None]:
        """The name's new handle, and its old one."""
        slot = scope, site.name
        earlier = self._handles.get(slot)
        if not _worth_a_handle(value):
            self._handles.drop(slot)
            return None, earlier
        handle = Handle(link, site, clock, value, name_key(site), frame)
        if earlier is not None and earlier.site is site:
            handle.rekept = any(
                (old := earlier.held.get(region)) is not None
                and old.allocation is held.allocation
                and (earlier.rekept or old.content != held.content)
                for region, held in handle.held.items()
            )
        self._handles.put(slot, handle)
        self._origins.put(value.object_id, (_signature(value), handle, value.cuts, _content(value)))
        return handle, earlier

    def recall(self, scope: int, value: Value, clock: int, frame: int) -> None:
        """Give a value that was read from a name the history of that name."""
        slot = scope, value.site.name
        handle = self._handles.get(slot)
        if handle is None or not _still_bound(handle, value):
            if not _worth_a_handle(value):
                return
            self.trace(value)
            if value.site.kind is Kind.ATTRIBUTE and any(h.site.local for h in value.handles()[:1]):
                value.origin = None  # its latest name was a passing one, not where it came from
            handle = Handle(Link.NAME, value.site, clock, value, name_key(value.site), frame)
            self._handles.put(slot, handle)
        value.origin = value.handle = handle
        value.cuts = handle.cuts

    def publish(self, value: Value) -> None:
        """Let the next place that meets this object know where it came from."""
        if value.origin is not None:
            self._origins.put(
                value.object_id, (_signature(value), value.origin, value.cuts, _content(value))
            )

    def trace(self, value: Value, since: int = 0) -> bool:
        known = self._origins.get(value.object_id)
        if known is None or known[1].clock < since or known[0] != _signature(value):
            return False
        if not since and value.sort is not Sort.ARRAY and not value.members:
            return False  # only a recent sighting can vouch for a bare id
        if not since and known[3] != _content(value):
            return False  # a new array, made unseen where a dead one was
        _, value.origin, value.cuts, _ = known
        return True


def _still_bound(handle: Handle, value: Value) -> bool:
    if value.sort is Sort.ARRAY:
        held = handle.held.get(value.layout.region) if value.layout else None
        if held is None:
            return handle.object_id == value.object_id and not handle.held and not value.allocation
        same_memory = held.allocation is value.allocation
        return same_memory and (handle.object_id == value.object_id or handle.rekept)
    if handle.layout is not None and handle.layout.library != "python":
        return False
    return handle.object_id == value.object_id or (
        handle.rekept and any(m.layout and m.layout.region in handle.held for m in value.members)
    )


def find(path: tuple[Any, ...] | None, site: Site, roots: tuple[Any, ...], frame: FrameType) -> Any:
    """Follow a variable and the attributes and keys after it, running nothing of the user's."""
    if path is None:
        return MISSING
    root: Site = path[0]
    if not root.local:
        obj = dict.get(frame.f_globals, root.name, MISSING)
    elif root.name in site.roots:
        obj = roots[site.roots.index(root.name)]
    else:
        return MISSING
    for kind, key in path[1:]:
        if obj is MISSING:
            break
        obj = attribute(obj, key) if kind is Kind.ATTRIBUTE else item(obj, key)
    return obj


def item(container: Any, key: Any) -> Any:
    if issubclass(type(container), dict):
        return dict.get(container, key, MISSING)
    if (type(container) is list or type(container) is tuple) and type(key) is int:
        return container[key] if -len(container) <= key < len(container) else MISSING
    return MISSING
