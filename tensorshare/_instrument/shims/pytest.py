"""pytest compiles test modules itself. Ours are offered as hits in its cache, so it saves none."""

from __future__ import annotations

import ast
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from ..._model.faults import OWN_FOLDER
from ..._model.source import Source
from ..importing import Rewriter, is_traced
from ..units import Recipe


def install(rewrite: Any, observed_file: Rewriter) -> None:
    read_pyc = rewrite._read_pyc
    rewrite_asserts = rewrite.rewrite_asserts
    version = sys.modules["_pytest"].__version__

    def with_pytests_asserts(tree: ast.Module, source: Source) -> ast.Module:
        rewrite_asserts(tree, source.text.encode(), source.filename)
        return tree

    def read_or_rewrite(path: Path, *args: object, **kwargs: object) -> object:
        if str(path).startswith(OWN_FOLDER):  # pytest would compile all of a plugin's package anew
            return SourceFileLoader(path.stem, str(path)).get_code(path.stem)
        defers = not is_traced()
        recipe = Recipe(f"pytest {version} {defers}", defers, with_pytests_asserts)
        return observed_file("", str(path), recipe) or read_pyc(path, *args, **kwargs)

    rewrite._read_pyc = read_or_rewrite
