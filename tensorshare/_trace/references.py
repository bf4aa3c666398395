"""The capture's references as the rules know them, and the plain values that are built on them."""

from __future__ import annotations

from typing import NamedTuple

from .._capture import Call, Reference
from .._capture.annotations import Batch, Cause, Copied, Cut, Gives, Link, Place
from .._model.source import Site

__all__ = ["Batch", "Call", "Cause", "Copied", "Cut", "Gives", "Link", "Place", "Reference"]


class ModelReference(NamedTuple):
    object_id: int
    origin: Reference | None
    text: str


Route = tuple[ModelReference, ...]  # the modules that a value was reached through, outermost first


class Move(NamedTuple):
    """A module's tensor would get new memory on another device, and leave the old behind.

    A parameter keeps its object, so every name for that goes along. A buffer is replaced, so only
    the module's own attribute does. Views and other references from before keep the old memory.
    """

    site: Site
    clock: int
    start: Place | None
    goal: Place
    swapped: int = 0  # the id of the tensor, if its `.data` is what changes
    module: int = 0  # the id of the one that has it under `name`
    name: str = ""

    def takes_along(self, reference: Reference) -> bool:
        if not reference.is_held:
            return False
        if self.swapped:
            return reference.object_id == self.swapped
        is_its_place = reference.link is Link.KEEP or reference.site.name == self.name
        return reference.holder == self.module and is_its_place

    def reference_behind(self, origin: Reference) -> Reference | None:
        """The one that it stems from, of those that were there at the move, if that is known."""
        for step in origin.lineage():
            if step.follows:
                continue  # it stands for the place above it
            if step.clock <= self.clock or (step.guessed and self.takes_along(step)):
                return step if step.is_held else None
            if step.guessed:
                return None
        return None
