"""Where an array's elements lie, as plain values."""

from __future__ import annotations

import enum
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

Region = tuple[str | None, int | None, tuple[int, ...] | None, tuple[int, ...] | None, int]
_ADDRESSED_DEVICES = ("cpu", "cuda", "xpu", "arrow device")


class Trait(enum.StrEnum):
    """The one thing about an object's memory that addresses do not show."""

    PLAIN = "plain"
    OBJECTS = "objects"  # a list or scalar: no buffer at all
    PRIVATE = "private"  # has a buffer that it shows to nobody
    IMMUTABLE = "immutable"  # the library promises that the value never changes
    COPY_ON_WRITE = "copy-on-write"  # copies before its own writes
    LAZY_COPY = "lazy copy"  # both sides copy before any write


class Edge(NamedTuple):
    """Identifies a tensor in its autograd graph."""

    kind: str  # "node", "leaf", or "no_grad" for a view made under it
    number: int  # the node's sequence number, or the tensor's identity
    output: int = 0
    name: str = ""


@dataclass(slots=True)
class Layout:
    """One array-like object at one moment. Holds no reference to the object or its data."""

    type: str
    library: str
    device: str | None = None
    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    byte_strides: tuple[int, ...] | None = None
    itemsize: int = 0
    address: int | None = None
    allocation: int | None = None
    allocation_bytes: int = 0
    writable: bool | None = None
    requires_grad: bool | None = False
    is_leaf: bool | None = None
    grad_fn: str | None = None
    edge: Edge | None = None
    trait: Trait = Trait.PLAIN
    opaque: str | None = None  # why there is no address
    parts: tuple[Layout, ...] = ()  # the buffers of a table or a chunked array
    fields: tuple[tuple[str, int, int, str], ...] = ()  # of a record: name, offset, size, dtype
    is_wrapped: bool = False  # it is that of the tensors inside a wrapper, whose indices differ

    @property
    def size(self) -> int:
        return math.prod(self.shape) if self.shape is not None else 0

    @property
    def bytes(self) -> int:
        return sum(p.bytes for p in self.parts) if self.parts else self.size * self.itemsize

    @property
    def strides(self) -> tuple[float, ...] | None:
        """Steps in elements, for every library, so that two layouts read side by side."""
        if self.byte_strides is None:
            return None
        return tuple(self._in_elements(step) for step in self.byte_strides)

    @property
    def offset(self) -> float | None:
        """Elements from the start of the allocation to the first element."""
        if self.address is None or self.allocation is None:
            return None
        return self._in_elements(self.address - self.allocation)

    @property
    def has_handle(self) -> bool:
        """Its pointer, as on MPS, is a buffer's handle plus an offset, and not an address."""
        return (self.device or "cpu").partition(":")[0] not in _ADDRESSED_DEVICES

    @property
    def space(self) -> str:
        """Two addresses can be compared only if this is equal. CUDA has one for all devices."""
        device = self.device or ""
        if device == "cpu":
            return device
        if self.has_handle:
            return f"{device} {self.allocation}"
        return "cuda" if device.startswith("cuda") else device

    @property
    def region(self) -> Region:
        """Equal for two objects that put the same bytes at the same indices."""
        return self.device, self.address, self.shape, self.byte_strides, self.itemsize

    @property
    def extent(self) -> tuple[int, int]:
        """The lowest address covered, and one past the highest."""
        low = high = self.address or 0
        shape = self.shape
        if shape is None or 0 in shape:
            return low, high
        for axis, step in enumerate(self.byte_strides or ()):
            if step < 0:
                low += (shape[axis] - 1) * step
            else:
                high += (shape[axis] - 1) * step
        return low, high + self.itemsize

    @property
    def contiguous(self) -> bool:
        expected, shape, axis = self.itemsize, self.shape or (), 0
        for step in (self.byte_strides or ())[::-1]:
            axis -= 1
            if step != expected and shape[axis] != 1:
                return 0 in shape
            expected *= shape[axis]
        return True

    @property
    def made_under_no_grad(self) -> bool:
        """Such a view says that it requires grad, and never gets one."""
        return self.edge is not None and self.edge.kind == "no_grad"

    def _in_elements(self, distance: int) -> float:
        whole, rest = divmod(distance, self.itemsize or 1)
        return distance / self.itemsize if rest else whole

    def as_dict(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in PUBLIC_FIELDS}
        return {k: list(v) if isinstance(v, tuple) else v for k, v in fields.items()}


PUBLIC_FIELDS = (
    "type",
    "device",
    "dtype",
    "shape",
    "strides",
    "offset",
    "address",
    "bytes",
    "writable",
    "requires_grad",
    "is_leaf",
    "grad_fn",
)


def contiguous_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    strides = []
    for length in reversed(shape):
        strides.append(itemsize)
        itemsize *= max(length, 1)
    return tuple(reversed(strides))


def format_bytes(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.95:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"
