"""The only code that runs on every execution of a statement with arrays.

The files in `stamp.COMPILED` are plain Python. Where there was a compiler at install time,
`setup.py` has also built them into the module `native`, with C types from their annotations. So the
two cores have one source, and give the same findings.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
from typing import TYPE_CHECKING

from .stamp import stamp

_NATIVE = f"{__name__}.native"


def _is_current() -> bool:
    """A clone that was installed as editable keeps its compiled core when the source moves on."""
    try:
        return getattr(importlib.import_module(_NATIVE), "STAMP", None) == stamp()
    except (ImportError, AttributeError):  # it asks for a name that has gone
        return False


_IS_BUILT = importlib.util.find_spec(_NATIVE) is not None
_IS_WANTED = _IS_BUILT and os.environ.get("TENSORSHARE_CORE") != "python"
IS_NATIVE = _IS_WANTED and _is_current()
IS_STALE = _IS_WANTED and not IS_NATIVE

if TYPE_CHECKING or not IS_NATIVE:
    from .entering import Entrance
    from .following import Capture, key_of
    from .probe import Tap
    from .records import Block, Call, Cell, Entry, Reference, Routine, Run, Slot, Variable
else:
    from .native import (
        Block,
        Call,
        Capture,
        Cell,
        Entrance,
        Entry,
        Reference,
        Routine,
        Run,
        Slot,
        Tap,
        Variable,
        key_of,
    )

__all__ = ["IS_NATIVE", "IS_STALE", "Block", "Call", "Capture", "Cell", "Entry", "Reference"]
__all__ += ["Entrance", "Routine", "Run", "Slot", "Tap", "Variable", "key_of"]
