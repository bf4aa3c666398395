"""Which trainable tensors did not train, and why, as the ledger has it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..._model.source import Site
from ..._report.model import Location, Stalled
from ..._trace.ledger import Ledger, Record
from ..._trace.references import Cut
from ..base import at, maybe_at

_WHY = {
    "cut": "the path to the loss ends in {}",
    "unused": "never used for the loss, as far as observed code shows",
    "dropped": "cleared before each step",
    "frozen": "frozen after training had begun",
    "no-optimizer": "in no optimizer",
    "unknown": "in no optimizer, and no write was seen on a device whose memory is never read",
    "replaced": "replaced in the model, while the optimizer holds the old ones",
    "unchanged": "stepped with a gradient, and never changed",
}


class Stall(NamedTuple):
    """Why a parameter does not train."""

    cause: str  # a key of `_WHY`
    site: Site | None = None
    cut: Cut | None = None


def few(names: list[str]) -> str:
    shown = ", ".join(f"`{name}`" for name in names[:3])
    return shown + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


def names_of(ledger: Ledger, records: list[Record] | set[Record]) -> str:
    """The first few, in the order of their models."""
    identities = {record.identity for record in records}
    names = [name for identity, name in ledger.names().items() if identity in identities]
    return few(list(dict.fromkeys(names)))


def cut_at(cut: Cut) -> list[Location | None]:
    switch = at(cut.switch, "cut", "no graph is recorded in this block") if cut.switch else None
    return [switch, at(cut.site, "cut", f"the path ends in {cut.cause}")]


def latest_step(record: Record) -> Site | None:
    return next((one.step for one in reversed(record.holders) if one.step), None)


def _of_a_stepped_one(ledger: Ledger, record: Record) -> Stall | None:
    replaced = ledger.models.replaced.get(record.identity)
    if record.freeze is not None and record.freeze.steps < ledger.steps:
        return Stall("frozen", next(iter(record.freeze.calls), None))
    if not record.is_trainable:
        return None
    if record.uses:
        is_unchanged = record.steady and not record.changed
        return Stall("unchanged", latest_step(record)) if is_unchanged else None
    if replaced is not None and not record.changed:
        return Stall("replaced", replaced[1])
    if record.cut is not None:
        return Stall("cut", record.cut[0].site, record.cut[0])
    return Stall("dropped", latest_step(record)) if record.dropped else Stall("unused")


def _stalls(ledger: Ledger) -> Iterator[tuple[int, Stall]]:
    stepped = {one.identity: one for one in ledger.every_record() if one.is_stepped}
    if not stepped or not ledger.passes:
        return
    for identity, record in stepped.items():
        if (stall := _of_a_stepped_one(ledger, record)) is not None:
            yield identity, stall
    for model in ledger.trained_models():
        trainable = {weight.identity for weight in model.parameters.values() if weight.trainable}
        for identity in trainable - stepped.keys():
            seen = ledger.records.get(identity)
            if seen is None or not seen.changed:
                is_unread = seen is not None and seen.fingerprint is None
                yield identity, Stall("unknown" if is_unread else "no-optimizer")


def grouped(ledger: Ledger) -> dict[Stall, list[int]]:
    """The identities of those that have one cause, in one place."""
    groups: dict[tuple[str, Site | None], tuple[Stall, list[int]]] = {}
    for identity, stall in _stalls(ledger):
        place = (stall.cut.switch if stall.cut else None) or stall.site
        groups.setdefault((stall.cause, place), (stall, []))[1].append(identity)
    return dict(groups.values())


def listed(ledger: Ledger) -> list[Stalled]:
    groups = grouped(ledger)
    names = ledger.names() if groups else {}
    found = []
    for stall, identities in groups.items():
        wanted = set(identities)
        own = [name for identity, name in names.items() if identity in wanted]
        why = _WHY[stall.cause].format(stall.cut.cause if stall.cut else "")
        places = cut_at(stall.cut) if stall.cut else [maybe_at(stall.site, stall.cause)]
        locations = [place for place in places if place]
        found.append(Stalled(cause=stall.cause, reason=why, names=own, locations=locations))
    return found


def follows_another(ledger: Ledger, record: Record) -> bool:
    """As a target network: it changes with no gradient, or began as a trained one's copy."""
    began = record.leaf.layout.shape, record.fingerprint
    trained = (other for other in ledger.records.values() if other.uses or other.first_passes)
    if record.fingerprint is None:  # on a GPU, where only the shapes can be compared
        trained = (other for other in trained if other.is_stepped)
    twins = (other for other in trained if other is not record)
    return record.changed or any((o.leaf.layout.shape, o.fingerprint) == began for o in twins)
