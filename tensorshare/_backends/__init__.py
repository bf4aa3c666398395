"""Live object to `Layout`, one library a file.

A back end is imported only when the program shows an instance of one of its library's types, so
tensorshare never imports a framework that the program did not.
"""

from __future__ import annotations

import importlib
import weakref
from typing import Any

from .._model.faults import reraise_if_programs
from .._model.layout import Layout
from .base import Backend, module_of, type_name, weak_entry
from .buffers import BUFFERS, exports_buffer

_BY_PACKAGE = {
    "torch": ["torch"],
    "numpy": ["numpy", "records"],
    "jax": ["jax"],
    "jaxlib": ["jax"],
    "tensorflow": ["tensorflow"],
    "pandas": ["pandas"],
    "pyarrow": ["arrow"],
    "PIL": ["pillow"],
}
# Keyed by id, because hashing a class can run its metaclass and holding it keeps it alive.
_by_type: dict[int, tuple[Backend | None, weakref.ref[type]]] = {}


def backend_of(obj: Any) -> Backend | None:
    """The back end for an object, found without running any code of the user's."""
    cls = type(obj)
    known = _by_type.get(id(cls))
    if known is None:
        known = _by_type[id(cls)] = _find(obj), weak_entry(cls, _by_type)
    return known[0]


def _find(obj: Any) -> Backend | None:
    cls = type(obj)
    packages = [module_of(base).partition(".")[0] for base in type.__dict__["__mro__"].__get__(cls)]
    names = dict.fromkeys(name for package in packages for name in _BY_PACKAGE.get(package, ()))
    for name in names:
        try:
            backend: Backend = importlib.import_module(f"{__name__}.{name}").BACKEND
            if backend.claims(cls):
                return backend
        except (AttributeError, ImportError):
            continue  # the library is still being imported, and has made no arrays yet
    if names:
        return None
    from .foreign import FOREIGN, is_a_cuda_array

    if not is_a_cuda_array(cls) and exports_buffer(obj):  # CuPy offers one, and then refuses it
        return BUFFERS
    return FOREIGN if FOREIGN.claims(cls) else None


def layout_of(obj: Any, backend: Backend) -> Layout:
    """Never raises: an object that cannot be read has no address, and says why."""
    try:
        return backend.layout(obj)
    except RecursionError:
        raise
    except Exception as error:
        return unreadable(obj, error)


def unreadable(obj: object, error: Exception) -> Layout:
    reraise_if_programs(error)
    name = type_name(type(obj))
    cause = str(error).partition("\n")[0][:80]
    return Layout(name, "", requires_grad=None, opaque=f"{name} shows no layout: {cause}")
