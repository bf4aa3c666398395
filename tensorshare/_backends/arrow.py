"""Apache Arrow arrays, tables, tensors and buffers, all immutable by contract."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from .._model.layout import Layout, Trait
from .base import Backend, inherits, type_name
from .buffers import BUFFERS

_FLOATS = {"halffloat": "float16", "float": "float32", "double": "float64"}


def _span(buffer: Any, dtype: str = "uint8", itemsize: int = 1, first: int = 0) -> Layout:
    layout = Layout("Buffer", "arrow", "cpu" if buffer.is_cpu else "arrow device", dtype)
    layout.shape, layout.byte_strides, layout.itemsize = (buffer.size,), (itemsize,), itemsize
    layout.address = buffer.address + first * itemsize
    layout.allocation, layout.allocation_bytes = buffer.address, buffer.size
    return layout


def _parts(obj: Any) -> Iterator[Layout]:
    if isinstance(obj, pa.Buffer):
        yield _span(obj)
    elif isinstance(obj, pa.Tensor):
        yield BUFFERS.layout(obj)
    elif isinstance(obj, pa.Table | pa.RecordBatch | pa.ChunkedArray):
        for piece in obj.chunks if isinstance(obj, pa.ChunkedArray) else obj.columns:
            yield from _parts(piece)
    elif pa.types.is_primitive(obj.type) and obj.type.bit_width >= 8 and obj.buffers()[1]:
        name = str(obj.type)
        values = _span(
            obj.buffers()[1], _FLOATS.get(name, name), obj.type.bit_width // 8, obj.offset
        )
        values.shape = (len(obj),)
        yield values
    else:
        yield from (_span(buffer) for buffer in obj.buffers() if buffer is not None)


class Arrow(Backend):
    def claims(self, cls: type) -> bool:
        kinds = pa.Array, pa.ChunkedArray, pa.Table, pa.RecordBatch, pa.Tensor, pa.Buffer
        return any(inherits(cls, kind) for kind in kinds)

    def layout(self, obj: Any) -> Layout:
        parts = tuple(_parts(obj))
        layout = parts[0] if len(parts) == 1 else Layout("", "", "cpu", parts=parts)
        if not parts:
            layout.address = layout.allocation = 0
        layout.type, layout.library = f"pyarrow.{type_name(type(obj))}", "arrow"
        layout.writable = isinstance(obj, pa.Buffer) and obj.is_mutable
        layout.trait = Trait.PLAIN if layout.writable else Trait.IMMUTABLE
        return layout

    def owner(self, obj: Any) -> Any:
        return obj


BACKEND = Arrow()
