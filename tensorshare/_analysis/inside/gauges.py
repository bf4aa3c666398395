"""NumPy's counter and torch's profiler, read as one."""

from __future__ import annotations

import _thread
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from ..._model.copies import Copy, Way
from ..._system import counting

if TYPE_CHECKING:
    from ..._backends.profiling import Profiler

BESIDE_A_PROFILER = (
    "--inside could not measure torch's copies while the program's own profiler was running"
)
EMPTIED_EVERY = 0.25  # seconds, since the profiler keeps every event of a long call


class Reading(NamedTuple):
    copies: list[Copy]
    is_whole: bool  # the program's own profiler did not get in the way


class Gauges:
    """They measure the main thread, from `start` to `stop`."""

    def __init__(self, notice: Callable[[str], None], empty: Callable[[], object]) -> None:
        """`empty` calls the method of that name, as soon as that is safe."""
        self._notice = notice
        self._empty = empty
        self._profiler: Profiler | None = None
        self._so_far: dict[Copy, int] = {}  # by a copy of no size, the bytes
        self._is_whole = True
        self._starts = 0
        self._has_timer = False

    def know_numpy(self) -> None:
        name = "numpy._core._multiarray_umath"
        core = sys.modules.get(name) or sys.modules[name.replace("._core", ".core")]
        counting.install(core._ARRAY_API)

    def know_torch(self, give_way: Callable[[], object]) -> None:
        from ..._backends.profiling import Profiler

        try:
            self._profiler = Profiler(give_way)
        except (OSError, ValueError) as error:
            self._notice(f"--inside cannot measure the copies of this build of torch ({error})")

    @property
    def is_out_of_reach(self) -> bool:
        return self._profiler is not None and self._profiler.is_out_of_reach()

    def start(self) -> None:
        """Or go on. What the tool itself has allocated since `stop` does not count."""
        counting.take()
        if self._profiler is None or self._profiler.is_on:
            return
        self._starts += 1
        self._is_whole = self._profiler.start()
        if not self._is_whole:
            self._notice(BESIDE_A_PROFILER)
        elif not self._has_timer:
            self._has_timer = True
            _thread.start_new_thread(self._keep_emptying, ())

    def stop(self, *, is_wanted: bool = True) -> Reading:
        allocated = counting.take()
        copies = self._profiler.stop(is_wanted=is_wanted) if self._profiler else []
        copies += [copy._replace(size=size) for copy, size in self._so_far.items()]
        copies += [Copy(Way.ALLOCATED, "", allocated)] if allocated else []
        self._so_far = {}
        return Reading(copies, self._is_whole)

    def give_way(self) -> None:
        """The program is about to start a profiler of its own."""
        if self._profiler is not None and self._profiler.is_on:
            self._put_aside(self._profiler)
            self._is_whole = False
            self._notice(BESIDE_A_PROFILER)

    def empty(self) -> None:
        profiler = self._profiler
        if profiler is not None and profiler.is_on and not profiler.is_out_of_reach():
            self._put_aside(profiler)
            profiler.start()

    def _put_aside(self, profiler: Profiler) -> None:
        for copy in profiler.stop(is_wanted=True):
            kind = copy._replace(size=0)
            self._so_far[kind] = self._so_far.get(kind, 0) + copy.size

    def _keep_emptying(self) -> None:
        """In a thread of its own, which ends when the profiler is found off."""
        while self._profiler is not None and self._profiler.is_on:
            starts = self._starts
            time.sleep(EMPTIED_EVERY)
            if starts == self._starts:
                counting.call_soon(self._empty)
        self._has_timer = False

    def after_fork(self) -> None:
        self._has_timer = False
        self.stop(is_wanted=False)
