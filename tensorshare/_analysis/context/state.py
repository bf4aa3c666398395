"""What the observer knows between probes. Rules see it as an `Observation`."""

from __future__ import annotations

import sys
import weakref
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from types import FrameType, ModuleType
from typing import Any, NamedTuple, Protocol, cast

from ..._backends import contents
from ..._capture import Block, Capture, Slot
from ..._instrument.gate import Gate
from ..._instrument.units import Unit
from ..._model.callee import Callee
from ..._model.faults import Faults
from ..._model.layout import Layout
from ..._model.source import Site, Source, Span
from ..._trace.allocations import Past, Stack
from ..._trace.divergences import Divergence
from ..._trace.events import Backward, Copies, Crash, Freeing, Listener, Operation, Reuse, Write
from ..._trace.ledger import Ledger
from ..._trace.models import Models
from ..._trace.parameters import Leaf, Model
from ..._trace.references import Call, Cut, Place, Reference
from ..._trace.values import Value
from ..shadow.detecting import Detector
from .callees import Callees
from .describing import Describer
from .execution import Execution
from .files import Files
from .handovers import Handovers
from .maps import MAX_MAP_ENTRIES
from .sampling import Sampler
from .table import Table

MAX_STACK, MAX_DEPTH = 6, 40
MAX_FREEING = 16
_AUTOGRAD = "tensorshare._analysis.autograd"  # it imports torch, so is never loaded from here
Hook = Callable[[Any], None]


@dataclass(slots=True)
class Fetches:
    since: int  # the clock at the first
    parts: int  # the most items that one chose among


class ParameterHome(NamedTuple):
    """Where a parameter was last seen."""

    module: weakref.ref[Any]
    name: str
    storage: weakref.ref[Any]


class ModulePlace(NamedTuple):
    """Where a module would lie. Tensors that it was given since need not be there."""

    place: Place
    made_there: frozenset[int]  # the addresses of those that it made itself
    alive: object


class Device(Protocol):
    """What follows the work on a GPU. Times are those of `Order`."""

    def now(self) -> int: ...

    def start_afresh(self) -> None:
        """Take all work so far for ended."""

    def meet_new_statement(self) -> None: ...

    def note_callee(self, call: Site, callee: Callee, target: object) -> None:
        """`target` is what is called, or the object whose attribute that is."""

    def operation(self, operation: Operation, time: int) -> None:
        """It has ended, and began at that time."""

    def read_on_the_host(self, site: Site, array: Value) -> None: ...

    def note_parameters(self, optimizer: object, parameters: list[Leaf]) -> None:
        """At an inspected step, before `step`."""

    def step(self, optimizer: object, blocks: list[Block], slot: Slot, is_ahead: bool) -> None:
        """`is_ahead` says that it has yet to run."""


class LedgerKeeper(Protocol):
    """What keeps the ledger of training, as far as inspected statements tell it of themselves."""

    def made(self, living: object, site: Site) -> None:
        """A call has made this optimizer."""

    def method_called(self, call: Site, receiver: object) -> None:
        """Of a module or an optimizer."""

    def zeroed(self, tensors: Iterable[object]) -> None:
        """`_foreach_zero_` is about to be given these, which may be gradients."""

    def gradient_read(self, tensor: Value, site: Site) -> None: ...

    def before_operation(self, operation: Operation) -> None: ...

    def after_operation(self, operation: Operation) -> None: ...

    def examine(self, crash: Crash) -> Crash: ...

    def settle(self) -> None: ...


class Metering(Protocol):
    """What measures the copies inside calls. `inside/meter.py` explains its events."""

    def statement(self, gate: Gate, frame: FrameType, is_inspected: bool) -> None: ...

    def statement_ends(self) -> None: ...

    def before_probe(self, site: Site) -> None: ...

    def note_callee(self, call: Site, target: object) -> None: ...

    def note_operation(self, operation: Operation) -> None: ...

    def after_probe(self, execution: Execution, site: Site, frame: FrameType) -> None: ...

    def step(self, site: Site, frame: FrameType) -> None: ...


