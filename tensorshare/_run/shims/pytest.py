"""pytest compiles test modules itself. Ours are offered as hits in its cache, so it saves none."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from types import CodeType
from typing import Any

from ..._observe.compiling import Unit

ObservedFile = Callable[[str, Callable[[Unit], CodeType]], CodeType | None]


def install(rewrite: Any, observed_file: ObservedFile) -> None:
    read_pyc, rewrite_asserts = rewrite._read_pyc, rewrite.rewrite_asserts

    def compile_test_module(unit: Unit) -> CodeType:
        def build(tree: Any) -> CodeType:
            rewrite_asserts(tree, unit.source.text.encode(), unit.source.filename)
            return unit.build(tree)

        return unit.rewrite(unit.source.parse(), build, keep_asserts=True)

    def read_or_rewrite(source: Path, *args: Any, **kwargs: Any) -> Any:
        return observed_file(str(source), compile_test_module) or read_pyc(source, *args, **kwargs)

    rewrite._read_pyc = read_or_rewrite
