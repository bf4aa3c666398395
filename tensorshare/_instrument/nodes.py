"""Small questions about syntax trees, and small ways to build them."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any, TypeVar

from .._model.source import NO_LITERAL

N = TypeVar("N", bound=ast.AST)
PLACEHOLDER = "\0tensorshare gate "
LOAD = ast.Load()
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_MEASURES = frozenset(("shape", "ndim"))
_QUESTIONS = frozenset(("len", "isinstance", "hasattr", "callable", "issubclass", "range"))


def at(node: N, origin: Any) -> N:
    fields = node.__dict__
    fields["lineno"] = origin.lineno
    fields["col_offset"] = origin.col_offset
    fields["end_lineno"] = origin.end_lineno
    fields["end_col_offset"] = origin.end_col_offset
    return node


def at_start(node: N, origin: Any) -> N:
    """With no width, so that tracers see no extra lines."""
    fields = node.__dict__
    fields["lineno"] = fields["end_lineno"] = origin.lineno
    fields["col_offset"] = fields["end_col_offset"] = origin.col_offset
    return node


def changed(node: N, **fields: object) -> N:
    """A shallow copy: subtrees that hold no probe are shared with the original."""
    copy = ast.AST.__new__(type(node))
    copy.__dict__.update(node.__dict__, **fields)
    return copy


def names_in(target: ast.AST) -> list[ast.Name]:
    names = (node for node in ast.walk(target) if isinstance(node, ast.Name))
    return [name for name in names if isinstance(name.ctx, ast.Store)]


def split_docstring(function: ast.FunctionDef) -> tuple[list[ast.stmt], list[ast.stmt]]:
    first = function.body[0]
    is_text = isinstance(first, ast.Expr) and type(getattr(first.value, "value", None)) is str
    count = 1 if is_text else 0
    return function.body[:count], function.body[count:]


def blocks_of(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    """The lists of statements directly inside a compound statement."""
    fields = statement.__dict__
    for name in ("body", "orelse", "finalbody"):
        if fields.get(name):
            yield fields[name]
    for part in fields.get("handlers") or fields.get("cases") or ():
        yield part.body


def literal(node: ast.AST) -> object:
    """Constants stay unwrapped: the compiler folds them, and `is` can tell."""
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        number = literal(node.operand)
        return -number if isinstance(number, int | float) else NO_LITERAL
    if isinstance(node, ast.Tuple):
        items = tuple(map(literal, node.elts))
        return NO_LITERAL if any(item is NO_LITERAL for item in items) else items
    return NO_LITERAL


def root_of_path(node: ast.AST) -> str | None:
    """For `a.b.c`, the name `a`."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None


def _is_only_looked_at(node: ast.AST) -> bool:
    if isinstance(node, ast.Tuple):
        return all(map(_is_only_looked_at, node.elts))
    if isinstance(node, ast.Attribute) and node.attr == "grad":
        return False  # whether a tensor has one can depend on the device
    return root_of_path(node) is not None or is_inert(node)


def is_inert(node: ast.AST) -> bool:
    """By its form it gives no array, and uses no element of one: `len(x) > 1`, `y is None`."""
    if isinstance(node, ast.Name):
        return False
    if isinstance(node, ast.Constant):
        return True
    if isinstance(node, ast.Attribute):
        return node.attr in _MEASURES and root_of_path(node) is not None
    if isinstance(node, ast.Call):
        asks = isinstance(node.func, ast.Name) and node.func.id in _QUESTIONS
        return asks and not node.keywords and all(map(_is_only_looked_at, node.args))
    if isinstance(node, ast.Subscript):
        return is_inert(node.value) and _is_only_looked_at(node.slice)
    if isinstance(node, ast.Compare):
        sides = (node.left, *node.comparators)
        with_text = type(getattr(node.comparators[0], "value", None)) is str
        if with_text or isinstance(node.ops[0], ast.Is | ast.IsNot):
            return all(map(_is_only_looked_at, sides))
        return all(map(is_inert, sides))
    if isinstance(node, ast.UnaryOp):
        return is_inert(node.operand)
    if isinstance(node, ast.BinOp):
        return is_inert(node.right) and is_inert(node.left)
    if isinstance(node, ast.BoolOp):
        return all(map(is_inert, node.values))
    return isinstance(node, ast.Tuple) and all(map(is_inert, node.elts))


def is_arithmetic(node: ast.AST) -> bool:
    """An operator over names, attributes and subscripts, which keeps and writes nothing."""
    pending = _operands(node)
    if not pending:
        return False
    while pending:  # a loop, because a long sum would exhaust the stack
        part = pending.pop()
        if isinstance(part, ast.Attribute):
            pending.append(part.value)
        elif isinstance(part, ast.Subscript):
            index = part.slice.elts if isinstance(part.slice, ast.Tuple) else [part.slice]
            pending.append(part.value)
            pending += [one for one in index if not isinstance(one, ast.Slice)]  # it has no probes
        elif operands := _operands(part):
            pending += operands
        elif not isinstance(part, ast.Name) and not is_inert(part):
            return False
    return True


def _operands(node: ast.AST) -> list[ast.expr]:
    """`+x` counts as no operator, since torch gives back `x` itself."""
    if isinstance(node, ast.BinOp):
        return [node.left, node.right]
    if isinstance(node, ast.Compare):
        return [node.left, *node.comparators]
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.Invert):
        return [node.operand]
    return []
