"""What calls into installed packages that are not observed did to the program's arrays."""

from __future__ import annotations

from typing import NamedTuple

from .._model.callee import Callee
from .._model.source import Site
from .allocations import Stack
from .values import Value


class Change(NamedTuple):
    """A call has changed something that the program handed over."""

    call: Site
    callee: Callee
    given: Value  # to this call, or to an earlier one whose object has kept it
    paths: tuple[str, ...]  # of the arrays in that which differ
    stack: Stack
    has_raised: bool = False

    @property
    def was_kept(self) -> bool:
        return self.given.site.parent is not self.call


class UseAfterChange(NamedTuple):
    change: Change
    site: Site
    stack: Stack


class Hoard(NamedTuple):
    """An argument has come back with a tensor whose graph spans several backward passes."""

    call: Site
    given: Value
    path: str
