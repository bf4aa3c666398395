"""Hands the import system rewritten code for user modules, and runs shims after imports.

The loader's own `get_code` runs first, so syntax errors, warnings and `__pycache__` are Python's.
"""

from __future__ import annotations

import ast
import builtins
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from .._model.source import Source
from .units import DEFERRED, WHOLE, Recipe

Rewriter = Callable[[str, str, Recipe], CodeType | None]  # given a module's name and its file
_waiting: defaultdict[str, list[Callable[[ModuleType], None]]] = defaultdict(list)
_rewriters: list[Rewriter] = []
_capturing = threading.RLock()


def after_import(name: str, action: Callable[[Any], None]) -> None:
    if name in sys.modules:
        action(sys.modules[name])
    else:
        _waiting[name].append(action)


def rewrite_imports(rewriter: Rewriter | None) -> None:
    _rewriters[:] = [rewriter] if rewriter else []


def is_traced() -> bool:
    """Then functions are rewritten at once, so that a tracer meets no prologue."""
    monitoring = getattr(sys, "monitoring", None)
    tools = [monitoring.get_tool(number) for number in range(6)] if monitoring else []
    return bool(sys.gettrace() or sys.getprofile() or any(tools))


def _recipe_of(loader: SourceFileLoader) -> Recipe:
    compiler = getattr(loader.source_to_code, "__code__", None)
    if compiler is not None and compiler.co_filename.startswith("<frozen importlib"):
        return WHOLE if is_traced() else DEFERRED
    return Recipe(prepare=lambda _, source: _tree_compiled_by(loader, source))


def _tree_compiled_by(loader: SourceFileLoader, source: Source) -> ast.Module:
    """Import hooks such as typeguard's change the tree in `source_to_code`, and compile it there.

    The only way to that tree is to watch what they give to `compile`.
    """
    compiled: dict[CodeType, Any] = {}
    with _capturing:
        real = builtins.compile

        def watched(given: Any, *args: Any, **kwargs: Any) -> Any:
            if len(args) < 4:
                kwargs["dont_inherit"] = True  # or it would take this file's future imports
            result = real(given, *args, **kwargs)
            if type(result) is CodeType:
                compiled[result] = given
            return result

        builtins.compile = watched  # type: ignore[assignment]
        try:
            code = loader.source_to_code(source.content, source.filename)
        finally:
            builtins.compile = real
    given = compiled.get(code)
    if isinstance(given, ast.Module):
        return given
    if given != source.content:
        raise ValueError(f"{type(loader).__name__} compiles it in a way of its own")
    return source.parse()


def _then_shims(name: str, code: CodeType) -> CodeType:
    def run(namespace: dict[str, object]) -> None:
        exec(code, namespace)
        for action in _waiting.pop(name, ()) if name in sys.modules else ():
            action(sys.modules[name])

    outer = compile("'run'.__call__(globals())", "<frozen importlib._bootstrap>", "exec")
    return outer.replace(co_consts=tuple(run if c == "run" else c for c in outer.co_consts))


def install() -> None:
    original = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        try:
            code = original(self, fullname)
        except BaseException as error:  # a bare raise leaves this frame out of the traceback
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
        if code is None:
            return None
        for rewriter in _rewriters:
            code = rewriter(fullname, code.co_filename, _recipe_of(self)) or code
        return _then_shims(fullname, code) if fullname in _waiting else code

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
