"""Arrays whose memory is a file's, as from `torch.load(mmap=True)`, and the verdicts on them."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import PosixPath, WindowsPath

from .._model.layout import Layout
from .._model.overlap import overlaps
from .._system.mappings import Mapping, mappings_at

_ORIGIN = 1 << 40  # stands for the start of a file, since no layout has the address zero


def named_file(obj: object) -> str | None:
    """The path, if the object is one and names a file."""
    is_a_path = any(type(obj) is cls for cls in (str, PosixPath, WindowsPath))
    return str(obj) if is_a_path and os.path.isfile(str(obj)) else None


def layout_of_file(mapping: Mapping) -> Layout:
    size = mapping.end - mapping.start
    place = (size,), (1,), 1, mapping.start, mapping.start, size
    return Layout("file", "buffer", "cpu", "uint8", *place)


def why_shared(mapping: Mapping) -> str:
    return f"mapped from {os.path.basename(mapping.path)}, so a change to that file shows here"


def mapping_of(path: str, layouts: list[Layout]) -> Mapping | None:
    """One of this file, in which one of the arrays lies."""
    parts = (part for layout in layouts for part in layout.parts or [layout])
    found = mappings_at([part.address for part in parts if part.address and part.device == "cpu"])
    return next((one for one in found if os.path.samefile(one.path, path)), None)


def file_in_common(one: Layout, other: Layout) -> Mapping | None:
    """Two mappings have other addresses, and yet a write through one may show in the other."""
    if not one.address or not other.address or one.space != "cpu" or other.space != "cpu":
        return None
    found = mappings_at([one.address, other.address])
    first, second = (next((m for m in found if m.has(x.address)), None) for x in (one, other))
    if first is None or second is None or (first.path, first.inode) != (second.path, second.inode):
        return None
    one = replace(one, address=_ORIGIN + first.offset + one.address - first.start)
    other = replace(other, address=_ORIGIN + second.offset + (other.address or 0) - second.start)
    has_a_writer = first.writes_through or second.writes_through
    return first if has_a_writer and overlaps(one, other) else None
