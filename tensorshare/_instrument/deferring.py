"""Rewrites a function when it is first called, since most of a library's never are.

A deferred function keeps its own body, behind a prologue:

    @LATER.adopt
    def f(a, b):
        if not (LATER.hex or LATER.load()):
            return LATER.twin(lambda: None)(a, b)
        ...

`load` rewrites the function and gives the new code to the adopted function object, so only this
first call passes through the prologue. That call goes on in a twin, which has the new code and the
lambda's globals. The interpreter hides a frame until it has run its RESUME instruction, so moving
RESUME behind the prologue keeps the first frame out of tracebacks, warnings and `sys._getframe`.
"""

from __future__ import annotations

import ast
import opcode
import re
import sys
import weakref
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import NamedTuple

from .._model.source import MODULE, Source, no_syntax_warnings
from .gate import Constant, Owner
from .nodes import LOAD, at, at_start, blocks_of, split_docstring
from .scopes import Scope

LATER = "\0tensorshare later "
_RESUME = opcode.opmap["RESUME"]
_RETURN = opcode.opmap["RETURN_VALUE"]
_CACHE = opcode.opmap["CACHE"]
_YIELDS = re.compile(r"\byield\b")


class Deferral(NamedTuple):
    """Where a deferred function is in its file."""

    first_line: int
    last_line: int
    classes: tuple[str, ...]


class Deferrals:
    """Offered each function of a module as it is rewritten."""

    def __init__(self, source: Source, tree: ast.Module) -> None:
        self._source = source
        self._eligible = set(_defined_once(tree.body))
        self.taken: list[Deferral] = []

    def __call__(self, node: ast.FunctionDef, scope: Scope) -> bool:
        if node not in self._eligible:
            return False
        first = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
        last = node.end_lineno or first
        if self._may_yield(node, last):
            return False  # a generator's body does not start in the call
        classes = () if scope.function == MODULE else tuple(scope.function.split("."))
        self.taken.append(Deferral(first, last, classes))
        _add_prologue(node, scope, len(self.taken))
        return True

    def _may_yield(self, node: ast.FunctionDef, last: int) -> bool:
        if not _YIELDS.search("\n".join(self._source.lines[node.lineno - 1 : last])):
            return False
        return any(isinstance(inner, ast.Yield | ast.YieldFrom) for inner in ast.walk(node))


def _defined_once(block: list[ast.stmt]) -> list[ast.FunctionDef]:
    """Functions and methods that close over nothing but their class."""
    found = []
    for statement in block:
        if getattr(statement, "type_params", None):
            continue
        if isinstance(statement, ast.FunctionDef):
            found.append(statement)
        elif isinstance(statement, ast.ClassDef | ast.If | ast.Try):
            for inner in blocks_of(statement):
                found += _defined_once(inner)
    return found


