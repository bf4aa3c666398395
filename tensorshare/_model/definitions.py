"""What an audit needs to know of a function's text."""

from __future__ import annotations

import ast
import builtins
import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from . import effects
from .syntax import FUNCTIONS, words_in

_BUILTINS = frozenset(dir(builtins))
_BINDERS = (*FUNCTIONS, ast.ClassDef, ast.alias, ast.ExceptHandler, ast.pattern)
_BINDING_FIELDS = ("name", "asname", "rest")


class Definition(NamedTuple):
    """Only plain values, so that it can lie among the constants of rewritten code."""

    name: str  # qualified by the classes and functions around it
    line: int
    parameters: Sequence[str]
    receiver: str  # what a method calls its own object
    keywords: str  # the name of its `**kwargs`
    held: Sequence[str]  # the parameters that still name their arguments when a call ends
    resumed: Sequence[str]  # those, and any that it only updates, as by `+=`
    globals: Sequence[str]  # the variables of its module that it uses
    declared: dict[str, str]  # by the kind of effect
    is_generator: bool = False
    digest: str = ""  # of its code, whatever its layout, comments and docstring


def is_hidden(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def parameters_of(arguments: ast.arguments) -> list[ast.arg]:
    every = (*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs)
    return [argument for argument in (*every, arguments.kwarg) if argument is not None]


def define(
    function: ast.FunctionDef, name: str, receiver: str, not_globals: Collection[str]
) -> Definition:
    """`not_globals` has the variables of the functions around it, and the names of code."""
    bound: Counter[str] = Counter()
    updated: Counter[str] = Counter()
    used: dict[str, None] = {}
    for statement in function.body:
        for node in ast.walk(statement):
            if isinstance(node, ast.Name):
                used[node.id] = None
                bound[node.id] += not isinstance(node.ctx, ast.Load)
            elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                updated[node.target.id] += 1
            elif isinstance(node, _BINDERS):
                bound.update(getattr(node, field, None) or "" for field in _BINDING_FIELDS)
    own = function.args
    parameters = [parameter.arg for parameter in parameters_of(own)]
    gathered = [parameter.arg for parameter in (own.vararg, own.kwarg) if parameter]
    decorators = {word for decorator in function.decorator_list for word in words_in(decorator)}
    docstring = ast.get_docstring(function, clean=False) or ""
    return Definition(
        name=name,
        line=function.lineno,
        parameters=parameters,
        receiver=receiver,
        keywords=own.kwarg.arg if own.kwarg else "",
        held=[one for one in parameters if not bound[one] and one not in gathered],
        resumed=[one for one in parameters if bound[one] == updated[one]],
        globals=[one for one in used if one not in not_globals and one not in _BUILTINS],
        declared=effects.declared_by(function.name, docstring, decorators),
        digest=_digest_of(function.name, [own, *function.body[bool(docstring) :]]),
    )


def top_level_digest(module: ast.Module) -> str:
    """Of the statements that lie outside its functions and classes."""
    body = module.body[ast.get_docstring(module, clean=False) is not None :]
    return _digest_of("", [one for one in body if not isinstance(one, (*FUNCTIONS, ast.ClassDef))])


def _digest_of(name: str, parts: Sequence[ast.AST]) -> str:
    """Level by level, since a long expression would exhaust the stack."""
    words = [name]
    for part in parts:
        for node in ast.walk(part):
            values = (value for _, value in ast.iter_fields(node))
            words.append(type(node).__name__)
            words += [repr(value) for value in values if isinstance(value, str | int | float)]
    return f"{zlib.crc32(' '.join(words).encode(errors='replace')):08x}"


def does_something(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """Not so a stub or an abstract method, which no test is expected to run."""
    for statement in function.body:
        is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        if not is_text and not isinstance(statement, ast.Pass | ast.Raise):
            return True
    return False


def is_a_wrapper(function: ast.FunctionDef) -> bool:
    """It takes whatever it is given, as one that a decorator puts around many functions does."""
    own = function.args
    named = [parameter.arg for parameter in (*own.posonlyargs, *own.args)]
    return own.vararg is not None and own.kwarg is not None and len(named) <= 1


def functions_in(block: list[ast.stmt], prefix: str = "") -> list[str]:
    """The qualified names of a module's functions and methods."""
    found = []
    for statement in block:
        if isinstance(statement, FUNCTIONS) and does_something(statement):
            found.append(prefix + statement.name)
        elif isinstance(statement, ast.ClassDef):
            found += functions_in(statement.body, f"{prefix}{statement.name}.")
    return found
