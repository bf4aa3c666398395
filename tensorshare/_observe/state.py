"""What the observer knows between probes. Rules see it as an `Observation`."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

from .._evidence.events import Listener, Stack
from .._evidence.source import Site
from .._evidence.values import Origin
from .compiling import Unit
from .faults import Faults
from .ledger import Ledger
from .looking import Looker
from .names import Names, Recent
from .sampling import Sampler

MAX_STACK, MAX_CLOSER_LOOKS = 6, 3


class State:
    def __init__(self, sampler: Sampler, faults: Faults, units: dict[str, Unit]) -> None:
        self.sampler, self.guarded, self.units = sampler, faults.guarded, units
        self.looker = Looker(self.sampler)
        self.names, self.ledger = Names(), Ledger()
        self._hooks: dict[str, list[Callable[[Any], None]]] = {}
        self.frame: FrameType | None = None  # only while a probe runs
        self.loops: Recent[Any] = Recent(256)  # what each loop header last iterated over
        self.yielded: Recent[Any] = Recent(256)  # the cuts in each comprehension's elements
        # Where memory was moved, by id of owner or view.
        self.moves: Recent[tuple[Origin | None, Site | None]] = Recent(256)
        self._graphs: Any = None
        self._closer_looks: Counter[Site] = Counter()

    def listen(self, listeners: Sequence[Listener]) -> None:
        self._hooks = {
            hook: [getattr(one, hook) for one in listeners if getattr(type(one), hook) is not idle]
            for hook, idle in vars(Listener).items()
            if not hook.startswith("_")
        }

    def tell(self, hook: str, event: Any) -> None:
        for action in self._hooks[hook]:
            self.guarded(action, event)

    @property
    def graphs(self) -> Any:
        """The module that reads autograd, once the program has shown a tensor."""
        if self._graphs is None and "tensorshare._backends.torch" in sys.modules:
            from . import graphs

            self._graphs = graphs
        return self._graphs

    @property
    def clock(self) -> int:
        return self.sampler.clock

    def watched(self, site: Site, since: int) -> bool:
        return self.sampler.watched(site.watch, since)

    def name_watched(self, key: str, since: int, but: Site | None = None) -> bool:
        return self.sampler.name_watched(key, since, but.watch if but else None)

    def writes_watched(self, since: int) -> bool:
        return self.sampler.writes_watched(since)

    def look_closer(self, site: Site) -> None:
        self._closer_looks[site] += 1
        if self._closer_looks[site] <= MAX_CLOSER_LOOKS:
            self.sampler.burst(urgent=True)

    def executions(self, site: Site) -> int:
        self.watched(site, 0)
        return site.watch.executions

    def stack(self) -> Stack:
        found: list[tuple[str, int, str]] = []
        frame = self.frame.f_back if self.frame else None
        for _ in range(60):
            if frame is None or len(found) == MAX_STACK:
                break
            unit = self.units.get(frame.f_code.co_filename)
            if unit is not None:
                found.append((unit.source.label, frame.f_lineno, frame.f_code.co_qualname))
            frame = frame.f_back
        return tuple(found)
