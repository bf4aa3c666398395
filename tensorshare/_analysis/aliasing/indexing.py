"""Which bytes of an array a subscript names."""

from __future__ import annotations

from dataclasses import replace

from ..._model.layout import Layout
from ..._model.overlap import field_of, indexed
from ..._trace.values import Value


def selected(array: Value, index: Value) -> Layout | None:
    """None where that is no regular pattern, or is not known."""
    layout = array.layout
    if layout is None or index.plain is None or layout.library == "pandas" or layout.is_wrapped:
        return None
    if layout.fields and layout.shape == () and type(index.plain) is int:  # a record's nth field
        names = [name for name, *_ in layout.fields]
        return field_of(layout, names[index.plain]) if index.plain in range(len(names)) else None
    if type(index.plain) is str:
        return field_of(layout, index.plain)
    if index.site.parent is not None and index.site.parent.is_through_flat:
        if not layout.contiguous:
            return None
        layout = replace(layout, shape=(layout.size,), byte_strides=(layout.itemsize,))
    return indexed(layout, index.plain if type(index.plain) is tuple else (index.plain,))
