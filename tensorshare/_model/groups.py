"""Which of many layouts touch each other, by sorting addresses instead of trying all pairs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .layout import Layout
from .overlap import is_dense, overlaps

Span = tuple[str, int, int, int, Layout]  # device, low, high, index, part


def _spans(layouts: Sequence[Layout], whole_allocation: bool) -> list[Span]:
    spans = []
    for index, layout in enumerate(layouts):
        for part in layout.parts or [layout]:
            if part.address:
                low, high = part.extent
                if whole_allocation and part.allocation:
                    low, high = part.allocation, part.allocation + part.allocation_bytes
                spans.append((part.space, low, high, index, part))
    return sorted(spans, key=lambda span: (span[0], span[1], -span[2], span[3]))


def overlapping_pairs(layouts: Sequence[Layout], split: int) -> Iterator[tuple[int, int]]:
    """Pairs of one index below `split` and one from it on whose extents meet."""
    active: tuple[list[Span], list[Span]] = [], []
    for span in _spans(layouts, whole_allocation=False):
        device, low, _, index, _ = span
        side = index >= split
        others = active[not side]
        others[:] = [other for other in others if other[0] == device and other[2] > low]
        for other in others:
            yield (other[3], index) if side else (index, other[3])
        active[side].append(span)


def allocations(layouts: Sequence[Layout]) -> Iterator[tuple[int, list[tuple[int, Layout]]]]:
    """Each allocation's size, and the (index, part) pairs that lie in it."""
    group: list[tuple[int, Layout]] = []
    where, start, end = "", 0, 0
    for device, low, high, index, part in _spans(layouts, whole_allocation=True):
        if device != where or low >= end:
            if group:
                yield end - start, group
            group, where, start, end = [], device, low, high
        end = max(end, high)
        group.append((index, part))
    if group:
        yield end - start, group


def overlapping_indices(layouts: Sequence[Layout]) -> set[int]:
    """Those layouts that have a byte in common with at least one other."""
    spans = _spans(layouts, whole_allocation=False)
    # Columns of a matrix all have crossing extents; their addresses modulo the pitch do not.
    pitch = _common_pitch([span[4] for span in spans])
    if pitch:
        folded = [(d, low % pitch, low % pitch + _run(p), i, p) for d, low, _, i, p in spans]
        if all(span[2] <= pitch for span in folded):
            spans = sorted(folded, key=lambda span: span[:2])
    found: set[int] = set()
    lonely: list[Span] = []
    matched: list[Span] = []
    for span in spans:
        device, low, _, index, part = span
        lonely = [s for s in lonely if s[0] == device and s[2] > low and s[3] not in found]
        hits = [s for s in lonely if s[3] != index and overlaps(s[4], part) is not False]
        while matched and (matched[-1][0] != device or matched[-1][2] <= low):
            matched.pop()
        if hits or any(
            s[2] > low and s[3] != index and overlaps(s[4], part) is not False
            for s in reversed(matched)
        ):
            found.update([index], (s[3] for s in hits))
            matched += [*hits, span]
        else:
            lonely.append(span)
    return found


def _run(layout: Layout) -> int:
    """The extent of one step along the widest axis."""
    pairs = zip(layout.byte_strides or (), layout.shape or (), strict=False)
    inner = sorted((abs(step), length) for step, length in pairs if length > 1)[:-1]
    return layout.itemsize + sum(step * (length - 1) for step, length in inner)


def _common_pitch(layouts: Sequence[Layout]) -> int:
    pitches = {
        max((abs(s) for s, n in zip(p.byte_strides or (), p.shape or (), strict=False) if n > 1))
        for p in layouts
        if not is_dense(p)
    }
    return pitches.pop() if len(pitches) == 1 and not any(map(is_dense, layouts)) else 0
