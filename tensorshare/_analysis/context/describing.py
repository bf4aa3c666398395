"""From a live object to a `Value`, after which the object is let go."""

from __future__ import annotations

import array
import types
import weakref
from collections import UserDict
from typing import Any, NamedTuple

from ..._backends import backend_of, contents, unreadable
from ..._backends.base import (
    NO_ANCHOR,
    Backend,
    class_attribute,
    inherits,
    module_of,
    type_name,
    weak_entry,
)
from ..._backends.containers import Inside, length, numbers_layout
from ..._backends.copyable import refuses_deep_copy
from ..._backends.passive import is_module, is_optimizer
from ..._model.layout import Layout, Trait
from ..._model.source import Kind, Site
from ..._model.vocabulary import SETTINGS
from ..._trace.allocations import Allocation
from ..._trace.values import Sort, Value
from ..shadow import log
from ..shadow.owners import Owners
from .replaying import Replay
from .sampling import Sampler

MAX_VISITS, MAX_WIDTH = 200, 12  # objects visited in one container, and items of one sequence
MAX_MEMBERS = 48
_TEXT = (str, type(None), type(...))
_NUMBERS = (int, float, bool, complex)
_CODE = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.MethodType)
_GRAD_MODES = ("no_grad", "enable_grad", "inference_mode", "autocast")
_RECORDS = ("SimpleNamespace", "dict_values")
_GATHERS = object()


class Class(NamedTuple):
    name: str
    sort: Sort
    backend: Backend | None
    is_plain: bool  # immutable and small, so it may be kept
    alive: object


