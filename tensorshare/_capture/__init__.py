"""The only code that runs on every execution of a statement with arrays.

`records.py`, `following.py` and `probe.py` are plain Python. Where there was a compiler at install
time, `setup.py` has also built them into the module `native`, with the C types in `native.pxd`. So
the two cores have one source, and give the same findings.
"""

from __future__ import annotations

import importlib.util
import os
from typing import TYPE_CHECKING

_IS_BUILT = importlib.util.find_spec(f"{__name__}.native") is not None
IS_NATIVE = _IS_BUILT and os.environ.get("TENSORSHARE_CORE") != "python"

if TYPE_CHECKING or not IS_NATIVE:
    from .following import Capture
    from .probe import Tap
    from .records import Block, Slot, Step, Stroke, Variable
else:
    from .native import Block, Capture, Slot, Step, Stroke, Tap, Variable

__all__ = ["IS_NATIVE", "Block", "Capture", "Slot", "Step", "Stroke", "Tap", "Variable"]
