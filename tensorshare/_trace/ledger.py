"""The ledger of training: one record for each leaf tensor, backward pass and optimizer.

A gradient's life has three kinds of event. A backward pass adds to it, a step uses it, and the
program clears it. The ledger notes them for every tensor that an optimizer holds, at every pass and
every step. Tensors in no optimizer can only be reached through the graph, so their records grow at
the passes that are inspected. The rules on training ask their questions of these records.
"""

from __future__ import annotations

import enum
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from .._model.source import Kind, Site
from .models import Models
from .parameters import Leaf, Model
from .references import Cut


@dataclass(eq=False, slots=True)
class Optimizer:
    kind: str  # the name of its class
    is_torchs: bool  # torch defines that class
    made: Site | None = None
    records: list[Record] = field(default_factory=list)
    step: Site | None = None  # the latest
    steps: int = 0
    zeroed_at: tuple[Site, ...] = ()  # the calls of `zero_grad` that cover it, the latest last
    cleared_after: int = 0  # the passes that had begun when its own `zero_grad` last ran
    loaded_at: Site | None = None  # the latest `load_state_dict`
    # How many steps came after so many passes from their own backward line, which none has used:
    discards: Counter[tuple[Site, int]] = field(default_factory=Counter)
    mismatch: Mismatch | None = None
    shares_state: tuple[Optimizer, int] | None = None  # with that one, since so many of its steps

    @property
    def name(self) -> str:
        """What the program calls it, where a call shows that."""
        store = self.made.gate.sites[-1] if self.made else None
        if (
            store is not None
            and store.kind >= Kind.BIND
            and self.made in (store.target, *store.arguments)
        ):
            return store.text
        return self.expression.text if self.expression else self.kind

    @property
    def expression(self) -> Site | None:
        """The `optimizer` of `optimizer.step()` or `scaler.step(optimizer)`."""
        step = self.step
        if step is None or step.name != "step" or step.target is None:
            return None
        given = next(iter(step.arguments), None)
        for site in (given, step.target):
            kinds = site.seen.kinds if site is not None else ()
            if any(kind == self.kind or kind.endswith("Optimizer") for kind in kinds):
                return site
        return None


@dataclass(eq=False, slots=True)
class Pass:
    """One call of backward that adds to gradients."""

    site: Site
    number: int
    users: dict[Optimizer, int]  # those that stepped with it, and how many passes had run by then
    read_at: Site | None = None  # where the program took the gradient of an input from it


class Use(NamedTuple):
    """A step that used a gradient. With no optimizer, the program updated the tensor itself."""

    optimizer: Optimizer | None
    site: Site
    number: int  # steps that run inside one another share it
    passes: int  # how many had run by then


class Source(enum.Enum):
    """Where a parameter's first values came from."""

    PROGRAM = enum.auto()  # observed code made it, with torch's constructors alone
    UNKNOWN = enum.auto()  # a library, a copy or a pickle, so it may have been trained before
    LOADED = enum.auto()


class Hiding(NamedTuple):
    """A model holds a tensor in a place that `parameters()` does not list."""

    model: int
    path: str  # of the tensor, from the model
    attribute: str
    container: str  # the type of that attribute
    holds_modules: bool


@dataclass(eq=False, slots=True)
class Freeze:
    """Tensors that had been training stopped requiring grad."""

    clock: int  # when the latest of them was noticed
    steps: int  # of all optimizers, by then
    calls: tuple[Site, ...] = ()  # each statement that did it, before the calls that led there
    is_a_switch: bool = False  # it made others trainable
    is_kept: bool = False  # the outermost call gave the frozen module, for another name


