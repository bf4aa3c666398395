"""An allocation's views and writes as the bands of a memory map, with their words."""

from __future__ import annotations

from itertools import chain
from typing import Any, cast

from .._analysis.context.maps import Band, Map
from .._instrument.gate import Gate
from .._model.layout import Layout
from .._model.overlap import overlaps
from .._model.picture import changed_runs, joined, runs
from .._model.source import Site

MAX_NAMED = 3
MAX_CHANGED_RUNS = 512
View = tuple[Site, Band]


def _shape(layout: Layout, start: int) -> str:
    first = (layout.address or start) - start
    return (
        f"{layout.dtype} {list(layout.shape or ())}, strides {layout.strides}, from byte {first:,}"
    )


def _few(labels: list[str]) -> str:
    more = f" and {len(labels) - MAX_NAMED} more" if len(labels) > MAX_NAMED else ""
    return ", ".join(f"`{label}`" for label in labels[:MAX_NAMED]) + more


def _is_known(site: Site, band: Band) -> bool:
    """Whether the band has every part that its expression ever gave."""
    return band.is_whole and not cast(Gate, site.gate).tap.uninspected_at


def _meets(one: View, other: View) -> bool | None:
    verdicts = {overlaps(a, b) for a in one[1].parts.values() for b in other[1].parts.values()}
    if True in verdicts:
        return True
    return False if None not in verdicts and _is_known(*one) and _is_known(*other) else None


def _relation(view: View, views: list[View]) -> str:
    """Thin bars that only touch look as if they overlap, so it is said in words."""
    verdicts = [(other[1].label, _meets(view, other)) for other in views if other is not view]
    phrases = {True: "overlaps", False: "has no byte in common with", None: "may overlap"}
    groups = {verdict: [label for label, v in verdicts if v is verdict] for verdict in phrases}
    return "; ".join(f"{phrases[v]} {_few(labels)}" for v, labels in groups.items() if labels)


def _about(site: Site, band: Band, start: int) -> str:
    parts = list(band.parts.values())
    about = _shape(parts[0], start)
    if len(parts) > 1:
        about = f"{len(parts)} parts, the first of them {about}"
    if not band.exact:
        about = f"somewhere within {about}"
    elif band.differences:
        about = f"the elements that changed within {about}"
    if not band.is_whole:
        about += "; more parts are not drawn"
    elif not _is_known(site, band):
        about += "; sampling skipped other executions, which are not drawn"
    return about


def _band(site: Site, band: Band, start: int) -> dict[str, Any]:
    drawn = [runs(part, start) for key, part in band.parts.items() if key not in band.differences]
    changed = (changed_runs(band.parts[key], xor, start) for key, xor in band.differences.items())
    drawn.append(joined(chain.from_iterable(changed), MAX_CHANGED_RUNS))
    return {
        "file": site.source.label,
        "line": site.line,
        "expression": band.label or site.statement_text,
        "about": _about(site, band, start),
        "runs": [list(run) for covered, _ in drawn for run in covered],
        "coarse": any(coarse for _, coarse in drawn),
    }


def drawn(picture: Map) -> dict[str, Any]:
    views = [(site, band) for (site, _), band in picture.views.items()]
    layouts = [part for _, band in views for part in band.parts.values() if part.allocation]
    start = min((layout.allocation or 0 for layout in layouts), default=0)
    end = max(((v.allocation or 0) + v.allocation_bytes for v in layouts), default=0)
    writes = picture.writes.items()
    return {
        "bytes": end - start,
        "views": [_band(*view, start) | {"relation": _relation(view, views)} for view in views],
        "writes": [_band(site, band, start) | {"exact": band.exact} for site, band in writes],
        "left_out": sum(picture.left_out.values()),
    }
