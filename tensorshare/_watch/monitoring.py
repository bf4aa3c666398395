"""Line events from `sys.monitoring`, where each tool has a channel of its own. Python 3.12 on."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

_EVENTS = {
    "LINE": "line",
    "JUMP": "line",  # a loop on one line
    "PY_START": "call",
    "PY_RESUME": "call",
    "PY_THROW": "call",
    "PY_RETURN": "return",
    "PY_YIELD": "return",
    "PY_UNWIND": "return",
}
_SPARE_IDS = (4, 3, 5, 2)  # debuggers take 0, and coverage tools 1


class Monitoring:
    def __init__(self, step: Callable[[FrameType, str], None]) -> None:
        self._step = step
        self._api: Any = vars(sys)["monitoring"]
        self._tool = 0

    def _callback(self, event: str) -> Callable[..., None]:
        return lambda *_: self._step(sys._getframe(1), event)

    def start(self, frame: FrameType) -> None:
        free = [number for number in _SPARE_IDS if self._api.get_tool(number) is None]
        if not free:
            raise RuntimeError("other tools have taken every spare id of sys.monitoring")
        self._tool = free[0]
        self._api.use_tool_id(self._tool, "tensorshare")
        wanted = 0
        for name, event in _EVENTS.items():
            number = getattr(self._api.events, name)
            self._api.register_callback(self._tool, number, self._callback(event))
            wanted |= number
        self._api.set_events(self._tool, wanted)

    def stop(self, frame: FrameType) -> None:
        self._api.set_events(self._tool, 0)
        self._api.free_tool_id(self._tool)