@dataclass(eq=False, slots=True)
class Record:
    leaf: Leaf  # as first seen
    fingerprint: int | None  # of its values then; None on a GPU
    counters: tuple[int | None, int] = (None, 0)  # which stand in for that on a GPU
    holders: tuple[Optimizer, ...] = ()
    source: Source = Source.UNKNOWN
    born: tuple[Site, ...] = ()  # the statement that made it, then the calls that led there
    hiding: Hiding | None = None
    is_evaluating: bool = False  # its module is in eval mode

    # Its gradient as it is now:
    mark: tuple[int, int] | None = None  # the id and the version of `.grad`, at the latest look
    passes: tuple[Pass, ...] = ()  # those that have added to it since it was cleared
    use: Use | None = None  # the latest step that has used it since then
    is_watched: bool = False  # it has outlived a step before, so steps look at it more closely
    is_known_nonzero: bool = False
    shown_clearings: int = 0  # passes that found it cleared, with another mark
    cleared_in_place: int = 0  # looks at which its counter had moved, and it was all zero
    blank_looks: int = 0  # looks at which only its bytes showed a clearing

    # What has become of its gradients:
    reached_from: set[Site] = field(default_factory=set)
    used_from: set[tuple[Optimizer, Site]] = field(default_factory=set)
    first_passes: tuple[Pass, ...] = ()  # for one in no optimizer
    uses: int = 0
    used_at: int = 0  # the number of the latest step that used one
    idle_steps: int = 0  # in a row, in which it had none
    cleared_unused: int = 0
    dropped: int = 0  # steps that found it cleared, where a pass had filled it just before
    dropped_from: Site | None = None
    read_at: Site | None = None  # the program took its gradient there
    is_data_taken: bool = False  # and somewhere its `.data`, which has a counter of its own
    is_only_scored: bool = True  # each loss was linear in it, as an actor's is in its critic
    cut: tuple[Cut, Site] | None = None  # on its way to the loss, and the backward from that loss

    # Its values:
    changed: bool = False
    steady: bool = False  # every byte was the same at two looks with a step between them
    is_settled: bool = False  # every byte was compared when the rules last asked
    looks: int = 0
    digest: int | None = None
    latest: object = None  # a fingerprint or version, from the latest look that took one
    is_trainable: bool = True
    freeze: Freeze | None = None
    drifts: bool = False  # steps have moved it since it was frozen

    @property
    def identity(self) -> int:
        return self.leaf.identity

    @property
    def is_stepped(self) -> bool:
        """An optimizer that holds it has taken a step."""
        return any(optimizer.steps for optimizer in self.holders)


class Mismatch(NamedTuple):
    """An optimizer's tensors got no gradient from a pass that reached others, which none holds."""

    idle: list[Record]
    orphans: list[Record]
    backward: Site
    step: int  # its number

    @property
    def has_lasted(self) -> bool:
        has_woken = any(record.used_at >= self.step for record in self.idle)
        return not has_woken and not all(record.uses for record in self.orphans)


@dataclass(eq=False, slots=True)
class Carry:
    """A step used a gradient that had already served something else, and was not cleared."""

    use: Use
    left_by: Site  # the backward that made it
    served: Use  # the step that it was made for
    is_own: bool  # that step used it on these very tensors
    added_by: tuple[Site, ...]  # the passes since then that were meant for this step
    records: set[Record]
    doubt: str = ""
    times: int = 0  # each after another backward pass
    counted_at: int = -1


class Ledger:
    def __init__(self, models: Models) -> None:
        self.records: dict[int, Record] = {}  # by identity
        self.gone: list[Record] = []  # of dead tensors whose identities others have taken
        self.optimizers: list[Optimizer] = []
        self.models = models
        self.carries: dict[object, Carry] = {}
        self.clippings: Counter[tuple[Site, bool]] = Counter()  # by whether a gradient was waiting
        self.has_unseen_zeroings = False  # `_foreach_zero_` has run on tensors that are not known
        self.passes = 0
        self.steps = 0

    def every_record(self) -> list[Record]:
        return [*self.gone, *self.records.values()]

    def trained_models(self) -> list[Model]:
        """Those of which a backward pass or an optimizer has met a parameter."""
        return [
            model
            for model in self.models.latest.values()
            if any(weight.identity in self.records for weight in model.parameters.values())
        ]

    def names(self) -> dict[int, str]:
        """Of every tensor, in its model's order. The model's name leads if several are trained."""
        models = self.trained_models()
        prefixes = {model.identity: f"{model.name}." for model in models if len(models) > 1}
        names: dict[int, str] = {}
        for model in models:
            for path, weight in model.parameters.items():
                names.setdefault(weight.identity, prefixes.get(model.identity, "") + path)
        for identity, (path, _) in self.models.replaced.items():
            names.setdefault(identity, path)
        for record in self.every_record():
            hiding, allocation = record.hiding, record.leaf.allocation
            if hiding is not None:
                names[record.identity] = prefixes.get(hiding.model, "") + hiding.path
            elif record.identity not in names:
                names[record.identity] = allocation.home.site.text if allocation else "a tensor"
        return names
