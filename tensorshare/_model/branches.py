"""What a variable would have been given, had the program taken another branch."""

from __future__ import annotations

import ast
from functools import lru_cache

from . import syntax
from .source import Site
from .vocabulary import ALWAYS_COPIES


@lru_cache(maxsize=4096)
def is_new_on_another_branch(variable: Site) -> bool:
    """As `r` is in `r = b if x0 is None else b - A @ x0`.

    A write to `r` cannot be meant for `b`, since on the other branch it reaches nobody. That does
    not follow if the choice is an option (`if inplace`), if it asks about the shared value itself
    (`if out is None`), or if the function goes on to store the variable, as state is.
    """
    if variable.target is None or not variable.local:
        return False
    assignment, *outer = syntax.around(variable)
    if not isinstance(assignment, ast.Assign) or len(assignment.targets) > 1:
        return False
    choice = _choice(assignment, outer[0], variable.name)
    if choice is None:
        return False
    test, values = choice
    shared = [value for value in values if not _is_new(value)]
    if not shared or len(shared) == len(values) or _is_an_option(test):
        return False
    if any(_source_of(value) in syntax.words_in(test) for value in shared):
        return False
    return not _is_stored(variable)


def _choice(
    assignment: ast.Assign, outer: ast.AST, name: str
) -> tuple[ast.expr, list[ast.expr]] | None:
    """The test, and what each branch gives the name."""
    value = assignment.value
    if isinstance(value, ast.IfExp):
        return value.test, [value.body, value.orelse]
    if not isinstance(outer, ast.If):
        return None
    assignments = (one for one in (*outer.body, *outer.orelse) if isinstance(one, ast.Assign))
    own = [one for one in assignments if [ast.unparse(to) for to in one.targets] == [name]]
    if not any(one in outer.body for one in own) or not any(one in outer.orelse for one in own):
        return None
    return outer.test, [one.value for one in own]


def _is_an_option(test: ast.expr) -> bool:
    """As `inplace`, `mode == "inplace"` or `reuse is True`."""
    if not isinstance(test, ast.Compare):
        return True
    constants = (side for side in (test.left, *test.comparators) if isinstance(side, ast.Constant))
    return any(isinstance(constant.value, str | bool) for constant in constants)


def _is_new(value: ast.expr) -> bool:
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Attribute):
        return value.func.attr in ALWAYS_COPIES
    return isinstance(value, ast.BinOp)


def _source_of(value: ast.expr) -> str:
    """The `data` of `self.data[1:]`."""
    while isinstance(value, ast.Subscript):
        value = value.value
    if isinstance(value, ast.Call) and value.args:
        return _source_of(value.args[0])
    return syntax.name_of(value)


def _is_stored(variable: Site) -> bool:
    parents = syntax.tree_of(variable.source).parents
    for mention in syntax.mentions(variable, is_attribute=False):
        statement = parents[mention]
        if isinstance(statement, ast.Assign):
            if any(isinstance(to, ast.Attribute | ast.Subscript) for to in statement.targets):
                return True
    return False
