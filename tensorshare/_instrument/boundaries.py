"""For an audit, marks where each call of a function begins and ends.

`def f(a, b): ...; return c` becomes

    def f(a, b):
        BOUNDARY.hex or BOUNDARY.enter(a, b)
        try:
            ...
            return c if BOUNDARY.lower else BOUNDARY.give(c)
        finally:
            BOUNDARY.lower or BOUNDARY.leave(a)

`leave` is given only the parameters that the function never binds anew, so the audit has no need
to hold an argument. A generator's caller runs at each `yield`, so a call also ends there, and
another begins. As with a gate, BOUNDARY is a string until `units.py` links the code.
"""

from __future__ import annotations

import ast
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from types import CodeType
from typing import Any

from .._capture import Entrance
from .._model.definitions import Definition
from .gate import Constant, Owner
from .nodes import FUNCTIONS, LOAD, at, at_start
from .scopes import statements_in

BOUNDARY = "\0tensorshare boundary "
# Code with no line of its own shows no jump to a tracer.
_NOWHERE = ast.Pass(lineno=-1, end_lineno=-1, col_offset=-1, end_col_offset=-1)


class Boundary(Constant):
    """The constant in one audited function."""

    __slots__ = ("_text", "enter", "give", "leave", "lower")
    entrance_for: Callable[[Boundary, CodeType], Entrance | None]  # which the auditor sets
    entrances: tuple[Callable[..., object], ...] = ()  # the Python functions that an entrance calls

    def __init__(self, unit: Owner, text: str) -> None:
        self.unit = unit
        self._text = text
        self.hex = False
        self.lower: Any = True  # none of its calls is being looked at
        self.enter: Callable[..., object] = self.first_call

    @property
    def definition(self) -> Definition:
        return Definition(*json.loads(self._text.removeprefix(BOUNDARY)))

    def first_call(self, *values: object) -> None:
        try:
            frame = sys._getframe(1)
            entrance = Boundary.entrance_for(self, frame.f_code)
            if entrance is not None:
                self.give = entrance.give
                self.leave = entrance.leave
                self.enter = entrance.enter
                entrance.enter_from(frame, values)
        except RecursionError:
            return


def _own_nodes(body: list[ast.stmt]) -> Iterator[ast.AST]:
    """Each once, though the two forms of a statement share some, and none of an inner function."""
    pending: list[ast.AST] = list(body)
    seen = set(pending)
    while pending:
        node = pending.pop()
        children = [child for child in ast.iter_child_nodes(node) if child not in seen]
        yield node
        if not isinstance(node, (*FUNCTIONS, ast.Lambda, ast.ClassDef)):
            seen.update(children)
            pending += children


def may_yield(body: list[ast.stmt]) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in _own_nodes(body))


class Bounder:
    """Changes the body of one function, whose statements have their gates already."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._text = BOUNDARY + json.dumps(definition)

    def bounded(self, body: list[ast.stmt], first: ast.stmt) -> list[ast.stmt]:
        start = at_start(ast.Pass(), first)
        if self._definition.is_generator:
            self._pause_at_yields(body)
        else:
            self._give_results(body)
        leaving = at(ast.Expr(self._leaving(_NOWHERE)), _NOWHERE)
        entering = self._entering(self._definition.parameters, start)
        return [at(ast.Expr(entering), start), at(ast.Try(body, [], [], [leaving]), start)]

    def _member(self, name: str, place: ast.AST) -> ast.expr:
        return at(ast.Attribute(at(ast.Constant(self._text), place), name, LOAD), place)

    def _call(self, name: str, arguments: list[ast.expr], place: ast.AST) -> ast.expr:
        return at(ast.Call(self._member(name, place), arguments, []), place)

    def _unless(self, flag: str, call: ast.expr, place: ast.AST) -> ast.expr:
        return at(ast.BoolOp(ast.Or(), [self._member(flag, place), call]), place)

    def _entering(self, known: Sequence[str], place: ast.AST) -> ast.expr:
        values: list[ast.expr] = [
            at(ast.Name(name, LOAD) if name in known else ast.Constant(None), place)
            for name in self._definition.parameters
        ]
        return self._unless("hex", self._call("enter", values, place), place)

    def _leaving(self, place: ast.AST) -> ast.expr:
        held: list[ast.expr] = [at(ast.Name(name, LOAD), place) for name in self._definition.held]
        return self._unless("lower", self._call("leave", held, place), place)

    def _given(self, value: ast.expr | None, place: ast.AST) -> ast.expr:
        value = value or at(ast.Constant(None), place)
        giving = self._call("give", [value], place)
        return at(ast.IfExp(self._member("lower", place), value, giving), place)

    def _give_results(self, body: list[ast.stmt]) -> None:
        """A call that gives nothing has raised."""
        for statement in statements_in(body):
            if isinstance(statement, ast.Return):
                statement.value = self._given(statement.value, at_start(ast.Pass(), statement))
        body.append(at(ast.Expr(self._given(None, _NOWHERE)), _NOWHERE))

    def _pause_at_yields(self, body: list[ast.stmt]) -> None:
        nodes = list(_own_nodes(body))
        yields = [node for node in nodes if isinstance(node, ast.Yield | ast.YieldFrom)]
        paused = {node: self._paused(node) for node in yields}
        for node in nodes:
            for name, value in ast.iter_fields(node):
                if isinstance(value, list):
                    value[:] = [paused.get(item, item) for item in value]
                elif isinstance(value, ast.Yield | ast.YieldFrom):
                    setattr(node, name, paused[value])

    def _paused(self, node: ast.Yield | ast.YieldFrom) -> ast.expr:
        """`((yield (give(x), leave())[0]), enter())[0]`."""
        place = at_start(ast.Pass(), node)

        def first_of(value: ast.expr, then: ast.expr) -> ast.expr:
            pair = at(ast.Tuple([value, then], LOAD), place)
            return at(ast.Subscript(pair, at(ast.Constant(0), place), LOAD), place)

        value = node.value if isinstance(node, ast.YieldFrom) else self._given(node.value, place)
        assert value is not None
        pausing = at(type(node)(first_of(value, self._leaving(place))), node)
        return first_of(pausing, self._entering(self._definition.resumed, place))
