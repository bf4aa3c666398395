"""What the observer knows between probes. Rules see it as an `Observation`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FrameType, ModuleType
from typing import Any

from .._backends import contents
from .._instrument.units import Unit
from .._model.allocations import Allocation, Stack
from .._model.divergences import Divergence
from .._model.events import Backward, Listener, Model, Operation
from .._model.faults import Faults
from .._model.layout import Layout, Region
from .._model.origins import Call, Cut, Handle, Origin, Routine
from .._model.source import MODULE, Site, Source, Span
from .._model.values import Value
from .._shadow.detecting import Detector
from .._shadow.owners import Owners
from .._shadow.tags import Tags, Variables
from .callees import Callees
from .describing import Describer
from .execution import Execution
from .ledger import Ledger
from .sampling import Sampler

MAX_STACK, MAX_DEPTH = 6, 40
MAX_FRAMES = 1024
Hook = Callable[[Any], None]


@dataclass(slots=True)
class Fetches:
    since: int  # the clock at the first
    parts: int  # the most items that one chose among


class State:
    def __init__(self, sampler: Sampler, faults: Faults, units: dict[str, Unit]) -> None:
        self.sampler = sampler
        self.faults = faults
        self.units = units
        self.describer = Describer(sampler)
        self.callees = Callees()
        self.ledger = Ledger()
        self.frame: FrameType = None  # type: ignore[assignment]  # set only while a probe runs
        self.start_round(())

    def start_round(self, listeners: Sequence[Listener]) -> None:
        """Forget all but the ledger, so that nothing leaks from one test into the next."""
        self.describer.owners = Owners()
        self.tags = Tags(self.sampler, self.describer.digest)
        self.detector = Detector(self.sampler, self.stack)
        self.loops: dict[tuple[Source, Span], list[Value]] = {}  # what each last iterated over
        self.yielded: dict[tuple[Source, Span], tuple[int, tuple[Cut, ...]]] = {}
        self.attributes: dict[tuple[int, str], Handle] = {}  # those that are not arrays
        self.outdated: dict[tuple[Allocation, Region], tuple[Origin, int]] = {}  # yields
        self.fetches: dict[str, Fetches] = {}  # by each `__getitem__`
        self.outcomes: set[object] = set()
        self.marks: dict[tuple[str, int], tuple[Cut, ...]] = {}  # cuts, by the autograd edge
        self.cuts: dict[Site, Cut] = {}  # the latest from each site
        self.escaped: dict[Site, Cut] = {}  # in values that a library went on to compute with
        self.switches: dict[int, tuple[Site, int]] = {}  # each frame's `no_grad()`, and its code
        self.models: dict[int, Model] = {}
        self.part_of: dict[int, int] = {}  # a module's model
        self.appended: dict[Site, tuple[int, frozenset[int]]] = {}
        self.buffer_nodes: dict[str, int] = {}
        self.latest_backward: Backward | None = None
        self.idle: dict[int, set[int]] = {}  # each optimizer's tensors that have had no gradient
        self.backward_skipped_at = 0
        self.unfinished: Backward | None = None
        self.graph_seen = False  # since the last backward, which is then worth inspecting too
        self.sequence_written = 0  # the next autograd node's number at the latest write
        self._frames: dict[int, Variables] = {}
        self._globals: dict[int, Variables] = {}
        self._latest: dict[tuple[Source, str], Variables] = {}
        self._listeners = listeners
        self._by_site: dict[tuple[Site, bool], list[Hook]] = {}
        self._hooks: dict[tuple[str, bool], list[Hook]] = {}

    def _listening(self, hook: str, has_tensors: bool) -> list[Listener]:
        return [
            listener
            for listener in self._listeners
            if getattr(type(listener), hook) is not getattr(Listener, hook)
            if has_tensors or not listener.tensors_only
        ]

    def tell(self, hook: str, event: object, has_tensors: bool = True) -> None:
        actions = self._hooks.get((hook, has_tensors))
        if actions is None:
            listeners = self._listening(hook, has_tensors)
            actions = self._hooks[hook, has_tensors] = [getattr(one, hook) for one in listeners]
        for action in actions:
            try:
                action(event)
            except Exception as error:
                self.faults.record(error)

    def tell_operation(self, operation: Operation, has_tensors: bool) -> None:
        site = operation.site
        actions = self._by_site.get((site, has_tensors))
        if actions is None:
            listeners = self._listening("operation", has_tensors)
            actions = [one.operation for one in listeners if one.wants(site)]
            self._by_site[site, has_tensors] = actions
        for action in actions:
            try:
                action(operation)
            except Exception as error:
                self.faults.record(error)

    def enter(self, site: Site) -> Variables:
        """A call of the site's function has begun in the current frame."""
        earlier = self._latest.get((site.source, site.function))
        routine = earlier.call.routine if earlier and earlier.call else Routine()
        if len(self._frames) > MAX_FRAMES:
            self._frames = dict(list(self._frames.items())[MAX_FRAMES // 2 :])
        variables = Variables(Call(routine, self.sampler.clock), id(self.frame.f_code))
        self._frames[id(self.frame)] = self._latest[site.source, site.function] = variables
        return variables

    def own_variables(self, execution: Execution, site: Site) -> Variables:
        """Those of the function that a site is in, also from a lambda or comprehension in it."""
        variables = execution.variables
        if variables is None:
            code = self.frame.f_code
            variables = self._frames.get(id(self.frame))
            if variables is None or variables.code != id(code):
                is_inner = code.co_name.startswith("<")
                variables = self._latest.get((site.source, site.function)) if is_inner else None
            variables = execution.variables = variables or self.enter(site)
        return variables

    def callers_variables(self) -> Variables | None:
        """Those of the function that called the running one, if its start was seen."""
        caller = self.frame.f_back
        variables = self._frames.get(id(caller))
        return variables if caller and variables and variables.code == id(caller.f_code) else None

    def variables(self, execution: Execution, name: Site) -> Variables:
        if name.home == MODULE:
            key = id(self.frame.f_globals)
            return self._globals.get(key) or self._globals.setdefault(key, Variables(None))
        if name.home == name.function:
            return execution.variables or self.own_variables(execution, name)
        # A closure sees the latest call of the function around it.
        outer = name.source, name.home
        return self._latest.get(outer) or self._latest.setdefault(outer, Variables(None))

    @property
    def graphs(self) -> ModuleType | None:
        """The module that reads autograd, once the program has shown a tensor."""
        return sys.modules.get(f"{__package__}.graphs")

    @property
    def modules(self) -> ModuleType:
        """The one that follows torch's modules. It is loaded by the time that there are any."""
        return sys.modules[f"{__package__}.models"]

    def callers(self) -> tuple[Stack, tuple[Call, ...]]:
        """The observed callers of the running statement, and the calls that are under way."""
        stack: list[tuple[str, int, str]] = []
        calls = []
        frame: FrameType | None = self.frame
        for _ in range(MAX_DEPTH):
            if frame is None:
                break
            code = frame.f_code
            unit = self.units.get(code.co_filename)
            if unit is not None:
                variables = self._frames.get(id(frame))
                if variables is not None and variables.call and variables.code == id(code):
                    calls.append(variables.call)
                if frame is not self.frame and len(stack) < MAX_STACK:
                    stack.append((unit.source.label, frame.f_lineno, code.co_qualname))
                if code.co_name.startswith("test"):
                    break  # above it there is only the test runner
            frame = frame.f_back
        return tuple(stack), tuple(calls)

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

    def fingerprint(self, layout: Layout) -> int | None:
        return contents.fingerprint(layout)

    def digest(self, layout: Layout) -> int | None:
        return contents.checksum(layout)

    def bytes_copied(self, sites: Sequence[Site]) -> int:
        self.sampler.settle()
        return sum(row.bytes_copied for site in sites for row in self.ledger.by_site.get(site, ()))

    def backwards_watched(self, since: int) -> bool:
        return self.backward_skipped_at < since

    def divergences(self) -> Sequence[Divergence]:
        return self.detector.divergences()
