"""A value kept for later changed through its source: in a container, a name or a promise."""

from __future__ import annotations

from ..._evidence.events import Keep, Observation, Operation
from ..base import Rule
from .histories import Histories
from .immutables import Immutables
from .records import Records


class StaleSnapshot(Rule):
    name = "stale-snapshot"

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._kinds = Histories(self), Records(self), Immutables(self)

    def keep(self, keep: Keep) -> None:
        for kind in self._kinds:
            kind.keep(keep)

    def operation(self, operation: Operation) -> None:
        for kind in self._kinds:
            kind.operation(operation)
