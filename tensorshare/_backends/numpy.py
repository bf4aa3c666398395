"""NumPy arrays."""

from __future__ import annotations

import ctypes
import zlib
from typing import Any

import numpy as np

from .._model.layout import Layout
from . import backend_of, layout_of
from .base import NO_ANCHOR, Anchor, Backend, inherits, type_name

_Array = np.ndarray
# Through the base class, so that a subclass's properties stay out of it.
_shape, _strides, _dtype, _flags, _base, _nbytes = (
    getattr(_Array, name).__get__
    for name in ("shape", "strides", "dtype", "flags", "base", "nbytes")
)
# flags.writeable warns for a result of broadcast_arrays; the raw bits do not.
_OWNS_DATA, _WRITABLE, _CONTIGUOUS = 0x4, 0x400, 0x1
# NumPy's C interface promises that the data pointer is an array's first field.
_DATA_FIELD = object.__basicsize__
_word_at = ctypes.c_size_t.from_address
_Described = tuple[str, int, tuple[tuple[str, int, int, str], ...]]  # name, size and fields
_dtypes: dict[Any, _Described] = {}


def _root(array: Any) -> tuple[Any, Any]:
    """The array that all the views lead back to, and the foreign object under it, if any."""
    while not _flags(array).num & _OWNS_DATA:
        base: Any = _base(array)
        if type(base) is not _Array:
            if type(base) is memoryview and not _released(base):
                base = base.obj if base.obj is not None else base
            elif type_name(type(base)) == "DummyArray":  # how as_strided keeps its input alive
                base = base.base
            if not inherits(type(base), _Array):
                return array, base
        array = base
    return array, None


def _released(view: memoryview) -> bool:
    try:
        return view.nbytes < 0
    except ValueError:
        return True


def _described(dtype: Any) -> _Described:
    parts = ((name, *dtype.fields[name][:2]) for name in dtype.names or ())
    fields = tuple((name, offset, part.itemsize, str(part)) for name, part, offset in parts)
    found = str(dtype), dtype.itemsize, fields
    if len(_dtypes) < 256:
        _dtypes[dtype] = found
    return found


def own_layout(array: Any, flags: int) -> Layout:
    """As if the array were all of its allocation."""
    dtype = _dtype(array)
    name, itemsize, fields = _dtypes.get(dtype) or _described(dtype)
    address = _word_at(id(array) + _DATA_FIELD).value
    kind = "ndarray" if type(array) is _Array else type_name(type(array))
    shape = _shape(array)
    strides = _strides(array)
    size = _nbytes(array)
    writable = flags & _WRITABLE != 0
    layout = Layout(
        kind, "numpy", "cpu", name, shape, strides, itemsize, address, address, size, writable
    )
    layout.fields = fields
    return layout


class NumPy(Backend):
    def claims(self, cls: type) -> bool:
        return inherits(cls, _Array)

    def layout(self, obj: Any) -> Layout:
        return self.locate(obj)[0]

    def anchor(self, obj: Any, layout: Layout) -> Anchor:
        return self.locate(obj)[1]

    def locate(self, obj: Any) -> tuple[Layout, Anchor]:
        flags = _flags(obj).num
        layout = own_layout(obj, flags)
        if flags & _OWNS_DATA:
            return layout, Anchor(id(obj))
        root, lender = _root(obj)
        if lender is None and _flags(root).num & _OWNS_DATA:
            layout.allocation = _word_at(id(root) + _DATA_FIELD).value
            layout.allocation_bytes = _nbytes(root)
            return layout, Anchor(id(root), not _inside(layout, layout))
        low, high = own_layout(root, 0).extent
        layout.allocation = low
        layout.allocation_bytes = high - low
        return layout, _borrowed(layout, root, lender) if layout.address else NO_ANCHOR

    def keeper(self, obj: Any) -> tuple[Any, Backend]:
        root, lender = _root(obj)
        backend = None if lender is None else backend_of(lender)
        return backend.keeper(lender) if backend else (root, self)

    def whereabouts(self, keeper: Any) -> object:
        return _word_at(id(keeper) + _DATA_FIELD).value, _nbytes(keeper)

    def owns_its_memory(self, keeper: Any) -> bool:
        return bool(_flags(keeper).num & _OWNS_DATA)

    def digest(self, obj: Any) -> int | None:
        """Memory that NumPy allocated for this very object needs no kernel to read it safely."""
        if type(obj) is _Array and obj.base is None:
            if obj.flags.num & (_OWNS_DATA | _CONTIGUOUS) == _OWNS_DATA | _CONTIGUOUS:
                return zlib.crc32(obj.tobytes()) if not obj.dtype.hasobject else None
        return None


def _borrowed(layout: Layout, root: Any, lender: Any) -> Anchor:
    backend = None if lender is None else backend_of(lender)
    if backend is None:
        return Anchor(id(root))
    lent = layout_of(lender, backend)
    if not lent.allocation or not _inside(layout, lent):
        # A closed or emptied buffer has let go; a wrapper of unknown shape proves nothing.
        gone = lent.library == "torch" or type_name(type(lender)) in ("mmap", "array")
        if not gone:  # it may keep many blocks alive, as one capsule does for a C structure
            return Anchor(id(root))
        return Anchor(id(lender), layout.size > 0)
    layout.allocation = lent.allocation
    layout.allocation_bytes = lent.allocation_bytes
    held = backend.anchor(lender, lent)
    return Anchor(held.owner, held.dangling)


def _inside(view: Layout, owner: Layout) -> bool:
    low, high = view.extent
    start = owner.allocation or 0
    return low == high or (start <= low and high <= start + owner.allocation_bytes)


BACKEND = NumPy()
