"""NumPy arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._analysis.layout import Layout
from . import backend_of, layout_of
from .base import NO_ANCHOR, Anchor, Backend, inherits, type_name

# Through the base class, so that a subclass's properties stay out of it.
_shape, _strides, _dtype, _flags, _base, _nbytes, _interface = (
    getattr(np.ndarray, name).__get__
    for name in ("shape", "strides", "dtype", "flags", "base", "nbytes", "__array_interface__")
)
# flags.writeable warns for a result of broadcast_arrays; the raw bits do not.
_OWNS_DATA, _WRITABLE = 0x4, 0x400
_dtype_names: dict[Any, str] = {}


def _root(array: Any) -> tuple[Any, Any]:
    """The array that all the views lead back to, and the foreign object under it, if any."""
    while True:
        base: Any = None if _flags(array).num & _OWNS_DATA else _base(array)
        if type(base) is memoryview and not _released(base):
            base = base.obj if base.obj is not None else base
        elif type_name(type(base)) == "DummyArray":  # how as_strided keeps its input alive
            base = base.base
        if not inherits(type(base), np.ndarray):
            return array, base
        array = base


def _released(view: memoryview) -> bool:
    try:
        return view.nbytes < 0
    except ValueError:
        return True


def _own_layout(array: Any) -> Layout:
    dtype = _dtype(array)
    name = _dtype_names.get(dtype)
    if name is None:
        name = str(dtype)
        if len(_dtype_names) < 256:
            _dtype_names[dtype] = name
    return Layout(
        type_name(type(array)),
        "numpy",
        "cpu",
        name,
        _shape(array),
        _strides(array),
        dtype.itemsize,
        _interface(array)["data"][0],
        writable=bool(_flags(array).num & _WRITABLE),
    )


class NumPy(Backend):
    def claims(self, cls: type) -> bool:
        return inherits(cls, np.ndarray)

    def layout(self, obj: Any) -> Layout:
        layout = _own_layout(obj)
        root, lender = _root(obj)
        if lender is None and _flags(root).num & _OWNS_DATA:
            start = layout.address if root is obj else _interface(root)["data"][0]
            layout.allocation, layout.allocation_bytes = start, _nbytes(root)
            return layout
        backend = None if lender is None else backend_of(lender)
        lent = layout_of(lender, backend) if backend else None
        if lent and lent.allocation and _inside(layout, lent):
            layout.allocation, layout.allocation_bytes = lent.allocation, lent.allocation_bytes
        else:
            low, high = _own_layout(root).extent
            layout.allocation, layout.allocation_bytes = low, high - low
        return layout

    def anchor(self, obj: Any, layout: Layout) -> Anchor:
        if not layout.address:
            return NO_ANCHOR
        root, lender = _root(obj)
        # A weak reference to an array that owns its data makes resize() raise; a view is safe.
        witness = None if _flags(obj).num & _OWNS_DATA else obj
        if _flags(root).num & _OWNS_DATA:
            inside = root is obj or _inside(layout, layout)
            return Anchor(id(root), witness, inside, not inside)
        backend = None if lender is None else backend_of(lender)
        if backend is None:
            return Anchor(id(root), witness)
        lent = layout_of(lender, backend)
        if not lent.allocation or not _inside(layout, lent):
            # A closed or emptied buffer has let go; a wrapper of unknown shape proves nothing.
            gone = lent.library == "torch" or type_name(type(lender)) in ("mmap", "array")
            return Anchor(id(lender), witness, dangling=gone and layout.size > 0)
        held = backend.anchor(lender, lent)
        return Anchor(held.owner, witness, held.readable, held.dangling)


def _inside(view: Layout, owner: Layout) -> bool:
    low, high = view.extent
    start = owner.allocation or 0
    return low == high or (start <= low and high <= start + owner.allocation_bytes)


BACKEND = NumPy()
