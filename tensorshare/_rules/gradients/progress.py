"""Which trainable tensors got a gradient and changed, and why the others did not."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..._model.source import Site
from ..._trace.events import Backward, Leaf, Model, Observation, Step
from ..._trace.references import Cut

MAX_TRACKED = 65_536
WHOLE_BYTES = 8192  # up to here a fingerprint covers every byte
PATIENCE = 3  # looks at a larger tensor whose sample stays the same, before all of it is read


@dataclass
class Record:
    leaf: Leaf  # as first seen
    fingerprint: int | None
    digest: int | None = None
    looks: int = 0
    fed: bool = False
    changed: bool = False
    steady: bool = False  # every byte was the same at two looks with a step between them
    step: Site | None = None  # of an optimizer that holds it
    cut: tuple[Cut, Site] | None = None  # on its way to the loss, and the backward from that loss


class Stall(NamedTuple):
    """Why a parameter does not train."""

    cause: str  # cut, unused, no-optimizer, replaced, unchanged or unknown
    site: Site | None = None
    cut: Cut | None = None


class Progress:
    def __init__(self, run: Observation) -> None:
        self._run = run
        self.records: dict[int, Record] = {}
        self._models: dict[int, Model] = {}
        self._replaced: dict[int, tuple[str, Site]] = {}
        self._cuts: dict[Site, tuple[Cut, Site]] = {}
        self._backward_passes = 0
        self._stepped_at = 0  # when any optimizer last stepped
        self._pass_began = 0  # when the last one did before the backward passes in `_cuts`

    def model(self, model: Model) -> None:
        before = self._models.get(model.identity)
        now = {slot.identity for slot in model.parameters.values()}
        for path, slot in before.parameters.items() if before else ():
            if slot.identity not in now and len(self._replaced) < MAX_TRACKED:
                self._replaced[slot.identity] = path, model.site
        for other in list(self._models.values()):
            if any(slot.identity in now for slot in other.parameters.values()):
                if len(other.parameters) <= len(model.parameters):
                    del self._models[other.identity]  # it has become a part of this one
        for identity in now:
            self._replaced.pop(identity, None)
        if model.parameters:
            self._models[model.identity] = model

    def _look(self, leaf: Leaf) -> Record | None:
        record = self.records.get(leaf.identity)
        if record is None or record.leaf.layout.shape != leaf.layout.shape:
            if len(self.records) >= MAX_TRACKED:
                return None
            record = self.records[leaf.identity] = Record(leaf, self._run.fingerprint(leaf.layout))
        return record

    def _compare(self, record: Record, leaf: Leaf) -> None:
        if record.changed:
            return
        if record.fingerprint is None:  # on a GPU
            # `.data`, fused steps and custom kernels leave the version counter alone.
            is_written = leaf.allocation is not None and leaf.allocation.written > 0
            record.changed = is_written or leaf.version != record.leaf.version
            return
        record.changed = self._run.fingerprint(leaf.layout) != record.fingerprint
        record.looks += 1
        is_whole = leaf.layout.bytes <= WHOLE_BYTES and leaf.layout.contiguous
        if is_whole or record.changed or not record.fed:
            record.steady = is_whole and record.looks > PATIENCE
        elif record.looks > PATIENCE:
            digest = self._run.digest(leaf.layout)
            record.changed = record.digest not in (None, digest)
            record.steady = record.digest == digest
            record.digest = digest

    def backward(self, backward: Backward) -> None:
        if self._stepped_at > self._pass_began:  # an optimizer has used the earlier ones
            self._cuts.clear()
            self._pass_began = self._stepped_at
        self._cuts.update((cut.site, (cut, backward.site)) for cut in backward.cuts)
        self._backward_passes += backward.accumulates
        for leaf in backward.leaves.values() if backward.accumulates else ():
            record = self._look(leaf) if leaf.layout.type == "Parameter" else None
            if record is not None and record.step is None:
                record.fed = True
                self._compare(record, leaf)

    def step(self, step: Step) -> None:
        for leaf in step.parameters:
            record = self._look(leaf) if leaf.layout.requires_grad else None
            if record is None:
                self.records.pop(leaf.identity, None)
                continue
            if record.step is None:
                record.fed = False  # a compiled graph reaches every parameter that it was given
            record.step = step.site
            record.fed |= leaf.has_grad
            self._compare(record, leaf)
            if not record.fed and record.cut is None:
                behind = (pair for pair in self._cuts.values() if leaf.identity in pair[0].leaves)
                record.cut = min(behind, key=lambda pair: self._doubt(pair[0]), default=None)
        self._stepped_at = self._run.sampler.clock

    def _doubt(self, cut: Cut) -> tuple[bool, bool, int]:
        """A cut made for this very loss is likelier at fault than one in its stored data."""
        return cut.clock < self._pass_began, cut.explicit, -cut.clock

    def names(self) -> dict[int, str]:
        """With the model's own name in front, if several models have parameters in training."""
        models = [model for model in self._models.values() if self._is_trained(model)]
        names = {identity: path for identity, (path, _) in self._replaced.items()}
        for model in models:
            prefix = f"{model.name}." if len(models) > 1 else ""
            for path, slot in reversed(model.parameters.items()):
                names[slot.identity] = prefix + path
        for identity, record in self.records.items():
            allocation = record.leaf.allocation
            if identity not in names and record.step is not None:
                names[identity] = allocation.home.site.text if allocation else "a tensor"
        return names

    def _is_trained(self, model: Model) -> bool:
        return any(slot.identity in self.records for slot in model.parameters.values())

    def stalls(self) -> Iterator[tuple[int, Stall]]:
        held = {identity: r for identity, r in self.records.items() if r.step is not None}
        if not held or not self._backward_passes:
            return
        for identity, record in held.items():
            if identity in self._replaced and not record.changed | record.fed:
                yield identity, Stall("replaced", self._replaced[identity][1])
            elif not record.fed and record.cut is not None:
                yield identity, Stall("cut", record.cut[0].site, record.cut[0])
            elif not record.fed:
                yield identity, Stall("unused")
            elif record.steady and not record.changed:
                yield identity, Stall("unchanged", record.step)
        for model in filter(self._is_trained, self._models.values()):
            slots = {slot.identity: slot for slot in model.parameters.values() if slot.trainable}
            for identity in slots.keys() - held.keys():
                seen = self.records.get(identity)
                if seen is None or not seen.changed:
                    is_unread = seen is not None and seen.fingerprint is None
                    yield identity, Stall("unknown" if is_unread else "no-optimizer")

    def follows_another(self, identity: int) -> bool:
        """As a target network: it changes with no gradient, or began as a trained one's copy."""
        record = self.records[identity]
        began = record.leaf.layout.shape, record.fingerprint
        trained = (other for other in self.records.values() if other.fed)
        if record.fingerprint is None:  # on a GPU, where only the shapes can be compared
            trained = (other for other in trained if other.step is not None)
        return record.changed or any((o.leaf.layout.shape, o.fingerprint) == began for o in trained)
