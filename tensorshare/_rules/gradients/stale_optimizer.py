"""An optimizer steps tensors that the model no longer uses."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..._fixes import edits
from ..._model.source import Kind, Site
from ..._report.model import Finding
from ..._trace.events import Backward, Model, Observation, Operation, Step
from ..._trace.values import Sort
from ..base import Rule, at

MAX_TRACKED = 65536


class Suspicion(NamedTuple):
    idle: set[int]
    orphans: set[int]
    backward: Site
    step: Site
    made: Site | None
    name: str


class StaleOptimizer(Rule):
    name = "stale-optimizer"

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._made: dict[int, Site] = {}
        self._cut_off: set[int] = set()  # grad-cut tells their story
        self._idle: dict[Site, frozenset[int]] = {}
        self._stepped: set[int] = set()  # held by some optimizer, with a gradient
        self._suspicions: dict[Site, Suspicion] = {}
        self._models: dict[int, Model] = {}
        self._replaced: dict[int, Site] = {}
        self._cleared: set[tuple[Site, frozenset[int]]] = set()

    def wants(self, site: Site) -> bool:
        return site.kind is Kind.CALL

    def operation(self, operation: Operation) -> None:
        result, callee = operation.result, operation.callee
        if result and result.sort is Sort.OPTIMIZER and callee and callee.is_class:
            if len(self._made) < MAX_TRACKED:
                self._made[result.object_id] = operation.site

    def model(self, model: Model) -> None:
        before = self._models.get(model.identity)
        now = {slot.identity for slot in model.parameters.values()}
        for slot in before.parameters.values() if before else ():
            if slot.identity not in now and len(self._replaced) < MAX_TRACKED:
                self._replaced[slot.identity] = model.site
                self.sampler.look_closer(model.site)
        self._models[model.identity] = model

    def backward(self, backward: Backward) -> None:
        if backward.accumulates:
            self._cut_off = {identity for cut in backward.cuts for identity in cut.leaves}
            self._cut_off -= self._replaced.keys()

    def step(self, step: Step) -> None:
        held = {leaf.identity for leaf in step.parameters}
        reached = step.backward.leaves if step.backward else {}
        if len(self._stepped) < MAX_TRACKED:
            self._stepped |= {leaf.identity for leaf in step.parameters if leaf.has_grad}
        if step.site in self._suspicions:
            return
        idle_now = frozenset(
            p.identity for p in step.parameters if p.layout.requires_grad and not p.has_grad
        )
        if idle_now - self._idle.get(step.site, frozenset()):
            self._idle[step.site] = idle_now
            self.sampler.look_closer(step.site)
        if step.backward is None or not reached:
            return
        idle = [p for p in step.parameters if p.layout.requires_grad and p.identity not in reached]
        idle = [p for p in idle if not p.has_grad and p.identity not in self._cut_off]
        orphans = [
            leaf for key, leaf in reached.items() if key not in held and key not in self._stepped
        ]
        key = step.site, frozenset(leaf.identity for leaf in idle)
        if not idle or not orphans or key in self._cleared:
            return
        if len(self._cleared) < 256:
            self._cleared.add(key)
        everything = len(idle) == sum(bool(p.layout.requires_grad) for p in step.parameters)
        if not everything:
            idle = [leaf for leaf in idle if not step.in_a_module(leaf.identity)]
            orphans = [leaf for leaf in orphans if step.in_a_module(leaf.identity)]
        ranks = [Counter(len(leaf.layout.shape or ()) for leaf in side) for side in (idle, orphans)]
        if ranks[0] & ranks[1]:
            self._stepped -= {leaf.identity for leaf in idle}  # only later steps can clear them
            self._suspicions[step.site] = Suspicion(
                {leaf.identity for leaf in idle},
                {leaf.identity for leaf in orphans},
                step.backward.site,
                step.site,
                self._made.get(step.optimizer),
                step.site.target.text
                if step.site.name == "step" and step.site.target
                else "optimizer",
            )

    def conclusions(self) -> Iterator[Finding]:
        for idle, orphans, backward, step, made, name in self._suspicions.values():
            if idle & self._stepped or orphans <= self._stepped:
                continue
            replaced = next((self._replaced[one] for one in idle if one in self._replaced), None)
            story = [
                at(made, "made", f"{len(idle)} of its tensors get no gradient") if made else None,
                at(replaced, "replaced", "the model has other tensors from here on")
                if replaced
                else None,
                at(
                    backward,
                    "backward",
                    f"it reaches {len(orphans)} tensor(s) that no optimizer steps",
                ),
                at(step, "stepped"),
            ]
            fix = edits.Fix(
                f"make `{name}` from the model's parameters after they were last replaced"
            )
            message = f"`{name}` steps tensors that the model no longer uses"
            yield self.finding(made or step, message, story, fix)
