"""Parameters that were tied came apart, and go on as two."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..._fixes import edits
from ..._model.source import Site
from ..._report.model import Finding
from ..._trace.events import Backward, Model, Observation, Slot
from ..base import Rule, at, suspect

Pair = tuple[str, str]


@dataclass
class Break:
    tied: Site
    broken: Model
    slots: tuple[Slot, Slot]
    backward: Site | None = None


def _ties(model: Model) -> Iterator[tuple[Pair, bool]]:
    """Each pair, and whether it is one object and not just one piece of memory."""
    first: dict[object, tuple[str, Slot]] = {}
    for path, slot in model.parameters.items():
        other, other_slot = first.setdefault(slot.memory, (path, slot))
        if other != path:
            yield (other, path), slot.identity == other_slot.identity


def _holds(one: Slot, other: Slot, is_one_object: bool) -> bool:
    return one.identity == other.identity if is_one_object else one.memory == other.memory


class BrokenTie(Rule):
    name = "broken-tie"

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._ties: dict[int, dict[Pair, tuple[Site, bool]]] = {}  # by model
        self._breaks: dict[tuple[int, Pair], Break] = {}

    def model(self, model: Model) -> None:
        ties = self._ties.setdefault(model.identity, {})
        for pair, is_one_object in _ties(model):
            ties.setdefault(pair, (model.site, is_one_object))
        for pair, (tied, is_one_object) in list(ties.items()):
            one, other = map(model.parameters.get, pair)
            key = model.identity, pair
            if one is None or other is None or _holds(one, other, is_one_object):
                self._breaks.pop(key, None)
            elif key in self._breaks:
                self._breaks[key].slots = one, other
            elif model.copied:  # parted on purpose
                del ties[pair]
            else:
                self._breaks[key] = Break(tied, model, (one, other))

    def backward(self, backward: Backward) -> None:
        for one in self._breaks.values():
            if any(slot.identity in backward.leaves for slot in one.slots):
                one.backward = one.backward or backward.site

    def _judged(self) -> Iterator[tuple[Finding, str]]:
        for (_, (first, second)), one in self._breaks.items():
            site = one.broken.site
            story = [
                at(one.tied, "tied"),
                at(site, "parted", f"`{one.broken.name}` has two tensors from here on"),
                at(one.backward, "backward", "they train apart") if one.backward else None,
            ]
            fix = edits.Fix(f"tie them again after line {site.line}: store `{first}` as `{second}`")
            found = self.finding(site, f"`{first}` and `{second}` are no longer tied", story, fix)
            if sorted(one.slots[0].shape) != sorted(one.slots[1].shape):
                yield found, "their shapes now differ, as for a new head"
            else:
                yield found, "" if one.backward else "no backward pass has reached them since"

    def conclusions(self) -> Iterator[Finding]:
        return (found for found, doubt in self._judged() if not doubt)

    def suspects(self) -> list[Finding]:
        return [suspect(found, doubt) for found, doubt in self._judged() if doubt]
