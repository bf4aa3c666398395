"""An allocation's views and writes as the bands of a memory map, with their words."""

from __future__ import annotations

from typing import Any, cast

from .._instrument.gate import Gate
from .._model.layout import Layout
from .._model.overlap import overlaps
from .._model.picture import runs
from .._model.source import Site
from .._observe.ledger import Map, Writes

MAX_NAMED = 3


def _shape(layout: Layout, start: int) -> str:
    first = (layout.address or start) - start
    return (
        f"{layout.dtype} {list(layout.shape or ())}, strides {layout.strides}, from byte {first:,}"
    )


def _band(site: Site, label: str, about: str, layouts: list[Layout], start: int) -> dict[str, Any]:
    drawn = [runs(layout, start) for layout in layouts]
    return {
        "file": site.source.label,
        "line": site.line,
        "expression": label,
        "about": about,
        "runs": [list(run) for covered, _ in drawn for run in covered],
        "coarse": any(coarse for _, coarse in drawn),
    }


def _few(labels: list[str]) -> str:
    more = f" and {len(labels) - MAX_NAMED} more" if len(labels) > MAX_NAMED else ""
    return ", ".join(f"`{label}`" for label in labels[:MAX_NAMED]) + more


def _relation(view: tuple[str, Layout], views: list[tuple[str, Layout]]) -> str:
    """Thin bars that only touch look as if they overlap, so it is said in words."""
    verdicts = [(other[0], overlaps(view[1], other[1])) for other in views if other is not view]
    phrases = {True: "overlaps", False: "has no byte in common with", None: "may overlap"}
    groups = {verdict: [label for label, v in verdicts if v is verdict] for verdict in phrases}
    return "; ".join(f"{phrases[v]} {_few(labels)}" for v, labels in groups.items() if labels)


def _written(site: Site, writes: Writes, start: int) -> dict[str, Any]:
    parts = list(writes.parts.values())
    about = _shape(parts[0], start)
    if len(parts) > 1:
        about = f"{len(parts)} parts, the first of them {about}"
    if not writes.exact:
        about = f"somewhere within {about}"
    if not writes.is_whole:
        about += "; more parts are not drawn"
    elif cast(Gate, site.gate).blind_until:
        about += "; sampling skipped other executions, which are not drawn"
    return _band(site, site.statement_text, about, parts, start) | {"exact": writes.exact}


def drawn(picture: Map) -> dict[str, Any]:
    views = list(picture.views.values())
    layouts = [layout for _, layout in views if layout.allocation]
    start = min((layout.allocation or 0 for layout in layouts), default=0)
    end = max(((v.allocation or 0) + v.allocation_bytes for v in layouts), default=0)
    bands = []
    for (site, _), view in picture.views.items():
        label, layout = view
        band = _band(site, label, _shape(layout, start), [layout], start)
        bands.append(band | {"relation": _relation(view, views)})
    return {
        "bytes": end - start,
        "views": bands,
        "writes": [_written(site, writes, start) for site, writes in picture.writes.items()],
        "left_out": sum(picture.left_out.values()),
    }
