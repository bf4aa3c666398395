"""The ledger as a report's tables: for each optimizer, its losses against its modules."""

from __future__ import annotations

from collections.abc import Iterable

from .._model.module_paths import grouped_by_module
from .._model.source import Site
from .._report.model import Training, TrainingRow
from .._rules.base import at
from .._trace.ledger import Ledger, Optimizer, Record

MAX_TABLES, MAX_ROWS, MAX_LOSSES = 24, 16, 8
NO_OPTIMIZER = "(no optimizer)"


def tables(ledger: Ledger) -> list[Training]:
    """Of optimizers that one line makes and steps again and again, the last stands for all."""
    latest = {(one.made, one.step): one for one in ledger.optimizers if one.records}
    names = ledger.names()
    found = [_table(ledger, names, one, one.records) for one in list(latest.values())[:MAX_TABLES]]
    unheld = [one for one in ledger.records.values() if len(one.first_passes) > 1]
    unheld = [record for record in unheld if not record.holders]
    found += [_table(ledger, names, None, unheld)] if unheld else []
    return [table for table in found if table["losses"]]


def _table(
    ledger: Ledger, names: dict[int, str], optimizer: Optimizer | None, records: list[Record]
) -> Training:
    sites = {site for record in records for site in record.reached_from}
    losses = sorted(sites, key=lambda site: site.order)[:MAX_LOSSES]
    leaks = {
        (carry.left_by, record)
        for carry in ledger.carries.values()
        if carry.use.optimizer is optimizer and not carry.is_own and not carry.doubt
        for record in carry.records
    }
    rows = [
        TrainingRow(
            name=name,
            parameters=len(own),
            gradients=[_fate(loss, optimizer, own, leaks) for loss in losses],
            moved=_moved(own),
        )
        for name, own in _by_module(names, records).items()
    ]
    places = [(optimizer.made, "made"), (optimizer.step, "stepped")] if optimizer else []
    return Training(
        optimizer=optimizer.name if optimizer else NO_OPTIMIZER,
        steps=optimizer.steps if optimizer else 0,
        locations=[at(site, role) for site, role in places if site is not None],
        losses=[at(loss, "backward") for loss in losses],
        modules=rows,
    )


def _fate(
    loss: Site, optimizer: Optimizer | None, records: list[Record], leaks: set[tuple[Site, Record]]
) -> str:
    if any((loss, record) in leaks for record in records):
        return "leaked"
    if any((optimizer, loss) in record.used_from for record in records):
        return "used"
    return "reached" if any(loss in record.reached_from for record in records) else "none"


def _moved(records: list[Record]) -> str:
    changed = sum(record.changed for record in records)
    if changed:
        return "yes" if changed == len(records) else "partly"
    is_known = all(
        one.is_settled or one.steady or (one.holders and not one.uses) for one in records
    )
    return "no" if is_known else "unknown"


def _by_module(names: dict[int, str], records: Iterable[Record]) -> dict[str, list[Record]]:
    by_identity = {record.identity: record for record in records}
    named = [(name, by_identity[key]) for key, name in names.items() if key in by_identity]
    return grouped_by_module(named, MAX_ROWS)
