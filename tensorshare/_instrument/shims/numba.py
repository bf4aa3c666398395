"""numba's `jit`, `vectorize` and `stencil`."""

from __future__ import annotations

from typing import Any

from .originals import Originals


def give_originals(bytecode: Any, originals: Originals) -> None:
    get_code_object = bytecode.get_code_object
    bytecode.get_code_object = lambda obj: originals.of(get_code_object(obj), "numba")
