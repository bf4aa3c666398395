"""A copy or an allocation that a call has made within itself."""

from __future__ import annotations

import enum
from typing import NamedTuple


class Way(enum.Enum):
    REARRANGED = enum.auto()  # into contiguous order
    CONVERTED = enum.auto()  # to another dtype or device
    JOINED = enum.auto()
    CLONED = enum.auto()
    ALLOCATED = enum.auto()  # by NumPy, where a copy cannot be told from a result


class Copy(NamedTuple):
    way: Way
    operator: str  # the outermost of torch's that was running
    size: int  # in bytes
    shape: tuple[int, ...] = ()  # of what was copied
