"""pandas, column by column. Blocks are read directly: a view would alter copy-on-write."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd

from .._model.layout import Layout, Trait
from . import backend_of, layout_of
from .base import NO_ANCHOR, Anchor, Backend, inherits, type_name
from .passive import attribute

_HOLDERS = ("_ndarray", "_pa_array", "_data", "_mask", "_sparse_values", "_left", "_right")


def _arrays(obj: Any) -> Iterator[Any]:
    if inherits(type(obj), pd.Index):
        stores = [attribute(obj, "_data")]
    else:
        stores = [block.values for block in attribute(obj, "_mgr").blocks]
    for store in stores:
        yield from _buffers(store)


def _buffers(store: Any) -> list[Any]:
    """The arrays under one of pandas' own, which may be made of others of its own."""
    inner = (getattr(store, name, None) for name in _HOLDERS if backend_of(store) is None)
    return [buffer for one in inner if one is not None for buffer in _buffers(one)] or [store]


def _copies_on_write() -> bool:
    """An option before pandas 3, and off by default."""
    return not pd.__version__.startswith("2.") or pd.get_option("mode.copy_on_write") is True


class Pandas(Backend):
    def claims(self, cls: type) -> bool:
        if inherits(cls, pd.RangeIndex) or inherits(cls, pd.MultiIndex):
            return False  # asking for their values would build them
        return any(inherits(cls, base) for base in (pd.DataFrame, pd.Series, pd.Index))

    def layout(self, obj: Any) -> Layout:
        name = type_name(type(obj))
        parts: list[Layout] = []
        for array in _arrays(obj):
            backend = backend_of(array)
            hidden = Layout(name, "pandas", opaque=f"{type_name(type(array))} shows no address")
            part = layout_of(array, backend) if backend else hidden
            parts.extend(part.parts or [part])
        if len(parts) == 1:
            layout = parts[0]
            if inherits(type(obj), pd.DataFrame) and len(layout.shape or ()) == 2:
                # A block holds one row for each column.
                layout.shape = (layout.shape or ())[::-1]
                layout.byte_strides = (layout.byte_strides or ())[::-1]
        else:
            dtypes = {part.dtype for part in parts}
            layout = Layout(name, "", "cpu", dtypes.pop() if len(dtypes) == 1 else None)
            layout.parts = tuple(parts)
            if not parts:
                layout.address = layout.allocation = 0
            manager = attribute(obj, "_mgr", None)
            layout.shape = None if manager is None else tuple(manager.shape[::-1])
        layout.type = name
        layout.library = "pandas"
        layout.trait = Trait.COPY_ON_WRITE if _copies_on_write() else Trait.PLAIN
        return layout

    def owner(self, obj: Any) -> Any:
        array, *others = [*islice(_arrays(obj), 2)] or [None]
        return None if others else array

    def anchor(self, obj: Any, layout: Layout) -> Anchor:
        array = next(_arrays(obj), None)
        backend = backend_of(array)
        if layout.parts or backend is None:
            return NO_ANCHOR
        held = backend.locate(array)[1]
        return Anchor(held.owner, held.dangling)


BACKEND = Pandas()
