"""Compilers that read source text or run on proxies. They need no help, only a notice."""

from __future__ import annotations

from typing import Any

from .originals import Originals, on_arguments


def _note(owner: Any, name: str, position: int, reader: str, originals: Originals) -> None:
    def note(*args: Any) -> None:
        for function in args[position : position + 1]:
            originals.of(getattr(function, "__code__", None), reader)

    on_arguments(owner, name, note)


def note_torchscript(frontend: Any, originals: Originals) -> None:
    _note(frontend, "get_jit_def", 0, "TorchScript", originals)


def note_fx(symbolic_trace: Any, originals: Originals) -> None:
    _note(symbolic_trace.Tracer, "create_args_for_root", 1, "torch.fx", originals)


def note_autograph(transpiler: Any, originals: Originals) -> None:
    _note(transpiler.PyToPy, "transform_function", 1, "tf.function", originals)
