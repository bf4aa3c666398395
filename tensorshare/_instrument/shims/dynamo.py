"""`torch.compile` and strict `torch.export`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import Any

from ..._capture import IS_NATIVE, Entrance, Tap
from ..boundaries import Boundary
from ..deferring import Later
from ..gate import Gate, Probes
from .originals import Originals, on_arguments

_READER = "torch.compile"

_RUN_BY_PROBES = (
    *("_analysis", "_audit", "_backends", "_capture", "_instrument"),
    *("_model", "_rules", "_system", "_trace"),
)


def give_original_frames(convert_frame: Any, originals: Originals) -> None:
    def with_original(code: Any, *rest: Any) -> tuple[Any, ...]:
        return originals.of(code, _READER), *rest

    on_arguments(convert_frame, "_compile", with_original)
    if hasattr(convert_frame, "compile_frame"):  # export enters here
        on_arguments(convert_frame, "compile_frame", with_original)


def give_original_callees(functions: Any, originals: Originals) -> None:
    get_code = functions.UserFunctionVariable.get_code
    functions.UserFunctionVariable.get_code = lambda self: originals.of(get_code(self), _READER)


def skip_probes(eval_frame: Any, _: Originals) -> None:
    """When Dynamo gives up on a frame, it goes on to compile what that frame calls."""
    skip(eval_frame, (Gate.first_run, Later.load, Later.twin, Later.adopt, Boundary.first_call))
    skip(
        eval_frame,
        Boundary.entrances if IS_NATIVE else (Entrance.enter, Entrance.give, Entrance.leave),
    )
    skip(eval_frame, Probes.entrances if IS_NATIVE else (Tap.begin, Tap.see, Tap.note, Tap.glance))


def skip(eval_frame: Any, functions: Iterable[Any], *, alone: bool = False) -> None:
    """Keep Dynamo out of these functions and, unless `alone`, out of what they call."""
    for function in functions:
        if hasattr(eval_frame, "FrameAction"):
            actions = eval_frame.FrameAction
            strategy = eval_frame.FrameExecStrategy(
                actions.SKIP, actions.DEFAULT if alone else actions.SKIP
            )
            eval_frame.set_code_exec_strategy(function.__code__, strategy)
        else:  # older versions skip single frames; `skip_package` covers what these call
            eval_frame.skip_code(function.__code__)


def skip_package(trace_rules: Any, _: Originals) -> None:
    if not hasattr(sys.modules["torch"]._C._dynamo.eval_frame, "_FrameAction"):
        package = sys.modules[__name__.partition(".")[0]]
        for folder in _RUN_BY_PROBES:
            trace_rules.SKIP_DIRS.append(os.path.join(package.__path__[0], folder, ""))
        trace_rules._recompile_re()
