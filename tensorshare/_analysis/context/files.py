"""What is remembered of the files that arrays are mapped from. `copies/mapped.py` works on it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._capture import Block
from ..._model.source import Site
from ..._system.mappings import Mapping
from ..._trace.allocations import Stack


class Stamp(NamedTuple):
    size: int
    time: int  # of the latest change, in nanoseconds


@dataclass(slots=True, eq=False)
class MappedFile:
    mapping: Mapping
    site: Site  # the call that mapped it
    extents: list[tuple[int, int]]  # of some arrays in it
    blocks: list[Block]  # of some too. While one of them lives, the mapping is there
    digests: list[int | None] = field(default_factory=list)  # of those
    stamp: Stamp | None = None
    is_recent: bool = False  # so a further change might leave its stamp as it is
    written: tuple[Site, Stack] | None = None  # the call that has overwritten it

    @property
    def is_there(self) -> bool:
        return any(block.is_alive() for block in self.blocks)


class Files:
    def __init__(self) -> None:
        self.mapped: list[MappedFile] = []
        self.misses: Counter[Site] = Counter()  # calls whose results were no mappings
