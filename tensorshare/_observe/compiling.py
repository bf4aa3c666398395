"""Source to code with gates in it, and from such code back to the original."""

from __future__ import annotations

import ast
import gc
import sys
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from .._evidence.source import Source, no_syntax_warnings
from .gate import Gate
from .planning import PLACEHOLDER
from .rewriting import Rewriter


class Unit:
    """One rewritten file or cell."""

    def __init__(self, source: Source) -> None:
        self.source, source.unit = source, self
        self.gates: list[Gate] = []
        self._originals: dict[tuple[str, int], list[CodeType]] = {}

    def rewrite(
        self,
        tree: Any,
        build: Callable[[Any], CodeType],
        *,
        keep_asserts: bool = False,
        shown: Any = None,
    ) -> CodeType:
        # Collections would rescan the growing tree, and so make large files slower than linear.
        collecting = gc.isenabled()
        gc.disable()
        try:
            Rewriter(self.source, self.gates, keep_asserts=keep_asserts).module(tree, shown)
            with no_syntax_warnings():
                return self._with_gates(build(tree))
        finally:
            if collecting:
                gc.enable()

    def compile(self) -> CodeType:
        return self.rewrite(self.source.parse(), self.build)

    def build(self, tree: ast.Module) -> CodeType:
        return compile(tree, self.source.filename, "exec", dont_inherit=True)

    def _with_gates(self, code: CodeType) -> CodeType:
        constants = list(code.co_consts)
        for i, constant in enumerate(constants):
            if type(constant) is CodeType:
                constants[i] = self._with_gates(constant)
            elif type(constant) is str and constant.startswith(PLACEHOLDER):
                constants[i] = self.gates[int(constant.removeprefix(PLACEHOLDER))]
        return code.replace(co_consts=tuple(constants))

    def remember(self, original: CodeType) -> None:
        for code in nested_code(original):
            self._originals.setdefault((code.co_name, code.co_firstlineno), []).append(code)

    def original(self, code: CodeType) -> CodeType:
        if not self._originals:
            with no_syntax_warnings():
                self.remember(self.build(self.source.parse()))
        # Several lambdas can share a line; the right one's positions are all in the rewritten code.
        positions = set(code.co_positions())
        candidates = self._originals.get((code.co_name, code.co_firstlineno), [code])
        return min(candidates, key=lambda c: len(set(c.co_positions()) - positions))


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from nested_code(constant)


def first_gate(code: CodeType) -> Gate | None:
    constants = (constant for inner in nested_code(code) for constant in inner.co_consts)
    return next((constant for constant in constants if type(constant) is Gate), None)


def is_observed(code: CodeType) -> bool:
    return Gate in map(type, code.co_consts)


def gates_of(code: CodeType) -> Iterator[Gate]:
    return (constant for constant in code.co_consts if type(constant) is Gate)


def with_stack_room(action: Callable[[], CodeType]) -> CodeType:
    """Rewriting recurses once or twice for each level of an expression that Python accepted."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + 4000)
    try:
        return action()
    finally:
        sys.setrecursionlimit(limit)
