"""From a live object to a `Value`, after which the object is let go."""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

from ..._backends import backend_of, contents, layout_of, modules, sketches, unreadable
from ..._backends.base import (
    NO_ANCHOR,
    Backend,
    class_attribute,
    inherits,
    module_of,
    type_name,
    weak_entry,
)
from ..._backends.containers import Inside, is_bounded, length, numbers_layout
from ..._backends.copyable import ByClass, refuses_deep_copy
from ..._backends.sorts import sort_of
from ..._capture import Block, Capture, Cell, Run
from ..._capture.annotations import Followed
from ..._model.layout import Layout, Trait
from ..._model.source import Kind, Site
from ..._model.vocabulary import SETTINGS
from ..._trace.allocations import Allocation, How, Past
from ..._trace.references import Reference
from ..._trace.values import Sort, Value
from ..shadow.log import Writes, allocation_of, note_layout, whole_of
from ..shadow.slots import slot_of
from .sampling import Sampler

MAX_VISITS, MAX_WIDTH = 200, 12  # objects visited in one container, and items of one sequence
MAX_MEMBERS = 48
_GATHERS = object()


class Class(NamedTuple):
    name: str
    sort: Sort
    backend: Backend | None
    is_plain: bool  # immutable and small, so it may be kept
    alive: object


