"""What each CUDA graph reads and writes, and whether the program still has that memory.

A graph repeats its kernels on the very addresses that they had during the **capture**, so the
statements are inspected then, once. Memory that they make lies in a private pool, and what is left
of it afterwards are the graph's **outputs**. Any other memory that they touch is an **input**. A
replay is logged as a write to the outputs, and to all that the capture wrote in place.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._backends import allocator, modules
from ..._backends.base import weak_entry
from ..._backends.passive import attribute, entries, is_module
from ..._capture import Block, Slot
from ..._capture.annotations import Followed
from ..._model.source import Site
from ..._trace.allocations import How, Past
from ..._trace.devices import StaleInput
from ..._trace.events import Operation
from ..._trace.references import Link, Reference
from ..._trace.values import Value
from ..context.state import State
from . import accesses
from .accesses import Touch

MAX_INSPECTED = 20_000  # statements, in all the captures of a process
MAX_TOUCHES = 64  # that stand for all of a replay's
CHECK_EVERY = 64  # replays, besides those that follow an inspection
_KEPT_ELSEWHERE = "the program has another name for the old tensor, and may mean to keep it"


class Input(NamedTuple):
    text: str
    used: Site
    storage: weakref.ref[Any]
    address: int
    handle: Reference | None = None  # the variable or attribute that had it before the capture
    layer: weakref.ref[Any] | None = None  # or the module that has it,
    name: str = ""  # under this name

    @property
    def is_freed(self) -> bool:
        storage = self.storage()
        return storage is None or storage.data_ptr() != self.address


class Graph:
    alive: object = None

    def __init__(self, began: int) -> None:
        self.began = began
        self.ended = 0
        self.inputs: dict[int, Input] = {}  # by address
        self.outputs: list[Value] = []
        self.writes: dict[object, Past] = {}  # those in place
        self.touches: list[Touch] = []
        self.steps: list[tuple[list[Block], Slot]] = []
        self.called: dict[Site, weakref.ref[Any]] = {}  # the modules whose calls are under way
        self.modules: set[int] = set()  # whose tensors have been listed
        self.replays = 0
        self.checked_at = -1  # how many probes had been inspected by then


def _is_alive(array: Value) -> bool:
    return array.allocation is not None and array.allocation.is_alive


def _input(text: str, used: Site, storage: Any) -> Input | None:
    """Memory that torch has borrowed outlives its storage."""
    if storage is None or not allocator.owns(storage):
        return None
    return Input(text, used, weakref.ref(storage), storage.data_ptr())


class Captures:
    def __init__(self, state: State) -> None:
        self._state = state
        self._graphs: dict[int, Graph] = {}  # by id
        self._allowance = MAX_INSPECTED
        self._latest_began = 0
        self._captured: set[int] = set()  # the address of every input
        self.recording: Graph | None = None

    def begin(self) -> None:
        capture = self._state.capture
        self.recording = Graph(capture.clock)
        self._latest_began = capture.clock
        capture.owed = self._allowance

    def end(self, graph: object, has_waited: bool) -> None:
        """A graph that has waits in it may order itself against other streams."""
        capture, record = self._state.capture, self.recording
        if record is None:
            return
        self._allowance = capture.owed
        capture.owed = 0
        self.recording = None
        record.ended = capture.clock
        pools = allocator.private_pools() if record.inputs or record.outputs else []

        def is_pooled(address: int) -> bool:
            return any(address in pool for pool in pools)

        record.inputs = {key: one for key, one in record.inputs.items() if not is_pooled(key)}
        living = (one for one in record.outputs if _is_alive(one))
        record.outputs = [
            one for one in living if one.allocation and is_pooled(one.allocation.start)
        ]
        lasting = (touch for touch in record.touches if _is_alive(touch.array))
        record.touches = [] if has_waited else list(lasting)[-MAX_TOUCHES:]
        self._graphs.pop(id(graph), None)
        if record.inputs or record.outputs:  # compiled code has none, and its replays cost nothing
            record.alive = weak_entry(graph, self._graphs)
            self._graphs[id(graph)] = record
            self._captured.update(record.inputs)

    # During a capture

    def operation(self, operation: Operation, touches: list[Touch]) -> None:
        record = self.recording
        assert record is not None
        made = accesses.made_by(operation)
        record.outputs += made
        for touch in touches:
            if accesses.is_on_a_gpu(touch.layout):
                record.touches.append(touch)
                if touch.array not in made:
                    self._note_input(record, operation.site, touch.array)
        for write in operation.writes:
            allocation = write.target.allocation
            past = allocation.log[-1] if allocation and allocation.log else None
            if past is not None and past.site is write.site and accesses.is_on_a_gpu(past.layout):
                record.writes[past.site, past.layout.region] = past
        if (module := record.called.pop(operation.site, None)) is not None:
            self._note_module(record, operation.site, module())

    def about_to_call(self, call: Site, module: object) -> None:
        """A library's module may use any of its tensors. Observed code shows which it uses."""
        if self.recording is not None and is_module(module):
            self.recording.called[call] = weakref.ref(module)

    def _note_input(self, record: Graph, used: Site, array: Value) -> None:
        block = array.allocation.block if array.allocation else None
        if block is None or block.kind != Followed.TENSOR or not block.is_alive():
            return
        names = (step for step in array.handles() if step.link is Link.NAME and not step.guessed)
        handle = next((step for step in names if step.clock <= record.began), None)
        found = _input(handle.site.text if handle else array.text, used, block.witness())
        if found is not None:
            record.inputs.setdefault(found.address, found._replace(handle=handle))

    def _note_module(self, record: Graph, site: Site, module: object) -> None:
        text = ".".join(filter(None, (site.target.text if site.target else "", site.name)))
        if module is None or id(module) in record.modules:
            return
        record.modules.add(id(module))
        for prefix, layer in modules.submodules(module):
            for name, tensor in (*modules.own_parameters(layer), *modules.own_buffers(layer)):
                found = _input(f"{text}.{prefix}{name}", site, allocator.storage_of(tensor))
                if found is not None:
                    found = found._replace(layer=weakref.ref(layer), name=name)
                    record.inputs[found.address] = found

    def step(self, optimizer: object, blocks: list[Block], slot: Slot) -> None:
        """Its state may have been made by an earlier step, and `load_state_dict` replaces it."""
        record = self.recording
        assert record is not None
        record.steps.append((blocks, slot))
        owner = slot.site.target.text if slot.site.target else "optimizer"
        for own in entries(attribute(optimizer, "state")).values():
            for name, tensor in entries(own).items():
                text = f"{owner}.state[...][{name!r}]"
                if (found := _input(text, slot.site, allocator.storage_of(tensor))) is not None:
                    record.inputs.setdefault(found.address, found)

    # At a replay

    def knows(self, graph: object) -> bool:
        return id(graph) in self._graphs

    def replay(self, graph: object, site: Site, is_direct: bool) -> list[Touch]:
        """Gives what it touches, if this replay is one of those that are checked.

        `is_direct` says that observed code has called it, and no library that could feed it.
        """
        record, state = self._graphs[id(graph)], self._state
        is_news = record.checked_at != state.sampler.inspected
        is_checked = is_news or record.replays % CHECK_EVERY == 0
        record.checked_at = state.sampler.inspected
        record.replays += 1
        for stale in self._stale_inputs(record, site, is_direct) if is_checked else ():
            state.tell("stale_input", stale._replace(stack=state.stack()))
        self._log_writes(record, site)
        return [touch for touch in record.touches if _is_alive(touch.array)] if is_checked else []

    def _log_writes(self, record: Graph, site: Site) -> None:
        state = self._state
        clock = state.sampler.clock
        for output in record.outputs:
            assert output.origin is not None and output.layout is not None
            root = output.origin.root
            root.block.blank_until = root.block.blank_until or clock
            past = Past(site, root, output.layout, clock, How.STORE, name="replay", takes_data=True)
            state.describer.writes.repeat(past, clock)
        for past in record.writes.values():
            state.describer.writes.repeat(past, clock)
        for blocks, slot in record.steps:
            state.capture.log.add_step(blocks, slot, clock)

    def _stale_inputs(self, record: Graph, site: Site, is_direct: bool) -> Iterator[StaleInput]:
        for one in record.inputs.values():
            successor = self._successor(one.handle)
            replaced = successor.site if successor else None
            stale = StaleInput(one.text, one.used, replaced, site, one.is_freed)
            if stale.is_freed or self._has_left_its_layer(one):
                yield stale
            elif is_direct and one.handle and successor and self._is_ignored(one.handle, successor):
                block = one.handle.block
                has_another_name = block.is_shared or block.written_at > record.ended
                yield stale._replace(doubt=_KEPT_ELSEWHERE * has_another_name)

    def _has_left_its_layer(self, weight: Input) -> bool:
        """For one that no graph was captured with. A program may switch between graphs so."""
        layer = weight.layer() if weight.layer else None
        storage = None if layer is None else allocator.storage_of(attribute(layer, weight.name))
        return storage is not None and storage.data_ptr() not in self._captured

    def _successor(self, handle: Reference | None) -> Reference | None:
        """What that variable or attribute has now, if it is other memory."""
        variable = handle.slot.variable if handle else None
        if handle is None or variable is None:
            return None
        call = handle.call
        latest = self._state.capture.bound(variable, call.frame) if call else variable.latest
        if latest is None or latest.block is handle.block:
            return None
        return latest if (latest.holder, latest.call) == (handle.holder, call) else None

    def _is_ignored(self, handle: Reference, successor: Reference) -> bool:
        """It looks like a new input, is no other graph's, and has not been copied into the old."""
        old, new = handle.layout, successor.layout
        is_alike = old is None or new is None or (old.shape, old.device) == (new.shape, new.device)
        if successor.block.kind != Followed.TENSOR or not is_alike:
            return False
        return successor.clock > max(self._latest_began, handle.block.written_at)
