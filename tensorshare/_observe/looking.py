"""From a live object to a `Value`, after which the object is let go."""

from __future__ import annotations

import array
import weakref
from collections import deque
from typing import Any

from .._analysis.layout import Layout
from .._backends import backend_of, layout_of
from .._backends.base import NO_ANCHOR, Anchor, Backend, class_attribute, module_of, type_name
from .._backends.containers import length, members, numbers_layout
from .._backends.passive import is_module, is_optimizer
from .._evidence.source import Site
from .._evidence.values import Sort, Value
from . import contents
from .memory import MemoryMap
from .sampling import Sampler

MAX_VISITS, MAX_WIDTH = 400, 12  # objects visited in one container, and items of one sequence
MAX_MEMBERS = 48
_TEXT = frozenset((id(str), id(type(None)), id(type(...))))
_NUMBERS = frozenset((id(int), id(float), id(bool)))
_GRAD_MODES = ("no_grad", "enable_grad", "inference_mode", "autocast")
_UNREADABLE = Anchor()


class Looker:
    def __init__(self, sampler: Sampler) -> None:
        self.sampler, self.memory = sampler, MemoryMap()
        self.frame = 0
        self.work = 0  # arrays described, as a measure of what a statement costs
        self.anchor = NO_ANCHOR  # of the last array; cleared before the probe returns
        self.stranded: list[Value] = []
        self.buffers: dict[int, weakref.ref[Any]] = {}

    def look(self, obj: Any, site: Site, *, deep: bool = True, new: bool = False) -> Value:
        """`new` says that the object has just been made, whatever had its id before."""
        cls = type(obj)
        value = Value(site, id(obj), type_name(cls))
        value.clock = self.sampler.clock
        if id(cls) in _NUMBERS:
            value.sort, value.plain = Sort.NUMBERS, obj
            return value
        if id(cls) in _TEXT:
            value.plain = obj if cls is not str or len(obj) < 200 else None
            return value
        backend = backend_of(obj)
        if backend is not None:
            self._array(value, obj, backend, new)
            return value
        value.length = length(obj)
        if value.length is not None:
            value.layout = numbers_layout(obj)
            value.sort = Sort.NUMBERS if value.layout else Sort.CONTAINER
        elif is_module(obj):
            value.sort = Sort.MODULE
        elif is_optimizer(obj):
            value.sort = Sort.OPTIMIZER
            return value
        else:
            value.sort = _other_sort(cls, value.type)
            if value.sort is Sort.NUMBERS:
                value.layout = numbers_layout(obj)
        if deep and value.sort in (Sort.CONTAINER, Sort.MODULE):
            self.open(value, obj)
        return value

    def open(self, value: Value, obj: Any) -> None:
        found: deque[Value] = deque()
        sequence = value.sort is Sort.CONTAINER and not issubclass(type(obj), dict)
        inside = list(members(obj, limit=MAX_VISITS, width=MAX_WIDTH if sequence else MAX_MEMBERS))
        if len(inside) > MAX_MEMBERS:
            del inside[MAX_MEMBERS // 2 : -MAX_MEMBERS // 2]
        for path, member in inside:
            found.append(self.look(member, value.site))
            found[-1].key = path
        value.members = tuple(found)

    def _array(self, value: Value, obj: Any, backend: Backend, new: bool) -> None:
        self.work += 1
        value.sort = Sort.ARRAY
        layout = value.layout = layout_of(obj, backend)
        if not layout.allocation:
            owner = self.memory.owner(id(obj))
            if owner is not None and not layout.parts:  # emptied or closed
                self.memory.move(owner, value.site, None)
                self.memory.forget(id(obj))
            return
        anchor = self.anchor = backend.anchor(obj, layout)
        if not anchor.owner:
            return
        if new and anchor.owner == id(obj):
            self.memory.forget(anchor.owner)
        owner = self.memory.place(value, anchor, value.site, self.sampler.clock, self.frame)
        value.owner, value.allocation, value.version = (
            anchor.owner,
            owner.allocation,
            anchor.version,
        )
        if owner.read_only and layout.writable:
            value.read_only = owner.lent
        if self.memory.is_readable(owner, anchor, layout):
            value.fingerprint = contents.fingerprint(layout)
        elif (anchor.dangling and layout.library != "torch") or self.memory.is_stranded(
            owner, layout
        ):
            self.stranded.append(value)
        if type(obj) is array.array:
            if len(self.buffers) > 64:
                self.buffers.clear()
            self.buffers[id(obj)] = weakref.ref(obj)

    def lend(self, source: Value, result: Value, *, is_result: bool) -> None:
        """The result of a conversion lies in its source's memory."""
        self.memory.lend(source, result, self.anchor if is_result else NO_ANCHOR)
        owner = self.memory.owner(result.owner)
        if owner is None or owner.lender is None or result.layout is None:
            return
        if source.object_id in self.buffers and source.type == "array":
            owner.resizable_lender = self.buffers[source.object_id]
        if owner.read_only and result.layout.writable:
            result.read_only = owner.lent
        if result.fingerprint is None and (owner.vouched or owner.resizable_lender):
            result.fingerprint = contents.fingerprint(result.layout)

    def fingerprint_now(self, value: Value, layout: Layout) -> int | None:
        """For an object that is out of reach: only while its storage shows the memory alive."""
        owner = self.memory.owner(value.owner)
        if owner is None or value.fingerprint is None or owner.allocation is not value.allocation:
            return None
        storage = owner.storage() if owner.storage else None
        if storage is None or self.memory.is_stranded(owner, layout):
            return None
        if storage.nbytes() != owner.size or storage.data_ptr() != owner.start:
            return None
        return contents.fingerprint(layout)

    def index(self, obj: Any, site: Site) -> Value:
        """A subscript: basic (`plain` holds it), or gathering by arrays, lists and masks."""
        value = Value(site, id(obj), "index")
        parts = obj if type(obj) is tuple else (obj,)
        basic = [_basic(part) for part in parts]
        if not any(part is _UNREADABLE for part in basic):
            value.plain = tuple(basic)
            return value
        pairs = zip(parts, basic, strict=True)
        value.members = tuple(self.look(p, site) for p, b in pairs if b is _UNREADABLE)
        value.masks = any(m.layout and m.layout.dtype == "bool" for m in value.members)
        return value


def _basic(part: Any) -> Any:
    cls = type(part)
    if cls is int or part is None or part is Ellipsis:
        return part
    if cls is slice:
        ends = [_basic(end) for end in (part.start, part.stop, part.step)]
        return slice(*ends) if all(e is None or type(e) is int for e in ends) else _UNREADABLE
    if module_of(cls) == "numpy" and class_attribute(cls, "__index__") and "int" in type_name(cls):
        return int(part)
    return _UNREADABLE


def _other_sort(cls: type, name: str) -> Sort:
    home = module_of(cls)
    if home == "numpy" and class_attribute(cls, "is_integer") is not None:
        return Sort.NUMBERS
    if (home == "torch" and name == "dtype") or home == "numpy.dtypes":
        return Sort.DTYPE
    if home == "torch" and name == "device":
        return Sort.DEVICE
    if home.startswith("torch.") and name in _GRAD_MODES:
        return Sort.GRAD_MODE
    holds_fields = class_attribute(cls, "__dataclass_fields__") is not None
    if holds_fields or name in ("SimpleNamespace", "dict_values", "BatchEncoding", "UserDict"):
        return Sort.CONTAINER
    return Sort.OTHER
