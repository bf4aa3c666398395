"""`torch.compile` and strict `torch.export`."""

from __future__ import annotations

from typing import Any

from ..._observe.gate import Gate
from .originals import Originals, on_arguments

_READER = "torch.compile"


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
    skip = eval_frame.FrameAction.SKIP
    for probe in (Gate.begin, Gate.see, Gate.note):
        eval_frame.set_code_exec_strategy(probe.__code__, eval_frame.FrameExecStrategy(skip, skip))
