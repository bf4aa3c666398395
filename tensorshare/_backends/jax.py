"""JAX arrays: immutable, and differentiated by transforming functions, so they carry no graph."""

from __future__ import annotations

from typing import Any

import jax

from .._model.layout import Layout, Trait, contiguous_strides
from .base import Backend, class_attribute, inherits, type_name


class Jax(Backend):
    def claims(self, cls: type) -> bool:
        return inherits(cls, jax.core.Tracer) or (
            type_name(cls) == "ArrayImpl" and class_attribute(cls, "is_deleted") is not None
        )

    def layout(self, obj: Any) -> Layout:
        if inherits(type(obj), jax.core.Tracer):
            return Layout("Tracer", "jax", requires_grad=None, opaque="a JAX tracer has no memory")
        shape, itemsize = tuple(obj.shape), obj.dtype.itemsize
        layout = Layout("jax.Array", "jax", None, str(obj.dtype), shape, None, itemsize)
        layout.writable, layout.trait = False, Trait.IMMUTABLE
        if obj.is_deleted():
            layout.opaque = "its buffer was deleted or donated"
        elif len(obj.sharding.device_set) != 1:
            layout.opaque = "it is spread over several devices"
        elif obj.on_device_size_in_bytes() < layout.bytes:
            layout.opaque = "its elements are smaller than a byte"
        else:
            (device,) = obj.sharding.device_set
            kind = {"gpu": "cuda"}.get(device.platform, device.platform)
            layout.device = "cpu" if kind == "cpu" else f"{kind}:{device.id}"
            layout.byte_strides = contiguous_strides(shape, itemsize)
            layout.address = layout.allocation = obj.unsafe_buffer_pointer()
            layout.allocation_bytes = layout.bytes
        return layout

    def owner(self, obj: Any) -> Any:
        return obj


BACKEND = Jax()
