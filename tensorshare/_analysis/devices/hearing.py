"""Keeps `Races` up with the program's waits, and knows when one may have gone unheard."""

from __future__ import annotations

import sys
from collections.abc import Callable

from ..._backends import allocator
from ..._model.callee import Callee
from ..._model.ordering import Wait, WaitKind
from ..._model.vocabulary import ARRAY_PACKAGES
from ..._system.wait_log import WaitLog
from ..._trace.devices import Access, Race
from ..._trace.events import Operation
from .accesses import is_on_a_gpu
from .races import Races

TAKEN = "torch's own stream sanitizer or trace is on"
# These drive a GPU themselves, and torch does not hear them wait.
_OTHER_RUNTIMES = ("cupy", "numba.cuda", "jax", "pycuda", "warp", "tensorrt", "nvidia.dali")


def _is_an_extension(callee: Callee) -> bool:
    if callee.module.startswith("torch._ops."):  # an operator that someone has registered
        return not callee.module.endswith(".aten")
    is_known = callee.package in ARRAY_PACKAGES or callee.package in sys.stdlib_module_names
    return callee.native and not (is_known or callee.is_class or callee.observed)


class Hearing:
    def __init__(self, log: WaitLog, give_up: Callable[[str], None]) -> None:
        """`give_up` is told why, if no more waits can be heard."""
        self.log = log
        self.races = Races()
        self._give_up = give_up
        self._heard = 0
        self._releases: dict[int, int] = {}  # by device
        self._doubt = ""

    def forget(self) -> None:
        """Take all work so far for ended."""
        self.log.add(WaitKind.DEVICE_DONE)

    def catch_up(self) -> None:
        now = self.log.now()
        if now > self._heard:
            waits = self.log.between(self._heard, now)
            self.races.hear(waits or [Wait(now - 1, WaitKind.DEVICE_DONE)])
            self._heard = now

    def note_device(self, device: int) -> None:
        self._releases.setdefault(device, 0)

    def look_for_releases(self) -> None:
        """Giving memory back to the driver waits for the whole device, and is not reported."""
        counts = {device: allocator.releases(device) for device in self._releases}
        if counts != self._releases:
            self._releases = counts
            self.forget()

    def note_callee(self, callee: Callee) -> None:
        """The `query` of `torch.Event` and `torch.Stream` is in C, and cannot be wrapped."""
        if callee[:2] == ("query", "torch") and callee.native:
            self._doubt = "a `query()` may have shown that it had ended"

    def note_operation(self, operation: Operation) -> None:
        """Native code that is given a GPU's tensor can wait without going through torch."""
        callee = operation.callee
        if callee is not None and _is_an_extension(callee):
            layouts = (array.layout for value in operation.inputs for array in value.arrays())
            if any(layout and is_on_a_gpu(layout) for layout in layouts):
                self._doubt = f"`{callee.name}` may have waited for the device, which is not heard"

    def doubt(self) -> str:
        """Why a wait may have gone unheard, if one may."""
        for name in _OTHER_RUNTIMES:
            if name in sys.modules:
                return f"{name} may have waited for the device, which is not heard"
        return self._doubt

    def race_with(self, access: Access) -> Race | None:
        """What costs more to ask is asked only once there seems to be one."""
        self.catch_up()
        if self.races.race_with(access) is None:
            return None
        if not self.log.is_listening:
            self._give_up(TAKEN)
            self.forget()
        self.look_for_releases()
        self.catch_up()
        race = self.races.race_with(access)
        return None if race and race.is_reuse and not allocator.is_native() else race
