"""Tools that read bytecode must get the user's original, one tool a file.

The shims use private names. One that no longer fits is left out, with a notice in the report.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..importing import after_import
from . import auditing, debugger, dynamo, numba, tracers
from .originals import Originals

_SHIMS: dict[str, Callable[[Any, Originals], None]] = {
    "sys": auditing.guard_hooks,
    "bdb": debugger.skip_probes,
    "numba.core.bytecode": numba.give_originals,
    "numba.cuda.core.bytecode": numba.give_originals,
    "torch._dynamo.convert_frame": dynamo.give_original_frames,
    "torch._dynamo.variables.functions": dynamo.give_original_callees,
    "torch._dynamo.eval_frame": dynamo.skip_probes,
    "torch._dynamo.trace_rules": dynamo.skip_package,
    "torch.jit.frontend": tracers.note_torchscript,
    "torch.fx._symbolic_trace": tracers.note_fx,
    "tensorflow.python.autograph.pyct.transpiler": tracers.note_autograph,
}


def attempt(name: str, notice: Callable[[str], None], shim: Any, module: Any, given: Any) -> None:
    try:
        shim(module, given)
    except (AttributeError, TypeError) as error:
        notice(f"this version of {name} is not supported, and may see rewritten code: {error}")


def install(notice: Callable[[str], None]) -> None:
    originals = Originals(notice)
    for name, shim in _SHIMS.items():
        after_import(name, functools.partial(attempt, name, notice, shim, given=originals))
