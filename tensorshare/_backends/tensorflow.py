"""TensorFlow: `tf.Tensor` is immutable, and `tf.Variable` points at a tensor that it may update."""

from __future__ import annotations

from typing import Any

import tensorflow as tf
from tensorflow.python.eager import record
from tensorflow.python.framework.ops import EagerTensor

from .._model.layout import Layout, Trait, contiguous_strides
from .base import Backend, inherits
from .buffers import address_and_length


def _is_variable(obj: Any) -> bool:
    return inherits(type(obj), tf.Variable)


def _is_recorded(obj: Any) -> bool:
    """Whether an open GradientTape would record an operation on this."""
    if _is_variable(obj):
        if obj.trainable and record.could_possibly_record():
            return True
        obj = obj.handle
    return bool(record.should_record_backprop([obj]))


class TensorFlow(Backend):
    def claims(self, cls: type) -> bool:
        return inherits(cls, tf.Tensor) or inherits(cls, tf.Variable)

    def layout(self, obj: Any) -> Layout:
        variable = _is_variable(obj)
        layout = Layout("tf.Variable" if variable else "tf.Tensor", "tensorflow")
        layout.dtype, layout.writable = obj.dtype.name, variable
        layout.trait = Trait.COPY_ON_WRITE if variable else Trait.IMMUTABLE
        if not tf.executing_eagerly() or not (variable or type(obj) is EagerTensor):
            layout.opaque, layout.requires_grad = "a graph tensor has no memory yet", None
            return layout
        layout.shape, layout.itemsize = tuple(obj.shape), obj.dtype.size
        layout.requires_grad = _is_recorded(obj)
        if "CPU" not in obj.device:
            layout.opaque = "TensorFlow shows no address for device memory"
        elif not obj.dtype.is_numeric and not obj.dtype.is_bool:
            layout.opaque = f"{layout.dtype} elements have no fixed size"
        else:
            layout.device = "cpu"
            layout.byte_strides = contiguous_strides(layout.shape, layout.itemsize)
            layout.address, layout.allocation_bytes = address_and_length(self._value(obj))
            layout.allocation = layout.address
        return layout

    def _value(self, obj: Any) -> Any:
        """Dropped at once: while a value read from a variable lives, the next update copies."""
        if not _is_variable(obj):
            return obj
        with record.stop_recording():
            return tf.raw_ops.ReadVariableOp(resource=obj.handle, dtype=obj.dtype)

    def owner(self, obj: Any) -> Any:
        # A variable in copy-on-read mode hands out a copy, which is gone by now.
        return None if _is_variable(obj) else obj

    def reaches(self, result: Any, source: Layout, source_object: Any = None) -> bool | None:
        if source.library != "tensorflow" or _is_variable(result) or not _is_recorded(result):
            return False
        # A tape says that it recorded the result, but not from what. In a conversion that the
        # observer saw, the source is the input.
        return True if source_object is None else None


BACKEND = TensorFlow()
