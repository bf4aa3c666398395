"""For `discarded-result`: statements about gradients that ran, and did nothing."""

from __future__ import annotations

import difflib
from collections.abc import Iterator

from ..._fixes import edits
from ..._model.source import Role
from ..._trace.events import Operation
from ..._trace.ledger import Ledger
from ..._trace.values import Sort
from ..base import Judged, Rule, at

CLIPPINGS = 3
FLAG = "requires_grad"


def sets_no_flag(store: Operation) -> bool:
    """A module has no such flag, and a tensor takes any other spelling for a new attribute."""
    owner, value = store.receiver, next(iter(store.arguments), None)
    if owner is None or value is None or value.plain is not False:
        return False
    if owner.sort is Sort.MODULE:
        return store.name == FLAG and not owner.site.is_receiver
    is_close = bool(difflib.get_close_matches(store.name.lower(), [FLAG], cutoff=0.9))
    return owner.is_parameter and store.name != FLAG and is_close and store.name[0] != "_"


def unfrozen(rule: Rule, ledger: Ledger, store: Operation) -> Iterator[Judged]:
    """Only if what it was to freeze has then been trained."""
    owner, site = store.receiver, store.site
    assert owner is not None and site.target is not None
    edges = (array.layout.edge for array in owner.arrays() if array.layout)
    records = [ledger.records.get(edge.number) for edge in edges if edge is not None]
    if any(record and record.uses and record.is_trainable for record in records):
        story = [at(site, "stored", f"torch never reads `{site.name}` of a {owner.type}")]
        fix = edits.replace(site, f"{site.target.code}.{FLAG}_(False)", span=site.statement)
        if len(edits.targets_of(store.arguments[0].site)) != 1:
            fix = edits.Fix(fix.text)
        yield rule.finding(site, f"this does not freeze `{owner.text}`", story, fix), ""


def idle_clippings(rule: Rule, ledger: Ledger) -> Iterator[Judged]:
    for (site, _), times in ledger.clippings.items():
        is_idle = times >= CLIPPINGS and (site, True) not in ledger.clippings
        if is_idle and site.role is Role.DISCARDED:  # or else it is there to measure
            story = [at(site, "dropped", "no gradient is waiting for a step here")]
            fix = edits.Fix("clip after backward, and before the step")
            yield rule.finding(site, "this clipping reaches no step", story, fix), ""
