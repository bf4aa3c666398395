"""What the probe reads of the interpreter and of an array. `peeking.h` is the same in C."""

from __future__ import annotations

import ctypes
import sys
from typing import Any

_word_at = ctypes.c_size_t.from_address
# NumPy's C interface promises that the data pointer is an array's first field.
_DATA_FIELD = object.__basicsize__

identity = id
references = sys.getrefcount


def callers_identity() -> int:
    """The id of the frame that called the function that asks."""
    return id(sys._getframe(2))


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


def field(descriptor: Any, obj: object) -> Any:
    return descriptor.__get__(obj)
