"""The part of the ledger about models: what each holds now, and which statements changed that."""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass

from .._model.source import Site
from .parameters import Model, Weight

MAX_REPLACED = 65_536
Pair = tuple[str, str]


@dataclass
class Tie:
    """Two paths of one model that have had the same weights."""

    made: Site
    is_one_object: bool  # and not just one piece of memory
    weights: tuple[Weight, Weight]
    parted: Model | None = None  # as the statement that parted them left it
    backward: Site | None = None  # the first to reach either of them since


def _pairs_in(model: Model) -> Iterator[tuple[Pair, tuple[Weight, Weight]]]:
    first: dict[object, tuple[str, Weight]] = {}
    for path, weight in model.parameters.items():
        other_path, other = first.setdefault(weight.memory, (path, weight))
        if other_path != path:
            yield (other_path, path), (other, weight)


def _still_holds(tie: Tie) -> bool:
    one, other = tie.weights
    return one.identity == other.identity if tie.is_one_object else one.memory == other.memory


class Models:
    def __init__(self) -> None:
        self.latest: dict[int, Model] = {}  # those with parameters, by their ids
        self.replaced: dict[int, tuple[str, Site]] = {}  # the path that a tensor had, until there
        self.thawed: set[int] = set()  # tensors that were frozen, and were made trainable
        self.ties: dict[int, dict[Pair, Tie]] = {}  # by model

    def note(self, model: Model) -> None:
        now = {weight.identity: weight for weight in model.parameters.values()}
        before = self.latest.get(model.identity)
        for path, weight in before.parameters.items() if before else ():
            present = now.get(weight.identity)
            if present is None and len(self.replaced) < MAX_REPLACED:
                self.replaced[weight.identity] = path, model.site
            elif present is not None and present.trainable and not weight.trainable:
                self.thawed.add(weight.identity)
        for other in list(self.latest.values()):
            if all(weight.identity in now for weight in other.parameters.values()):
                del self.latest[other.identity]  # it has become a part of this one
        for identity in now:
            self.replaced.pop(identity, None)
        if model.parameters:
            self.latest[model.identity] = model
        self._follow_ties(model)

    def _follow_ties(self, model: Model) -> None:
        ties = self.ties.get(model.identity, {})
        for pair, (one, other) in _pairs_in(model):
            ties.setdefault(pair, Tie(model.site, one.identity == other.identity, (one, other)))
        for (first, second), tie in list(ties.items()):
            if first not in model.parameters or second not in model.parameters:
                tie.parted = None
                continue
            tie.weights = model.parameters[first], model.parameters[second]
            if _still_holds(tie):
                tie.parted = tie.backward = None
            elif tie.parted is None and model.copied:  # parted on purpose
                del ties[first, second]
            elif tie.parted is None:
                tie.parted = model
        if ties:
            self.ties[model.identity] = ties

    def note_backward(self, site: Site, reached: Container[int]) -> None:
        for _, tie in self.every_tie():
            if tie.parted and any(weight.identity in reached for weight in tie.weights):
                tie.backward = tie.backward or site

    def every_tie(self) -> Iterator[tuple[Pair, Tie]]:
        for ties in self.ties.values():
            yield from ties.items()
