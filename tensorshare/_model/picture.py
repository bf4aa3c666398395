"""Layouts laid over their allocations: the runs of bytes that they cover, and an SVG of them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from html import escape

from .layout import Layout, format_bytes
from .overlap import same_allocation

MAX_RUNS = 64


def runs(layout: Layout, origin: int) -> tuple[list[tuple[int, int]], bool]:
    """(start, length) pairs from `origin`, and whether gaps too fine to draw were filled in."""
    if not layout.size or layout.address is None:
        return [], False
    pairs = zip(layout.byte_strides or (), layout.shape or (), strict=False)
    axes = sorted((abs(step), count) for step, count in pairs if count > 1)
    starts, length, coarse = [layout.extent[0] - origin], layout.itemsize, False
    while axes:
        step, count = axes[0]
        pieces = 1
        for _, outer in axes:
            pieces *= outer
        if step > length and pieces <= MAX_RUNS:
            break
        coarse |= step > length
        length += step * (count - 1)
        del axes[0]
    for step, count in axes:
        starts = [start + step * i for i in range(count) for start in starts]
    return [(start, length) for start in sorted(set(starts))], coarse


def changed_runs(layout: Layout, difference: int, origin: int) -> list[tuple[int, int]]:
    """The elements, or fields of records, in which some byte differs.

    `difference` has a byte for each in the layout's extent, which is zero if that stayed the same.
    """
    low, high = layout.extent
    period = math.gcd(*layout.byte_strides or ())
    period = period if period >= layout.itemsize else layout.itemsize
    units = [(offset, size) for _, offset, size, _ in layout.fields] or [(0, layout.itemsize)]

    def unit_at(position: int) -> tuple[int, int]:
        inside = position % period
        around = (unit for unit in units if unit[0] <= inside < unit[0] + unit[1])
        offset, size = next(around, (inside, 1))
        return position - inside + offset, size

    found = []
    for differing in re.finditer(rb"[^\0]+", difference.to_bytes(high - low, "little")):
        first, _ = unit_at(differing.start())
        last, size = unit_at(differing.end() - 1)
        found.append((low - origin + first, last + size - first))
    return found


def joined(pieces: Iterable[tuple[int, int]], most: int) -> tuple[list[tuple[int, int]], bool]:
    """Runs that touch become one. If too many are left, the finest gaps are filled in too."""
    ordered = sorted(pieces)
    gap = 0
    while True:
        found: list[tuple[int, int]] = []
        for start, length in ordered:
            if found and start <= sum(found[-1]) + gap:
                first, so_far = found[-1]
                found[-1] = first, max(so_far, start + length - first)
            else:
                found.append((start, length))
        if len(found) <= most:
            return found, gap > 0
        ordered, gap = found, 2 * gap + 1


def draw(views: Sequence[tuple[str, Layout]]) -> str:
    """One bar for each allocation, with a row beneath it for each view."""
    groups: list[list[tuple[str, Layout]]] = []
    for label, layout in views:
        for part in layout.parts or [layout]:
            if part.allocation:
                group = next((g for g in groups if same_allocation(g[0][1], part)), None)
                if group is None:
                    groups.append(group := [])
                group.append((label, part))
    rows: list[str] = []

    def row(label: str, boxes: list[tuple[float, float]], style: str) -> None:
        y = 22 * len(rows)
        shapes = "".join(
            f'<rect x="{160 + 400 * x:.1f}" y="{y + 3}" width="{max(400 * width, 1):.1f}" '
            f'height="14" {style}/>'
            for x, width in boxes
        )
        rows.append(f'<text y="{y + 15}" fill="currentColor">{escape(label)}</text>{shapes}')

    for group in groups[:8]:
        low = min(layout.allocation or 0 for _, layout in group)
        size = max((v.allocation or 0) + v.allocation_bytes for _, v in group) - low or 1
        row(f"allocation, {format_bytes(size)}", [(0, 1)], 'fill="none" stroke="currentColor"')
        for label, layout in group[:16]:
            boxes = [(start / size, length / size) for start, length in runs(layout, low)[0]]
            row(label, boxes, 'fill="#3b82c4"')
    return (
        f'<svg role="img" aria-label="memory map" width="564" height="{22 * len(rows)}" '
        f'font-size="12">{"".join(rows)}</svg>'
    )