def _add_prologue(node: ast.FunctionDef, scope: Scope, number: int) -> None:
    place = at_start(ast.Pass(), node)
    constant = at(ast.Constant(f"{LATER}{number}"), place)
    none = at(ast.Constant(None), place)

    def member(name: str) -> ast.expr:
        return at(ast.Attribute(constant, name, LOAD), place)

    def call(function: ast.expr, *arguments: ast.expr) -> ast.Call:
        return at(ast.Call(function, list(arguments), []), place)

    def function(names: list[str], body: ast.expr) -> ast.expr:
        own = [at(ast.arg(name), place) for name in names]
        return at(ast.Lambda(ast.arguments([], own, None, [], [], None, []), body), place)

    def handed_over(parameter: ast.arg) -> ast.expr:
        """`(a, a := None)[0]`, so that the first frame keeps no argument alive."""
        value = at(ast.Name(parameter.arg, LOAD), place)
        cleared = ast.NamedExpr(at(ast.Name(parameter.arg, ast.Store()), place), none)
        pair = at(ast.Tuple([value, at(cleared, place)], LOAD), place)
        return at(ast.Subscript(pair, at(ast.Constant(0), place), LOAD), place)

    own = node.args
    twin = call(member("twin"), function([], none))
    onward = call(twin, *map(handed_over, (*own.posonlyargs, *own.args)))
    if own.vararg:
        onward.args.append(at(ast.Starred(handed_over(own.vararg), LOAD), place))
    for parameter in own.kwonlyargs:
        keyword = ast.keyword(scope.mangled(parameter.arg), handed_over(parameter))
        onward.keywords.append(at(keyword, place))
    if own.kwarg:
        onward.keywords.append(at(ast.keyword(None, handed_over(own.kwarg)), place))
    stays = at(ast.BoolOp(ast.Or(), [member("hex"), call(member("load"))]), place)
    leaves = at(ast.UnaryOp(ast.Not(), stays), place)
    prologue = at(ast.If(leaves, [at(ast.Return(onward), place)], []), place)
    landing = at(ast.Expr(member("hex")), place)  # the prologue's jumps must end right after it
    docstring, body = split_docstring(node)
    node.body = [*docstring, prologue, landing, *body]
    unchanged = function(["f"], at(ast.Name("f", LOAD), place))
    node.decorator_list.append(at(ast.IfExp(member("hex"), unchanged, member("adopt")), place))


def hide_prologue(code: CodeType) -> CodeType:
    """Jumps are relative, so those that ended after the prologue now end at RESUME."""
    raw = code.co_code
    operations = raw[::2]
    resume = start = operations.index(_RESUME)
    start += 1
    while operations[start] == _CACHE:
        start += 1
    end = operations.index(_RETURN, start) + 1
    while operations[end] == _CACHE:
        end += 1
    before, after = raw[: 2 * resume], raw[2 * end :]
    moved = raw[2 * start : 2 * end] + raw[2 * resume : 2 * start]
    return code.replace(co_code=before + moved + after)


def alone(source: Source, deferral: Deferral, imports: list[str], future: list[str]) -> ast.Module:
    """A module with only this function, and what of its surroundings the compiler looks at."""
    lines = source.lines[deferral.first_line - 1 : deferral.last_line]
    indented = lines[0].lstrip("\f")[0].isspace()
    head = "\n" * (deferral.first_line - 1 - indented) + "if 1:\n" * indented
    with no_syntax_warnings():
        (outer,) = ast.parse(head + "\n".join(lines) + "\n", source.filename).body
    statement = outer.body[0] if isinstance(outer, ast.If) else outer
    for name in reversed(deferral.classes):
        holder = ast.parse(f"class {name}: pass").body[0]
        assert isinstance(holder, ast.ClassDef)
        holder.body = [statement]
        statement = holder
    preamble = [f"from __future__ import {name}" for name in future]
    preamble += [f"import {name}" for name in imports]
    return ast.Module([*ast.parse(";".join(preamble)).body, statement], [])


class Later(Constant):
    """The constant in a deferred function's prologue."""

    __slots__ = ("_code", "_function", "_number")

    def __init__(self, unit: Owner, number: int) -> None:
        self.unit = unit
        self.hex = False
        self._number = number
        self._function: Callable[[], FunctionType | None] = lambda: None
        self._code: CodeType | None = None

    def adopt(self, function: FunctionType) -> FunctionType:
        self._function = weakref.ref(function)
        return function

    def load(self) -> bool:
        """True to run the function's own body after all."""
        self._code = self._code or self.unit.function(self._number)
        function = self._function()
        if self._code is None or (function is None and self._code.co_freevars):
            return True
        if function is not None and any(c is self for c in function.__code__.co_consts):
            function.__code__ = self._code
        # Python 3.11 would tell a tracer of the hidden frame's return, and not of its call.
        return sys.version_info < (3, 12) and bool(sys.gettrace() or sys.getprofile())

    def twin(self, carrier: FunctionType) -> FunctionType:
        assert self._code is not None
        function = self._function()
        closure = function.__closure__ if function else None
        return FunctionType(self._code, carrier.__globals__, closure=closure)
