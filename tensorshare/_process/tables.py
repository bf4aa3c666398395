"""The observer's rows and maps as the tables of a report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from .._analysis.context.maps import Map
from .._analysis.context.table import Mutation, Row, Table
from .._model.source import Site
from .._report.model import Library, Report, by_interest
from .maps import drawn


def _place(site: Site) -> dict[str, Any]:
    return {
        "file": site.source.label,
        "line": site.line,
        "column": site.source.character_column(*site.span[:2]),
        "function": site.function,
        "expression": site.text,
    }


def _callers(row: Row) -> dict[str, Any]:
    lines = (row.callers or Counter()).most_common()
    callers = [{"file": file, "line": line, "observed": n} for (file, line), n in lines]
    return {"called_from": callers} if callers else {}


def _conversion(row: Row) -> dict[str, Any]:
    return {
        **_place(row.site),
        "source": {"expression": row.source_text, **row.source.as_dict()},
        "result": row.result.as_dict(),
        "memory": str(row.memory),
        "gradient": str(row.gradient),
        "reason": row.reason,
        "device_dependent": row.depends_on_device,
        "count": row.count,
        "observed": row.observed,
        "estimated": row.is_estimate,
        "bytes_copied": row.bytes_copied,
        **_callers(row),
    }


def _traced(rows: list[Row]) -> list[str]:
    """A notice for each function that ran on JAX's tracers, which have no memory to compare."""
    sites = {(r.site.source, r.site.function): r.site for r in rows if r.source.type == "Tracer"}
    return [
        f"could not see into `{site.function}` ({site.source.label}) where JAX ran it"
        for site in sites.values()
    ]


def _mutation(found: Mutation) -> dict[str, Any]:
    counts = {"count": found.count, "observed": found.observed}
    estimated = found.observed < found.count
    return {**_place(found.site), "argument": found.argument, **counts, "estimated": estimated}


def _allocation(picture: Map) -> dict[str, Any]:
    found = _place(picture.born) | drawn(picture)
    if picture.title:
        found["title"] = picture.title
    if picture.is_harmed:
        found["harmed"] = True
    if picture.beside is not None:
        found["beside"] = _allocation(picture.beside)
    return found


def _libraries(table: Table) -> Iterator[Library]:
    for package, library in table.libraries.items():
        site = library.site
        yield Library(
            package=package,
            file=site.source.label,
            line=site.line,
            changed=library.has_changed,
            models=library.has_models,
        )


def fill(report: Report, table: Table) -> None:
    rows = sorted(table.rows.values(), key=lambda row: row.site.order)
    report["conversions"] = [_conversion(row) for row in rows]
    report["mutations"] = [_mutation(found) for found in table.mutations.values()]
    report["allocations"] = [_allocation(picture) for picture in table.maps.listed.values()]
    if table.libraries:
        report["libraries"] = by_interest(_libraries(table))
    if table.maps.not_listed:
        report["maps_left_out"] = len(table.maps.not_listed)
    report["notices"] += _traced(rows)
