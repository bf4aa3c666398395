"""A statement's sites as plain values, which `marshal` can store, and back again."""

from __future__ import annotations

import marshal
from collections.abc import Sequence
from typing import Any

from .._model import collector
from .._model.source import NO_LITERAL, Kind, Role, Site, Source, Span, Statement

# Most statements never run, so their sites stay packed, where the garbage collector has no work.
GateRow = tuple[Span, bytes]
_KINDS = {int(kind): kind for kind in Kind}
_ROLES = {int(role): role for role in Role}


def flatten(sites: Sequence[Site]) -> GateRow:
    """Sites refer to each other by their position in the table."""
    position: dict[Site | None, int] = {site: number for number, site in enumerate(sites)}
    position[None] = -1
    rows = tuple(
        (
            site.span,
            int(site.kind),
            int(site.role),
            site.name,
            site.variable,
            site.home,
            site.slot,
            site.keywords,
            () if site.literal is NO_LITERAL else (site.literal,),
            position[site.target],
            position[site.index],
            position[site.completes],
            position[site.parent],
            tuple([position[argument] for argument in site.arguments]),
        )
        for site in sites
    )
    packed: Any = sites[0].function, sites[0].receiver, sites[0].is_assertion, rows
    return sites[0].statement, marshal.dumps(packed)


def inflate(table: GateRow, source: Source, gate: Statement) -> list[Site]:
    """The sites that have probes, by slot."""
    statement, packed = table
    function, receiver, is_assertion, rows = marshal.loads(packed)
    sites = [Site(source, row[0], statement, function, _KINDS[row[1]]) for row in rows]
    linked: list[Site | None] = [*sites, None]
    for site, row in zip(sites, rows, strict=True):
        site.gate = gate
        site.receiver = receiver
        site.is_assertion = is_assertion
        site.role = _ROLES[row[2]]
        site.name, site.variable, site.home, site.slot, site.keywords = row[3:8]
        site.literal = row[8][0] if row[8] else NO_LITERAL
        site.target, site.index, site.completes, site.parent = [linked[n] for n in row[9:13]]
        site.arguments = tuple([sites[number] for number in row[13]])
        collector.hide(site, site.seen, site.arguments)
    return sorted((site for site in sites if site.slot >= 0), key=lambda site: site.slot)
