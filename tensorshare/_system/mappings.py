"""Which file lies behind an address. Only Linux tells, so elsewhere none is found."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from .._model.faults import suppressed

_TABLE = Path("/proc/self/maps")


class Mapping(NamedTuple):
    start: int
    end: int
    path: str
    inode: int
    offset: int  # in the file, of its first byte
    writes_through: bool  # a write to this memory changes the file

    def has(self, address: int | None) -> bool:
        return address is not None and self.start <= address < self.end

    def status(self) -> os.stat_result | None:
        """None once its path names another file, or none."""
        with suppressed(OSError):
            found = os.stat(self.path)
            return found if found.st_ino == self.inode else None
        return None


def mappings_at(addresses: list[int]) -> list[Mapping]:
    """Those of files that still have their names."""
    lines: list[bytes] = []
    with suppressed(OSError):
        lines = _TABLE.read_bytes().splitlines()
    found = []
    for line in lines:
        start, end = (int(bound, 16) for bound in line[: line.index(b" ")].split(b"-"))
        if not any(start <= address < end for address in addresses):
            continue
        _, rights, offset, _, inode, *path = os.fsdecode(line).split(maxsplit=5)
        writes_through = "w" in rights and "s" in rights
        mapping = Mapping(start, end, "".join(path), int(inode), int(offset, 16), writes_through)
        if mapping.inode and mapping.status() is not None:
            found.append(mapping)
    return found