class State:
    def __init__(
        self, capture: Capture, sampler: Sampler, faults: Faults, units: dict[str, Unit]
    ) -> None:
        self.capture = capture
        self.backwards = 0  # passes, in any round
        # The most tensors of each shape that one backward pass reached, or one step updated.
        self.most_trained: Counter[str] = Counter()
        self.devices: dict[int, tuple[Site, object]] = {}  # where each `torch.device` was made
        self.sampler = sampler
        self.faults = faults
        self.units = units
        self.describer = Describer(capture, sampler)
        self.callees = Callees()
        self.table = Table()
        self.files = Files()
        self.frame: FrameType = None  # type: ignore[assignment]  # set only while a probe runs
        self.gpu: Device | None = None  # until the program starts CUDA
        self.meter: Metering | None = None  # only with `--inside`
        self.device_graph_at = 0  # see `graphs.made_at`
        self.keeper: LedgerKeeper | None = None  # until the program imports torch
        self._new_keeper: Callable[[State], LedgerKeeper] | None = None
        self.start_round(())

    def keep_ledger_with(self, new_keeper: Callable[[State], LedgerKeeper]) -> None:
        self._new_keeper = new_keeper
        self.keeper = new_keeper(self)

    def start_ledger(self, models: Models | None = None) -> None:
        self.training = Ledger(models or Models())
        self.keeper = self._new_keeper(self) if self._new_keeper else None

    def start_round(self, listeners: Sequence[Listener]) -> None:
        """Forget all but the table, so that nothing leaks from one test into the next."""
        self.capture.forget_memory()
        if self.gpu is not None:
            self.gpu.start_afresh()
        self.detector = Detector(self.sampler, self.callers)
        self.handovers = Handovers()
        self.files.mapped = []
        self.loops: dict[tuple[Source, Span], list[Value]] = {}  # what each last iterated over
        self.yielded: dict[tuple[Source, Span], tuple[int, tuple[Cut, ...]]] = {}
        self.fetches: dict[str, Fetches] = {}  # by each `__getitem__`
        self.outcomes: set[object] = set()
        self.marks: dict[tuple[str, int], tuple[Cut, ...]] = {}  # cuts, by the autograd edge
        self.cuts: dict[Site, Cut] = {}  # the latest from each site
        self.escaped: dict[Site, Cut] = {}  # in values that a library went on to compute with
        self.switches: dict[int, tuple[Site, int]] = {}  # each frame's `no_grad()`, and its code
        self.grad_mode_set_at: Site | None = None  # the latest call that was in no `with`
        self.models: dict[int, Model] = {}
        self.parameter_homes: dict[int, ParameterHome] = {}  # by the tensor's address
        self.part_of: dict[int, int] = {}  # a module's model
        self.model_places: dict[int, ModulePlace] = {}  # by id, until the module dies
        self.rebound: dict[int, list[Past]] = {}  # each `tensor.data = ...`, by its identity
        self.appended: dict[Site, tuple[int, frozenset[int]]] = {}
        self.buffer_nodes: dict[str, int] = {}
        self.latest_backward: Backward | None = None
        self.start_ledger()
        self.freeing: deque[Freeing] = deque(maxlen=MAX_FREEING)
        self.reuse: Reuse | None = None
        self.cutting_calls: set[Site] = set()  # a library's, that have given no graph for one
        self.term_sites: dict[int, Site] = {}  # the operands of sums, by their nodes
        self.stepped: dict[int, tuple[list[Block], object]] = {}  # what each optimizer writes
        self.shown_state: set[int] = set()  # optimizers whose state was taken or given since
        self.backward_skipped_at = 0
        self.unfinished: Backward | None = None
        self.graph_seen = False  # since the last backward, which is then worth inspecting too
        self.sequence_written = 0  # the next autograd node's number at the latest write
        self._listeners = listeners
        self._by_site: dict[tuple[Site, bool], list[Hook]] = {}
        self._hooks: dict[tuple[str, bool], dict[Listener, Hook]] = {}

    def _listening(self, hook: str, has_tensors: bool) -> dict[Listener, Hook]:
        found = self._hooks.get((hook, has_tensors))
        if found is None:
            found = self._hooks[hook, has_tensors] = {
                listener: getattr(listener, hook)
                for listener in self._listeners
                if getattr(type(listener), hook) is not getattr(Listener, hook)
                if has_tensors or not listener.tensors_only
            }
        return found

    def tell(self, hook: str, event: object, has_tensors: bool = True) -> None:
        for action in self._listening(hook, has_tensors).values():
            try:
                action(event)
            except Exception as error:
                self.faults.record(error)

    def tell_operation(self, operation: Operation, has_tensors: bool) -> None:
        site = operation.site
        actions = self._by_site.get((site, has_tensors))
        if actions is None:
            listening = self._listening("operation", has_tensors)
            actions = [action for listener, action in listening.items() if listener.wants(site)]
            self._by_site[site, has_tensors] = actions
        for action in actions:
            try:
                action(operation)
            except Exception as error:
                self.faults.record(error)

    @property
    def graphs(self) -> ModuleType | None:
        """The module that reads autograd, once the program has shown a tensor."""
        return sys.modules.get(f"{_AUTOGRAD}.graphs")

    @property
    def modules(self) -> ModuleType:
        """The one that follows torch's modules. It is loaded by the time that there are any."""
        return sys.modules[f"{_AUTOGRAD}.models"]

    def callers(self) -> tuple[Stack, tuple[Call, ...]]:
        """The observed callers of the running statement, and the calls that are under way."""
        stack: list[tuple[str, int, str]] = []
        call = None
        frame: FrameType | None = self.frame
        for _ in range(MAX_DEPTH):
            if frame is None or len(stack) >= MAX_STACK:
                break
            code = frame.f_code
            unit = self.units.get(code.co_filename)
            if unit is not None:
                call = call or self.capture.call_in(frame)
                if frame is not self.frame:
                    stack.append((unit.source.label, frame.f_lineno, code.co_qualname))
                if code.co_name.startswith("test"):
                    break  # above it there is only the test runner
            frame = frame.f_back
        return tuple(stack), call.chain() if call else ()

    def users_line(self, frame: FrameType | None) -> tuple[str, int] | None:
        """The nearest one behind a frame that is not in an installed package."""
        while frame is not None:
            unit = self.units.get(frame.f_code.co_filename)
            if unit is not None and not unit.source.is_installed:
                return unit.source.label, frame.f_lineno
            frame = frame.f_back
        return None

    def fetching_function(self) -> str | None:
        """The nearest `__getitem__` that the running statement works for, itself or as a helper."""
        frame: FrameType | None = self.frame
        for _ in range(MAX_STACK):
            if frame is None:
                break
            code = frame.f_code
            if code.co_name == "__getitem__" and code.co_filename in self.units:
                return code.co_qualname
            frame = frame.f_back
        return None

    def stack(self) -> Stack:
        return self.callers()[0]

    def calls(self) -> tuple[Call, ...]:
        return self.callers()[1]

    def fingerprint(self, layout: Layout) -> int | None:
        return contents.fingerprint(layout)

    def ledger(self) -> Ledger:
        if self.keeper is not None:
            self.keeper.settle()
        return self.training

    def copies_at(self, sites: Sequence[Site]) -> Copies:
        self.sampler.settle(sites)
        rows = [row for site in sites for row in self.table.by_site.get(site, ())]
        return Copies(
            total=sum(row.bytes_copied for row in rows),
            largest=max((row.largest for row in rows), default=0),
            is_estimate=any(row.is_estimate for row in rows if row.bytes_copied),
        )

    def draw_lost_write(self, write: Write, copy: Reference) -> None:
        is_first = (copy.site, write.site) not in self.table.maps.listed
        self.table.maps.draw_lost_write(write, copy)
        if is_first:  # so that the map gets the next passes of a loop
            self.sampler.wake(cast(Gate, write.site.gate), MAX_MAP_ENTRIES)
            self.sampler.wake(cast(Gate, copy.site.gate), MAX_MAP_ENTRIES)

    def draw_harm(self, divergence: Divergence) -> None:
        self.table.maps.draw_harm(divergence)

    def backwards_watched(self, since: int) -> bool:
        return self.backward_skipped_at < since

    def divergences(self) -> Sequence[Divergence]:
        self.sampler.clock = self.capture.clock
        return self.detector.divergences()
