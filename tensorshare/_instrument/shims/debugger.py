"""pdb and the debuggers built on it do not stop inside tensorshare."""

from __future__ import annotations

from types import FrameType
from typing import Any

from ..._capture import Tap
from .. import deferring, gate
from .originals import Originals

_ENTRANCES = (gate.__name__, deferring.__name__, Tap.__module__)


def _is_under_a_probe(frame: FrameType | None) -> bool:
    while frame is not None:
        if frame.f_globals.get("__name__") in _ENTRANCES:
            return True
        if any(frame.f_code is function.__code__ for function in gate.Probes.entrances):
            return True  # a compiled tap has no frame
        frame = frame.f_back
    return False


def skip_probes(bdb: Any, _: Originals) -> None:
    dispatch_call = bdb.Bdb.dispatch_call

    def dispatch_unless_ours(self: Any, frame: FrameType, arg: Any) -> Any:
        return None if _is_under_a_probe(frame) else dispatch_call(self, frame, arg)

    bdb.Bdb.dispatch_call = dispatch_unless_ours
