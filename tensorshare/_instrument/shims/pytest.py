"""pytest compiles test modules itself. Ours are offered as hits in its cache, so it saves none."""

from __future__ import annotations

import ast
import sys
from pathlib import Path
from typing import Any

from ..._model.source import Source
from ..importing import Rewriter, is_traced
from ..units import Recipe


def install(rewrite: Any, observed_file: Rewriter) -> None:
    read_pyc = rewrite._read_pyc
    rewrite_asserts = rewrite.rewrite_asserts
    version = sys.modules["_pytest"].__version__

    def read_or_rewrite(path: Path, *args: object, **kwargs: object) -> object:
        hooks = (hook for hook in sys.meta_path if isinstance(hook, rewrite.AssertionRewritingHook))
        config = next((hook.config for hook in hooks), None)

        def with_pytests_asserts(tree: ast.Module, source: Source) -> ast.Module:
            rewrite_asserts(tree, source.text.encode(), source.filename, config)
            return tree

        tells_of_passes = config is not None and config.getini("enable_assertion_pass_hook")
        defers = not is_traced()
        recipe = Recipe(
            f"pytest {version} {defers} {tells_of_passes}", defers, with_pytests_asserts
        )
        return observed_file("", str(path), recipe) or read_pyc(path, *args, **kwargs)

    rewrite._read_pyc = read_or_rewrite