class Describer:
    def __init__(self, capture: Capture, sampler: Sampler) -> None:
        self._capture = capture
        self._sampler = sampler
        self._classes: dict[int, Class] = {}  # by id: hashing a class can run its metaclass
        self._refusing: ByClass = {}
        self._run: Run = Run.__new__(Run)  # in which arrays are met that have no probe
        self._run.is_inspected = True
        self.living: dict[int, weakref.ref[Any]] = {}  # the modules and optimizers seen, by id
        self.writes = Writes(capture)
        self.work = 0  # arrays described, as a measure of what a statement costs
        self.fence = 0  # no code that could write has run since this time
        self.tensor_seen_at = 0
        self.stranded: list[Value] = []

    def classify(self, obj: object) -> Class:
        cls = type(obj)
        known = self._classes.get(id(cls))
        if known is None:
            backend = backend_of(obj)
            sort = sort_of(obj)
            is_plain = sort <= Sort.NUMBERS and module_of(cls) == "builtins"
            alive = weak_entry(cls, self._classes)
            known = self._classes[id(cls)] = Class(type_name(cls), sort, backend, is_plain, alive)
        return known

    def look(self, obj: Any, site: Site, cell: Cell | None = None) -> Value:
        """`cell` is what the capture has made of the object, if it was at a probe."""
        name, sort, backend, is_plain, _ = self._classes.get(id(type(obj))) or self.classify(obj)
        value = Value(site, id(obj), name, sort)
        value.clock = self._sampler.clock
        if cell is None and backend is not None:
            cell = self._located(obj, site)
        if cell is not None:
            value.temporary = cell.is_temporary and site.kind is not Kind.NAME
            value.origin = cell.reference
            value.cuts = (cell.reference and cell.reference.cuts) or ()
        if is_plain:
            value.plain = obj
        elif backend is not None:
            assert cell is not None
            self._array(value, obj, backend, cell.block)
        elif sort is Sort.CONTAINER:
            value.length = length(obj)
            value.is_bounded = is_bounded(obj)
            if value.length and (name == "list" or name == "tuple"):
                value.layout = numbers_layout(obj)
                value.sort = Sort.NUMBERS if value.layout else sort
        elif sort is Sort.NUMBERS and site.kind is Kind.CALL:
            value.layout = numbers_layout(obj)
        elif (sort is Sort.MODULE or sort is Sort.OPTIMIZER) and id(obj) not in self.living:
            self.living[id(obj)] = weak_entry(obj, self.living)
        if backend is None and not is_plain and value.sort >= Sort.OTHER:
            self._search_once(obj, site, name)
        return value

    def _search_once(self, obj: object, site: Site, type_seen: str) -> None:
        """Note whether a fix could deep-copy what a site gives, when it first shows some type.

        A library hands a few large objects through thousands of sites, so there a class is asked.
        """
        seen = site.seen
        if type_seen in seen.searched or seen.refuses_deep_copy:
            return
        seen.add_searched(type_seen)
        user = site.parent
        could_be_wrapped = user is None or user.target is not site or user.name in SETTINGS
        if could_be_wrapped:
            by_class = self._refusing if site.source.is_installed else None
            seen.refuses_deep_copy = refuses_deep_copy(obj, by_class)

    def _located(self, obj: object, site: Site) -> Cell:
        cell = self._capture.located(self._run, slot_of(site), obj)
        if cell.block.owner and cell.block.root is None:
            self._capture.birth(self._run, cell.slot, cell, True)
        home = cell.block.home
        cell.reference = home if home is not None and home.object_id == cell.object_id else None
        return cell

    def open(self, value: Value, obj: object) -> None:
        is_sequence = value.sort is Sort.CONTAINER and not inherits(type(obj), dict)
        user = value.site.parent
        is_being_added_to = user is not None and slot_of(user).source >= 0
        outdated = {} if is_being_added_to else self._capture.log.outdated.get(id(obj), {})
        found = Inside(obj, MAX_VISITS, MAX_WIDTH if is_sequence else MAX_MEMBERS, outdated.keys())
        for type_name_inside in found.objects:
            self._search_once(obj, value.site, type_name_inside)
        inside = found.places
        value.is_partial = found.is_partial or len(inside) > MAX_MEMBERS
        if len(inside) > MAX_MEMBERS:
            del inside[MAX_MEMBERS // 2 : -MAX_MEMBERS // 2]
        inside += found.singled_out
        members = []
        for path, place, item in inside:
            cell = self._capture.located(self._run, slot_of(value.site), item)
            if value.origin is not None:
                cell.reference = self._capture.member(
                    self._run, value.origin, place[0], cell, place[1]
                )
            elif cell.block.owner:
                cell.reference = self._capture.unseen(self._run, cell)
            member = self.look(item, value.site, cell)
            member.key = path
            member.place = place
            members.append(member)
            if member.requires_grad and not member.is_parameter:
                value.site.seen.refuses_deep_copy = True
        value.members = tuple(members)
        is_flat = all(place[0] == value.object_id for _, place, _ in inside)
        if not is_flat or (len(members) != value.length and not value.is_partial):
            value.site.seen.holds_more_than_arrays = True

    def _array(self, value: Value, obj: object, backend: Backend, block: Block) -> None:
        self.work += 1
        try:
            layout, anchor = backend.locate(obj)
        except RecursionError:
            raise
        except Exception as error:
            layout, anchor = unreadable(obj, error), NO_ANCHOR
        value.layout = layout
        value.owner = anchor.owner
        value.version = anchor.version
        if value.origin is not None:
            note_layout(value.origin, layout)
        if layout.library == "torch":
            self.tensor_seen_at = value.clock
        if block.root is None or not layout.allocation:
            return
        block.is_trained |= value.is_parameter
        is_first_look = block.allocation is None
        allocation = value.allocation = allocation_of(block)
        if anchor.dangling or not _lies_in(allocation, layout, anchor.owner == block.owner):
            self.stranded.append(value)
            return
        if is_first_look or not allocation.on_host:
            # JAX fills its arrays in the background.
            is_being_filled = layout.trait is Trait.IMMUTABLE and block.kind == Followed.FOREIGN
            allocation.on_host = layout.device == "cpu" and not is_being_filled
        self.writes.catch_up(allocation, layout)
        if not allocation.on_host and not allocation.watched and layout.bytes == allocation.size:
            allocation.digest = value.version  # which stands in for content that is never read
        if allocation.watched and allocation.digested_at <= self.fence:
            is_small = allocation.size <= contents.WHOLE_BYTES
            self.sync(value, backend.digest(obj) if is_small else None)
        self.watch(value)

    def look_at_lender(self, obj: object, allocation: Allocation) -> None:
        """After a call that may have moved or closed its memory."""
        backend = backend_of(obj)
        layout = layout_of(obj, backend) if backend else None
        if layout is not None and id(obj) == allocation.block.owner:
            _lies_in(allocation, layout, True)

    def weights_of(self, site: Site, model: Reference) -> Value:
        """All of a model's parameters, as if they were one array."""
        block = model.block
        allocation = allocation_of(block)
        if not allocation.trained:
            allocation.trained = allocation.is_a_model = True
            allocation.start = block.owner
            sizes = (sketches.size_of(one) for _, one in modules.parameters(block.witness()))
            allocation.size = sum(sizes) or 1
        weights = Value(site, model.object_id, "Module", Sort.ARRAY)
        weights.layout = whole_of(allocation, Layout("Module", "torch", "cpu"))
        weights.allocation = allocation
        weights.origin = model
        self.writes.catch_up(allocation, weights.layout)
        return weights

    def watch(self, value: Value) -> None:
        """Once memory has a second owner, a checksum shows writes that nobody is seen to make."""
        for member in value.arrays():
            allocation = member.allocation
            if allocation is not None and allocation.block.is_shared and not allocation.watched:
                allocation.watched = True
                if allocation.on_host:
                    allocation.digest = self.digest(allocation)
                allocation.digested_at = self._sampler.clock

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
        compared_at = allocation.digested_at
        allocation.digested_at = clock = self._sampler.clock
        is_explained = allocation.is_explained
        # A download may arrive at any time.
        allocation.is_explained = allocation.on_host and allocation.block.in_flight is not None
        if old is None or is_explained or old == digest:
            return
        if not allocation.on_host and digest < old:
            return
        if not allocation.block.is_being_updated:
            whole = whole_of(allocation, value.layout)
            past = Past(value.site, allocation.home, whole, clock, How.UNKNOWN, exact=False)
            self.writes.append(allocation, past._replace(is_unseen=True, compared_at=compared_at))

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


def _resize(allocation: Allocation, start: int, size: int) -> None:
    if (start, size) != (allocation.start, allocation.size):
        allocation.start = start
        allocation.size = size
        allocation.digest = None


def _lies_in(allocation: Allocation, layout: Layout, is_the_owners: bool) -> bool:
    """Its owner may have been resized, and it may first have been met through a part of it."""
    start, size = layout.allocation or 0, layout.allocation_bytes
    if is_the_owners:
        _resize(allocation, start, size)
        allocation.is_measured = True
    elif not allocation.is_measured:
        low = min(start, allocation.start)
        _resize(allocation, low, max(start + size, allocation.start + allocation.size) - low)
    low, high = layout.extent
    is_inside = allocation.start <= low <= high <= allocation.start + allocation.size
    return is_inside or low == high or allocation.mover is None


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
