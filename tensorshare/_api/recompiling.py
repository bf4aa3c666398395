"""Gives a function that is already defined the rewritten form of its code."""

from __future__ import annotations
import __future__

import ast
import inspect
import linecache
from types import CodeType, FunctionType
from typing import Any

from .._instrument.deferring import Later
from .._instrument.units import Recipe, is_observed, nested_code
from .._model.source import CELLS, Source, no_syntax_warnings
from .._process.session import Session

_rewritten: dict[tuple[str, str], CodeType | None] = {}


def _flags(code: CodeType) -> int:
    return code.co_flags & __future__.annotations.compiler_flag | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT


def _compile(tree: ast.Module, code: CodeType) -> CodeType:
    with no_syntax_warnings():
        return compile(tree, code.co_filename, "exec", _flags(code), dont_inherit=True)


def _is_text_of(code: CodeType, source: Source) -> bool:
    """The file may have been edited since. A shell compiles each statement by itself."""
    try:
        tree = source.parse()
        holder = next(s for s in tree.body if (s.end_lineno or 0) >= code.co_firstlineno)
        forms = tree, ast.Module([holder], [])
        return any(code in nested_code(_compile(form, code)) for form in forms)
    except (SyntaxError, ValueError, StopIteration):
        return False


def observe(function: Any, session: Session) -> CodeType | None:
    """The function's code with probes in it, or None where there is no source text for it."""
    inner = inspect.unwrap(getattr(function, "__func__", function))
    if not isinstance(inner, FunctionType):
        return None
    for constant in inner.__code__.co_consts:
        if isinstance(constant, Later):
            constant.load()
    code = inner.__code__
    filename = code.co_filename
    if is_observed(code):
        return code
    linecache.checkcache(filename)
    text = "".join(linecache.getlines(filename, inner.__globals__))
    label = session.scope.label(filename)
    source = Source(
        filename, text, "cell" if "ipykernel_" in label or "<ipython" in label else label
    )
    if source.label == "cell":
        source.namespace = CELLS
    if not _is_text_of(code, source):
        return None
    if (filename, text) not in _rewritten:
        _rewritten[filename, text] = session.observed(source, Recipe(flags=_flags(code)))
    module = _rewritten[filename, text]
    same = [
        other
        for other in (nested_code(module) if module else ())
        if (other.co_qualname, other.co_firstlineno) == (code.co_qualname, code.co_firstlineno)
        if other.co_freevars == code.co_freevars and other.co_flags == code.co_flags
    ]
    if len(same) != 1:
        return None
    inner.__code__ = same[0]
    return same[0]
