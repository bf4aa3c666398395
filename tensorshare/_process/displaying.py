"""Has a cell display the values that IPython would, though it runs as one code object.

IPython compiles each statement by itself, and those that display in the `single` mode. Here each
such expression is handed to `sys.displayhook`, which is all that the mode does.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from .._instrument.nodes import FUNCTIONS, LOAD, at, at_start, blocks_of


def with_display(tree: ast.Module, interactivity: str) -> ast.Module:
    """`interactivity` is a value of the shell's `ast_node_interactivity`."""
    if interactivity == "last_expr_or_assign" and tree.body:
        tree.body += _echo_of(tree.body[-1])
    for statement in _interactive(tree.body, interactivity):
        for expression in _expressions_in(statement):
            hook = ast.parse("__import__('sys').displayhook", mode="eval").body
            for node in ast.walk(hook):
                at_start(node, expression)
            expression.value = at(ast.Call(hook, [expression.value], []), expression)
    return tree


def _echo_of(statement: ast.stmt) -> list[ast.stmt]:
    """The variable that it assigns, as a statement."""
    match statement:
        case (
            ast.Assign(targets=[ast.Name() as name])
            | ast.AnnAssign(target=ast.Name() as name)
            | ast.AugAssign(target=ast.Name() as name)
        ):
            return [at(ast.Expr(at(ast.Name(name.id, LOAD), name)), name)]
    return []


def _interactive(statements: list[ast.stmt], interactivity: str) -> list[ast.stmt]:
    if interactivity == "none":
        return []
    if interactivity == "all":
        return statements
    return [last for last in statements[-1:] if interactivity == "last" or type(last) is ast.Expr]


def _expressions_in(statement: ast.stmt) -> Iterator[ast.Expr]:
    """Also in its loops and branches, but not in the functions and classes that it defines."""
    if isinstance(statement, ast.Expr):
        yield statement
    elif not isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
        for block in blocks_of(statement):
            for inner in block:
                yield from _expressions_in(inner)
