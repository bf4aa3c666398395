"""Hands the import system rewritten code for user modules, and runs shims after imports.

The loader's own `get_code` runs first, so syntax errors, warnings and `__pycache__` are Python's.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

_waiting: defaultdict[str, list[Callable[[ModuleType], None]]] = defaultdict(list)
_rewriters: list[Callable[[str, CodeType], CodeType]] = []


def after_import(name: str, action: Callable[[Any], None]) -> None:
    if name in sys.modules:
        action(sys.modules[name])
    else:
        _waiting[name].append(action)


def rewrite_imports(rewriter: Callable[[str, CodeType], CodeType]) -> None:
    _rewriters[:] = [rewriter]


def _then_shims(name: str, code: CodeType) -> CodeType:
    def run(namespace: dict[str, Any]) -> None:
        exec(code, namespace)
        for action in _waiting.pop(name, ()) if name in sys.modules else ():
            action(sys.modules[name])

    outer = compile("(0).__call__(globals())", "<frozen importlib._bootstrap>", "exec")
    return outer.replace(co_consts=tuple(run if c == 0 else c for c in outer.co_consts))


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
            code = rewriter(fullname, code)
        return _then_shims(fullname, code) if fullname in _waiting else code

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
