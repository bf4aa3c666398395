"""The copies that torch's operators make within themselves, as its legacy profiler shows them.

A dispatch mode sees none of those, and `torch.profiler` prints at each start. This profiler starts
and stops in microseconds. It lists each operator as it begins and ends, and each allocation.
"""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.autograd.profiler_legacy

from .._model.copies import Copy, Way

_core = torch._C._autograd
_WAYS = {
    "aten::clone": Way.CLONED,
    "aten::_to_copy": Way.CONVERTED,
    "aten::cat": Way.JOINED,
    "aten::stack": Way.JOINED,
}
_REARRANGING = ("aten::contiguous", "aten::reshape", "aten::flatten")
_STARTERS = ("_prepare_profiler", "_enable_profiler", "_enable_profiler_legacy")
_LOG_LEVELS = {"win32": ("c10.dll", "?FLAGS_caffe2_log_level@@3HA"), "darwin": ("libc10.dylib",)}
_ONLY_ERRORS = 2


def _log_level() -> ctypes.c_int:
    """Raises OSError or ValueError. The profiler would warn of each block from before its start."""
    file, *name = _LOG_LEVELS.get(sys.platform, ("libc10.so",))
    library = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / file))
    return ctypes.c_int.in_dll(library, *name or ["FLAGS_caffe2_log_level"])


def _copies_among(events: list[Any]) -> list[Copy]:
    """Each allocation that one of the copying operators made, with the outermost around that."""
    copies = []
    running: list[tuple[str, Any]] = []
    copying = -1  # the depth of the outermost one that copies
    for event in events:
        kind = event.kind()
        if kind == "push":
            name = event.name()
            if copying < 0 and name in _WAYS:
                copying = len(running)
            running.append((name, event))
        elif kind == "pop" and running:
            running.pop()
            copying = copying if copying < len(running) else -1
        elif kind == "memory_alloc" and copying >= 0:
            size = event.cpu_memory_usage() + event.cuda_memory_usage()
            copies += [_copy(running[: copying + 1], size)] if size > 0 else []
    return copies


def _copy(running: list[tuple[str, Any]], size: int) -> Copy:
    names = [name for name, _ in running if name.startswith("aten::")]
    name, event = running[-1]
    way = Way.REARRANGED if len(names) > 1 and names[-2] in _REARRANGING else _WAYS[name]
    shape = tuple(next(iter(event.shapes()), ()))
    return Copy(way, names[0].removeprefix("aten::"), size, shape)


class Profiler:
    """For one thread. torch allows one profiler at a time, so this gives way to the program's."""

    def __init__(self, give_way: Callable[[], object]) -> None:
        """Raises OSError or ValueError for a build of torch that it does not know."""
        self._level = _log_level()
        self._usual_level = self._level.value
        options = True, True, False, False, False  # shapes and memory, and nothing else
        experimental = torch._C._profiler._ExperimentalConfig()
        state = torch.autograd.ProfilerState.CPU
        self._config = torch.autograd.ProfilerConfig(state, *options, experimental)
        self.is_on = False
        for module in (torch.autograd, torch.autograd.profiler, torch.autograd.profiler_legacy):
            for name in vars(module).keys() & _STARTERS:
                setattr(module, name, _after(give_way, getattr(module, name)))

    def start(self) -> bool:
        """False while the program's own is running."""
        if not self.is_on and not _core._profiler_enabled():
            self._usual_level = self._level.value
            self._level.value = max(self._usual_level, _ONLY_ERRORS)
            self.is_on = True
            _core._enable_profiler_legacy(self._config)
        return self.is_on

    def stop(self, *, is_wanted: bool) -> list[Copy]:
        if not self.is_on:
            return []
        self.is_on = False
        threads = _core._disable_profiler_legacy()
        self._level.value = self._usual_level
        return [copy for events in threads if is_wanted for copy in _copies_among(events)]

    @staticmethod
    def is_out_of_reach() -> bool:
        """A backward pass restores the state of the profiler after each of its nodes."""
        return torch._C._current_graph_task_id() >= 0


def _after(first: Callable[[], object], function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        first()
        return function(*args, **kwargs)

    return wrapper
