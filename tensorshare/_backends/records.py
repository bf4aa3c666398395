"""One record of a structured NumPy array. Unlike any other element, it is a view."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._model.layout import Layout, Trait
from .base import NO_ANCHOR, Anchor, Backend, inherits, type_name
from .numpy import BACKEND as ARRAYS
from .numpy import own_layout


def _array_under(record: Any) -> Any:
    """None for one that has its own bytes."""
    base = np.void.base.__get__(record)
    return base if inherits(type(base), np.ndarray) else None


class Records(Backend):
    lends_from_arrays = True

    def claims(self, cls: type) -> bool:
        return inherits(cls, np.void)

    def layout(self, obj: Any) -> Layout:
        return self.locate(obj)[0]

    def anchor(self, obj: Any, layout: Layout) -> Anchor:
        return self.locate(obj)[1]

    def locate(self, obj: Any) -> tuple[Layout, Anchor]:
        name, array = type_name(type(obj)), _array_under(obj)
        if array is None:
            return Layout(name, "numpy", "cpu", shape=(), trait=Trait.PRIVATE), NO_ANCHOR
        whole, anchor = ARRAYS.locate(array)
        layout = own_layout(np.generic.__array__(obj), 0)
        layout.type = name
        layout.allocation = whole.allocation
        layout.allocation_bytes = whole.allocation_bytes
        layout.writable = whole.writable
        return layout, anchor

    def owner(self, obj: Any) -> Any:
        return _array_under(obj)

    def keeper(self, obj: Any) -> tuple[Any, Backend]:
        array = _array_under(obj)
        return (obj, self) if array is None else ARRAYS.keeper(array)


BACKEND = Records()
