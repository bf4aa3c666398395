"""Which callees belong to a library: an installed package that `--include` could show."""

from __future__ import annotations

import sys

from ..._backends.passive import namespace
from ..._model.callee import Callee
from ..._model.vocabulary import ARRAY_PACKAGES
from ..._system.paths import installed_part
from ..context.state import State


def is_of_a_library(state: State, callee: Callee) -> bool:
    """The array libraries are none, since they declare what they write."""
    package = callee.package
    if package in ARRAY_PACKAGES or package in sys.stdlib_module_names or package == "tensorshare":
        return False
    file = namespace(sys.modules.get(callee.module)).get("__file__")
    return type(file) is str and file not in state.units and installed_part(file) is not None