class Describer:
    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler
        self._classes: dict[int, Class] = {}  # by id: hashing a class can run its metaclass
        self._buffers: dict[int, weakref.ref[Any]] = {}
        self.living: dict[int, weakref.ref[Any]] = {}  # the modules and optimizers seen, by id
        self.owners = Owners()
        self.replay: Replay
        self.work = 0  # arrays described, as a measure of what a statement costs
        self.fence = 0  # no code that could write has run since this time
        self.tensor_seen_at = 0
        self.stranded: list[Value] = []

    def classify(self, obj: object) -> Class:
        cls = type(obj)
        known = self._classes.get(id(cls))
        if known is None:
            backend = backend_of(obj)
            sort = Sort.ARRAY if backend else _sort_of(obj)
            is_plain = sort <= Sort.NUMBERS and module_of(cls) == "builtins"
            alive = weak_entry(cls, self._classes)
            known = self._classes[id(cls)] = Class(type_name(cls), sort, backend, is_plain, alive)
        return known

    def look(self, obj: Any, site: Site, new: bool = False) -> Value:
        """`new` says that the object has just been made, whatever had its id before."""
        name, sort, backend, is_plain, _ = self._classes.get(id(type(obj))) or self.classify(obj)
        value = Value(site, id(obj), name, sort)
        value.clock = self._sampler.clock
        if new:
            value.temporary = True
        if is_plain:
            value.plain = obj
        elif backend is not None:
            self._array(value, obj, backend, new)
        elif sort is Sort.CONTAINER:
            value.length = length(obj)
            if value.length and (name == "list" or name == "tuple"):
                value.layout = numbers_layout(obj)
                value.sort = Sort.NUMBERS if value.layout else sort
        elif sort is Sort.NUMBERS and site.kind is Kind.CALL:
            value.layout = numbers_layout(obj)
        elif (sort is Sort.MODULE or sort is Sort.OPTIMIZER) and id(obj) not in self.living:
            self.living[id(obj)] = weak_entry(obj, self.living)
        if backend is None and not is_plain and value.sort >= Sort.OTHER:
            _search_once(obj, site, name)
        return value

    def open(self, value: Value, obj: object) -> None:
        is_sequence = value.sort is Sort.CONTAINER and not inherits(type(obj), dict)
        is_being_added_to = value.site.parent is not None and value.site.parent.target is value.site
        outdated = set() if is_being_added_to else self.replay.outdated_in(obj)
        found = Inside(obj, MAX_VISITS, MAX_WIDTH if is_sequence else MAX_MEMBERS, outdated)
        for type_name_inside in found.objects:
            _search_once(obj, value.site, type_name_inside)
        inside = found.places
        value.is_partial = found.is_partial or len(inside) > MAX_MEMBERS
        if len(inside) > MAX_MEMBERS:
            del inside[MAX_MEMBERS // 2 : -MAX_MEMBERS // 2]
        inside += found.singled_out
        members = []
        for path, place, item in inside:
            member = self.look(item, value.site)
            member.key = path
            member.place = place
            members.append(member)
            if member.requires_grad and not member.is_parameter:
                value.site.seen.refuses_deep_copy = True
        value.members = tuple(members)
        is_flat = all(place[0] == value.object_id for _, place, _ in inside)
        if not is_flat or (len(members) != value.length and not value.is_partial):
            value.site.seen.holds_more_than_arrays = True

    def _array(self, value: Value, obj: object, backend: Backend, new: bool) -> None:
        self.work += 1
        try:
            layout, anchor = backend.locate(obj)
        except RecursionError:
            raise
        except Exception as error:
            layout, anchor = unreadable(obj, error), NO_ANCHOR
        value.layout = layout
        if layout.library == "torch":
            self.tensor_seen_at = value.clock
        if not layout.allocation and not layout.parts:
            self.owners.emptied(value.object_id, value.site)
        if not anchor.owner or not layout.allocation:
            return
        new = new and anchor.owner == value.object_id
        owner = self.owners.place(layout, anchor, value.site, value.clock, new)
        block = self.replay.block_at(layout)
        if block is not None and owner.storage is None:
            if self.replay.is_reborn(owner.allocation, block, anchor.owner):
                owner = self.owners.place(layout, anchor, value.site, value.clock, True)
        if block is not None and owner.allocation.clock == value.clock:
            owner.join(self.replay.lent_from(block, value))
        allocation = value.allocation = owner.allocation
        if block is not None and not anchor.dangling:
            self.replay.adopt(block, value)
        value.owner = anchor.owner
        if anchor.version is not None:
            value.version = anchor.version
            allocation.trained |= bool(layout.requires_grad and layout.is_leaf)
        if owner.lender is not None:
            if owner.read_only and layout.writable:
                value.read_only = owner.lent
            if self.owners.is_stranded(owner, layout):
                self.stranded.append(value)
                return
        elif anchor.dangling:
            self.stranded.append(value)
            return
        elif layout.trait is Trait.IMMUTABLE:  # JAX fills its arrays in the background
            allocation.on_host &= allocation.clock != value.clock
        elif type(obj) is array.array:
            self._buffers[value.object_id] = weak_entry(obj, self._buffers)
        if not allocation.on_host and not allocation.watched and layout.bytes == allocation.size:
            allocation.digest = value.version  # which stands in for content that is never read
        if allocation.watched and allocation.digested_at <= self.fence:
            self.sync(
                value, backend.digest(obj) if allocation.size <= contents.WHOLE_BYTES else None
            )

    def digest(self, allocation: Allocation, part: Layout | None = None) -> int | None:
        """Of a large allocation only a sample is read, so it is better to name the part."""
        if part is not None and allocation.size > contents.WHOLE_BYTES:
            return contents.fingerprint(part)
        return contents.digest(allocation.start, allocation.size) if allocation.on_host else None

    def sync(self, value: Value, digest: int | None = None) -> None:
        """Notice a change that nobody was seen to make."""
        allocation = value.allocation
        if allocation is None or value.layout is None:
            return
        if digest is None:
            digest = self.digest(allocation)
        if digest is None and value.layout.bytes == allocation.size:
            digest = value.version  # a GPU is never read
        old = allocation.digest
        if digest is None:
            return
        allocation.digest = digest
        allocation.digested_at = clock = self._sampler.clock
        is_explained = allocation.is_explained
        allocation.is_explained = False
        if old is None or is_explained or old == digest:
            return
        if not allocation.on_host and digest < old:
            return
        block = self.replay.block_at(value.layout)
        if block is not None and block.is_being_updated:
            return
        whole = whole_of(allocation, value.layout)
        log.append_unseen(allocation, value.site, whole, clock)

    def lend(self, source: Value, result: Value, obj: object) -> None:
        """The result of a conversion lies in its source's memory. `obj` is that result, or None."""
        layouts = source.layout, result.layout
        if layouts[0] is None or layouts[1] is None:
            return
        if source.owner == result.owner and layouts[0].library == layouts[1].library:
            return
        backend = self.classify(obj).backend
        witness = backend.anchor(obj, layouts[1]).witness if backend else None
        borrower = self.owners.lend(source, result, witness)
        if borrower is not None:
            borrower.resizable_lender = self._buffers.get(source.object_id)

    def index(self, obj: object, site: Site) -> Value:
        """A subscript: basic (`plain` holds it), or gathering by arrays, lists and masks."""
        value = Value(site, id(obj), "index", Sort.INDEX)
        if type(obj) is int or type(obj) is str:
            value.plain = obj
            return value
        parts = obj if type(obj) is tuple else (obj,)
        basic = [_basic(part) for part in parts]
        if _GATHERS not in basic:
            value.plain = tuple(basic)
            return value
        pairs = zip(parts, basic, strict=True)
        value.members = tuple(self.look(part, site) for part, b in pairs if b is _GATHERS)
        value.masks = any(m.layout and m.layout.dtype == "bool" for m in value.members)
        return value


def _search_once(obj: object, site: Site, type_seen: str) -> None:
    """Note whether a fix could deep-copy what a site gives, when it first shows some type."""
    seen = site.seen
    if type_seen in seen.searched or seen.refuses_deep_copy:
        return
    seen.add_searched(type_seen)
    user = site.parent
    if user is None or user.target is not site or user.name in SETTINGS:  # or no fix would wrap it
        seen.refuses_deep_copy = refuses_deep_copy(obj)


def whole_of(allocation: Allocation, like: Layout) -> Layout:
    place = (allocation.size,), (1,), 1, allocation.start, allocation.start, allocation.size
    return Layout(like.type, like.library, like.device, "uint8", *place)


def _basic(part: Any) -> object:
    cls = type(part)
    if cls is int or part is None or part is Ellipsis:
        return part
    if cls is slice:
        ends = [_basic(end) for end in (part.start, part.stop, part.step)]
        return slice(*ends) if all(e is None or type(e) is int for e in ends) else _GATHERS
    if module_of(cls) == "numpy" and class_attribute(cls, "__index__") and "int" in type_name(cls):
        return int(part)
    return _GATHERS


def _sort_of(obj: object) -> Sort:
    cls = type(obj)
    home, name = module_of(cls), type_name(cls)
    if any(cls is plain for plain in _TEXT):
        return Sort.TEXT
    if any(cls is plain for plain in _NUMBERS):
        return Sort.NUMBERS
    if home == "numpy" and class_attribute(cls, "itemsize") and class_attribute(cls, "tofile"):
        return Sort.NUMBERS
    if any(inherits(cls, kind) for kind in _CODE) or name == "ufunc":
        return Sort.CODE
    if is_module(obj):
        return Sort.MODULE
    if is_optimizer(obj):
        return Sort.OPTIMIZER
    if (home == "torch" and name == "dtype") or home == "numpy.dtypes":
        return Sort.DTYPE
    if home == "torch" and name == "device":
        return Sort.DEVICE
    if home.startswith("torch.") and name in _GRAD_MODES:
        return Sort.GRAD_MODE
    holds_fields = class_attribute(cls, "__dataclass_fields__") is not None
    if holds_fields or name in _RECORDS or inherits(cls, UserDict) or length(obj) is not None:
        return Sort.CONTAINER
    return Sort.OTHER
