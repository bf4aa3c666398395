"""Finds each leaf tensor's record, and notes where the tensor came from.

The program would notice a weak reference to a tensor, and a dead tensor's address soon goes to
another. So a tensor counts as the one that had its address only while a witness says so: the module
that registered it, its storage, or an optimizer that holds it.
"""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

from ..._backends import autograd
from ..._backends.passive import attribute, namespace
from ..._model.source import Site
from ..._trace.ledger import Record, Source
from ..._trace.parameters import Leaf
from ..autograd import graphs, models
from ..context.locating import site_at
from ..context.state import State
from . import values

MAX_TENSORS = 65_536
MAX_GONE = 4096
MAX_FRAMES, MAX_CALLERS = 40, 6


@dataclass(slots=True)
class Entry:
    storage: weakref.ref[Any] | None
    module: weakref.ref[Any] | None = None
    name: str = ""
    source: Source = Source.UNKNOWN
    born: tuple[tuple[CodeType, int], ...] = ()  # instructions, which seldom need to become sites
    record: Record | None = None
    holder: weakref.ref[Any] | None = None  # an optimizer


def weak_storage(tensor: Any) -> weakref.ref[Any] | None:
    storage = autograd.storage_of(tensor)
    return None if storage is None else weakref.ref(storage)


class Tensors:
    def __init__(self, state: State) -> None:
        self._state = state
        self._ledger = state.training
        self._entries: dict[int, Entry] = {}  # by address

    def _entry(self, tensor: Any) -> Entry:
        address = autograd.address_of(tensor)
        entry = self._entries.get(address)
        if entry is None or not _is_of(entry, tensor):
            if len(self._entries) >= MAX_TENSORS:
                self._forget(next(iter(self._entries)))
            self._forget(address)
            entry = self._entries[address] = Entry(weak_storage(tensor))
        return entry

    def _forget(self, address: int) -> None:
        entry = self._entries.pop(address, None)
        record = entry.record if entry else None
        if record is not None and self._ledger.records.get(record.identity) is record:
            del self._ledger.records[record.identity]
            if len(self._ledger.gone) < MAX_GONE:
                self._ledger.gone.append(record)

    def registered(self, module: object, name: str, tensor: Any, frame: FrameType | None) -> None:
        """`frame` is that of torch's `register_parameter`."""
        models.note_home(self._state, tensor, module, name)
        entry = self._entry(tensor)
        if entry.module is None:
            entry.module, entry.name = weakref.ref(module), name
            if entry.record is None:
                entry.source, entry.born = self._birth(frame)

    def _birth(self, frame: FrameType | None) -> tuple[Source, tuple[tuple[CodeType, int], ...]]:
        """It is the program's own if only torch's constructors stand between them."""
        source = Source.PROGRAM
        callers: list[tuple[CodeType, int]] = []
        for _ in range(MAX_FRAMES):
            if frame is None or len(callers) >= MAX_CALLERS:
                break
            code = frame.f_code
            if code.co_filename in self._state.units:
                callers.append((code, frame.f_lasti))
                if code.co_name != "__init__" and not code.co_name.startswith("<l"):
                    break
            elif not callers and not _is_a_constructor_of_torchs(frame):
                source = Source.UNKNOWN
            frame = frame.f_back
        return source if callers else Source.UNKNOWN, tuple(callers)

    def loaded(self, tensor: Any) -> None:
        entry = self._entry(tensor)
        entry.source = Source.LOADED
        if entry.record is not None:
            entry.record.source = Source.LOADED

    def record_of(self, tensor: Any, site: Site, leaf: Leaf | None = None) -> Record:
        entry, records = self._entry(tensor), self._ledger.records
        entry.storage = weak_storage(tensor)
        record = entry.record
        if record is None:
            models.leave_dead_home(self._state, tensor)
            leaf = leaf or graphs.leaf_of(self._state, tensor, site)
            leaf = leaf._replace(identity=autograd.identity(tensor))
            record = entry.record = Record(leaf, self._state.fingerprint(leaf.layout))
            record.counters = values.counters_of(leaf)
            record.source = entry.source
            record.is_trainable = bool(leaf.layout.requires_grad)
        elif record.identity != autograd.identity(tensor):  # a look at its model has renewed it
            records.pop(record.identity, None)
            record.leaf = record.leaf._replace(identity=autograd.identity(tensor))
        records[record.identity] = record
        return record

    def held_by(self, optimizer: object, tensor: Any, site: Site) -> Record:
        record = self.record_of(tensor, site)
        self._entry(tensor).holder = weakref.ref(optimizer)
        return record

    def describe(self, tensor: Any, record: Record) -> None:
        """Add what only a finding about a tensor in no optimizer needs."""
        entry = self._entry(tensor)
        module = entry.module and entry.module()
        record.is_evaluating = module is not None and attribute(module, "training") is False
        record.born = record.born or self.born(tensor)

    def born(self, tensor: Any) -> tuple[Site, ...]:
        sites = (site_at(*place, stores=True) for place in self._entry(tensor).born)
        return tuple(site for site in sites if site is not None)


def _is_of(entry: Entry, tensor: Any) -> bool:
    storage = weak_storage(tensor)
    if storage is not None and entry.storage is not None and entry.storage() is storage():
        return True
    module = entry.module and entry.module()
    if module is not None and namespace(module).get("_parameters", {}).get(entry.name) is tensor:
        return True
    optimizer = entry.holder and entry.holder()
    if optimizer is not None:
        return any(held is tensor for held in graphs.held_by(optimizer))
    return storage is None and entry.storage is None and entry.module is None


def _is_a_constructor_of_torchs(frame: FrameType) -> bool:
    """Or what one calls. A class method such as `Embedding.from_pretrained` is none."""
    code = frame.f_code
    is_torchs = frame.f_globals.get("__name__", "").startswith("torch.nn.modules.")
    return is_torchs and code.co_varnames[:1] == ("self",)
