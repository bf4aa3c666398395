"""Sees what torch does on a GPU, once the program has started CUDA.

Waits come from torch's own trace. That leaves out a `query` which succeeds, `record_stream`, and
all that a CUDA graph does, so those methods are wrapped. Nothing here waits for the device, or
allocates on it.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from .._backends import allocator
from .._backends.base import module_of, weak_entry
from .._backends.passive import attribute, method
from .._capture import Block, Slot
from .._capture.annotations import Followed
from .._model.callee import Callee
from .._model.ordering import WaitKind
from .._model.source import Site
from .._system.processes import after_fork
from .._system.wait_log import CannotListen, WaitLog
from .._trace.events import Operation
from .._trace.parameters import Leaf
from .._trace.values import Value
from .context.locating import running_site
from .context.state import State
from .devices import accesses
from .devices.captures import Captures
from .devices.hearing import TAKEN, Hearing
from .devices.streams import Side, Streams, side_of
from .hooks import call_after, from_a_hook
from .observer import Observer


class Gpu:
    """The analysis knows it as a `Device`."""

    def __init__(self, state: State, observer: Observer, notice: Callable[[str], None]) -> None:
        self._state = state
        self._observer = observer
        self._notice = notice
        self._run = functools.partial(from_a_hook, state, observer)
        self._captures = Captures(state)
        self._capture_began_at = 0
        self._parameters: dict[int, tuple[list[Side], object]] = {}  # by the optimizer's id
        self._log: WaitLog | None = None
        self._streams: Streams | None = None

    def install(self) -> None:
        graph = torch.cuda.CUDAGraph
        call_after(graph, "capture_begin", self._capture_began)
        call_after(graph, "capture_end", self._capture_ended, even_if_it_raises=True)
        call_after(graph, "replay", self._replayed)
        try:
            self._listen()
        except CannotListen as error:
            self._give_up(str(error))
        self._state.gpu = self
        after_fork(self._forked)

    def _forked(self) -> None:
        """A child cannot use CUDA, and the allocator's lock may have been held at the fork."""
        self._state.gpu = self._streams = self._observer.streams = None

    def _give_up(self, why: str) -> None:
        self._notice(f"device-race did not run: {why}")

    def _listen(self) -> None:
        if torch.version.hip:
            raise CannotListen("it needs CUDA's own driver")
        log = WaitLog(Path(torch.__file__).parent)
        if not log.is_listening:
            raise CannotListen(TAKEN)
        self._log = log
        self._streams = self._observer.streams = Streams(self._state, Hearing(log, self._give_up))
        call_after(torch.cuda.Event, "query", self._event_polled)
        call_after(torch.cuda.Stream, "query", self._stream_polled)
        call_after(torch.Tensor, "record_stream", self._stream_recorded)

    # What torch's methods call:

    def _event_polled(self, event: Any, has_passed: bool) -> None:
        if has_passed and self._log is not None:
            self._log.add(WaitKind.EVENT_DONE, event=event.cuda_event)

    def _stream_polled(self, stream: Any, is_idle: bool) -> None:
        if is_idle and self._log is not None:
            self._log.add(WaitKind.STREAM_DONE, stream=stream.cuda_stream)

    def _stream_recorded(self, tensor: object, _: None) -> None:
        self._observer.exclusively(self._guard, tensor)

    def _guard(self, tensor: object) -> None:
        memory = self._state.capture.memory
        if self._streams is not None and memory.kind_of(tensor) == Followed.TENSOR:
            self._streams.guard(memory.block_of(tensor, Followed.TENSOR))

    def _capture_began(self, graph: object, _: None) -> None:
        self.start_afresh()  # work that is captured does not run beside any that is not
        self._capture_began_at = self.now()
        self._run(self._captures.begin)

    def _capture_ended(self, graph: object, _: None) -> None:
        self._run(self._captures.end, graph, self.now() != self._capture_began_at)
        self.start_afresh()

    def _replayed(self, graph: object, _: None) -> None:
        caller = sys._getframe(1).f_back
        is_direct = caller is not None and caller.f_code.co_filename in self._state.units
        if self._captures.knows(graph):
            self._run(self._replay, graph, is_direct)

    def _replay(self, graph: object, is_direct: bool) -> None:
        frame = self._state.frame
        site = None if frame is None else running_site(frame)
        if site is None:
            return
        streams = self._streams
        for touch in self._captures.replay(graph, site, is_direct):
            if streams is not None:
                side = side_of(touch, self.now())
                stream = streams.stream_for(touch.layout)
                streams.touch(site, side, touch.writes, stream, touch.is_exact)

    # What the analysis calls:

    def now(self) -> int:
        return 0 if self._log is None else self._log.now()

    def start_afresh(self) -> None:
        if self._streams is not None:
            self._streams.hearing.forget()

    def meet_new_statement(self) -> None:
        if self._streams is not None:
            self._streams.hearing.look_for_releases()

    def note_callee(self, call: Site, callee: Callee, target: object) -> None:
        if self._captures.recording is not None and callee.is_module and not callee.observed:
            self._captures.about_to_call(call, method(target, call.name) if call.name else target)
        if self._streams is not None:
            self._streams.hearing.note_callee(callee)

    def operation(self, operation: Operation, time: int) -> None:
        touches = accesses.touches_of(operation, self.now() != time)
        if self._captures.recording is not None and allocator.is_capturing():
            self._captures.operation(operation, touches)
        if self._streams is not None:
            self._streams.operation(operation, touches, time)

    def read_on_the_host(self, site: Site, array: Value) -> None:
        if self._streams is not None:
            self._streams.read_on_the_host(site, array)

    def note_parameters(self, optimizer: object, parameters: list[Leaf]) -> None:
        """Another optimizer than torch's own, or a hook, may wait or change streams itself."""
        is_torchs = module_of(type(optimizer)).startswith("torch.optim.")
        is_plain = is_torchs and not attribute(optimizer, "_optimizer_step_pre_hooks")
        sides = [
            Side(None, leaf.layout, leaf.allocation.block, 0)
            for leaf in parameters
            if is_plain and leaf.has_grad and leaf.allocation and accesses.is_on_a_gpu(leaf.layout)
        ]
        self._parameters[id(optimizer)] = sides, weak_entry(optimizer, self._parameters)

    def step(self, optimizer: object, blocks: list[Block], slot: Slot, is_ahead: bool) -> None:
        if self._captures.recording is not None and allocator.is_capturing():
            self._captures.step(optimizer, blocks, slot)
        sides, _ = self._parameters.get(id(optimizer), ([], None))
        if self._streams is not None and sides and is_ahead:
            self._streams.step(slot.site, sides)
