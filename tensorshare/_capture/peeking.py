"""What the probe reads of the interpreter and of an array. `peeking.h` is the same in C."""

from __future__ import annotations

import ctypes
import gc
import sys
from typing import Any

_word_at = ctypes.c_size_t.from_address
_WORD = ctypes.sizeof(ctypes.c_size_t)
# NumPy's C interface fixes the order of an array's fields: the data pointer comes first, the flags
# are the seventh, and the capsule of its memory handler is the second after its weak references.
_DATA_FIELD = object.__basicsize__
_FLAGS_FIELD = _DATA_FIELD + 6 * _WORD
_HANDLER_FIELD = _FLAGS_FIELD + 3 * _WORD


def _api(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_POINTER = ctypes.c_void_p
_capsule_name = _api("PyCapsule_GetName", _POINTER, _POINTER)
_capsule_pointer = _api("PyCapsule_GetPointer", _POINTER, _POINTER, _POINTER)
_new_capsule = _api("PyCapsule_New", ctypes.py_object, _POINTER, _POINTER, _POINTER)
_hold = _api("Py_IncRef", None, ctypes.py_object)
_handlers: dict[int, tuple[int, int]] = {}  # the pointer and name in each of NumPy's own capsules

identity = id
references = sys.getrefcount
referents = gc.get_referents
new_list = list


def callers_identity() -> int:
    """The id of the frame that called the function that asks."""
    return id(sys._getframe(2))


def callers_frame() -> Any:
    return sys._getframe(2)


def caller_of(frame: Any) -> Any:
    return frame.f_back


def code_identity(frame: Any) -> int:
    return id(frame.f_code)


def frame_with(wanted: int) -> Any:
    """That same frame, from further down."""
    frame: Any = sys._getframe(2)
    while id(frame) != wanted:
        frame = frame.f_back
    return frame


def is_instance(obj: object, cls: type) -> bool:
    """`isinstance` would ask the object for its `__class__`."""
    return issubclass(type(obj), cls)


def data_pointer(array: object) -> int:
    return _word_at(id(array) + _DATA_FIELD).value


def data_pointer_at(array_id: int) -> int:
    """The caller has checked that it is alive."""
    return _word_at(array_id + _DATA_FIELD).value


def small_copy(array_id: int, nbytes: Any) -> bytes | None:
    """Only C may take this short cut: here another thread could free the array in the meantime."""
    return None


def array_flags(array: object) -> int:
    return ctypes.c_int.from_address(id(array) + _FLAGS_FIELD).value


def mark(array: object) -> Any:
    """Give an array a capsule of its own for its memory handler. None if it has no handler.

    Its reference to the capsule that it had is never released, so that the handler stays valid.
    """
    handler = _word_at(id(array) + _HANDLER_FIELD)
    shared = handler.value
    if not shared:
        return None
    if shared not in _handlers:
        old = ctypes.cast(shared, ctypes.py_object).value
        if sys.getrefcount(old) <= _ONLY_AN_ARRAYS:
            return old
        name = _capsule_name(shared)
        _handlers[shared] = _capsule_pointer(shared, name), name
    own = _new_capsule(*_handlers[shared], None)
    _hold(own)
    handler.value = id(own)
    return own


def _references_with_one_holder() -> int:
    holder = [object()]
    old = holder[0]
    return sys.getrefcount(old)


_ONLY_AN_ARRAYS = _references_with_one_holder()


def field(descriptor: Any, obj: object) -> Any:
    return descriptor.__get__(obj)
