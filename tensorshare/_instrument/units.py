"""Source to code with gates in it, and from such code back to the original.

A unit is a file or a cell. It is built in pieces: piece 0 is the module, and each function that was
deferred is a piece of its own. A piece is plain values, so it can come from the cache. Linking then
puts live gates in place of the placeholders among its constants.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from types import CodeType
from typing import NamedTuple

from .._model import collector
from .._model.definitions import functions_in, top_level_digest
from .._model.faults import reraise_if_programs
from .._model.source import Source, no_syntax_warnings
from . import cache, deferring
from .boundaries import BOUNDARY, Boundary
from .deferring import LATER, Deferral, Deferrals, Later
from .gate import Built, Constant, Gate, Owner
from .nodes import FUNCTIONS, PLACEHOLDER
from .rewriting import Rewriter
from .scopes import Scope, imported_by, statements_in
from .site_tables import GateRow

_IS_FUNCTION = 0x1  # CO_OPTIMIZED, which modules and class bodies lack
_OUR_CONSTANTS = frozenset((Gate, Later, Boundary))


def _unchanged(tree: ast.Module, source: Source) -> ast.Module:
    return tree


class Recipe(NamedTuple):
    """How a unit is built. One with a name gives the same code for the same text, and is cached."""

    name: str = ""
    defers: bool = False
    prepare: Callable[[ast.Module, Source], ast.Module] = _unchanged  # another tool's changes
    flags: int = 0


WHOLE = Recipe("whole")
DEFERRED = Recipe("deferred", defers=True)


class Outline(NamedTuple):
    """What the deferred functions need of their module."""

    deferrals: list[tuple[int, int, tuple[str, ...]]]
    modules: list[str]
    imports: list[str]
    future: list[str]
    definitions: list[str]
    functions: list[str]  # with the methods
    digest: str = ""  # of its top level, under an audit

    def scope(self) -> Scope:
        defined = frozenset((*self.imports, *self.definitions))
        return Scope(modules=frozenset(self.modules), defined=defined, runs_once=True)


class Piece(NamedTuple):
    code: CodeType
    tables: list[GateRow | None]
    outline: tuple[object, ...]


class Unit:
    def __init__(
        self, source: Source, recipe: Recipe, notice: Callable[[str], None], audits: bool = False
    ) -> None:
        self.source = source
        self.recipe = recipe
        self._notice = notice
        self._audits = audits
        self._boundaries: dict[str, Boundary] = {}
        self._key = ""
        self._outline = Outline([], [], [], [], [], [])
        self._functions: dict[int, CodeType | None] = {}
        self._gates: dict[tuple[int, int], Gate] = {}
        self.built: dict[Gate, Built] = {}
        self._laters: dict[int, Later] = {}
        self._originals: dict[tuple[str, int], list[CodeType]] = {}

    @property
    def recipe_name(self) -> str:
        return self.recipe.name

    @property
    def audited(self) -> list[str]:
        """The names of its functions, if their calls are audited."""
        return self._outline.functions if self._audits else []

    @property
    def digest(self) -> str:
        """Of its top level, if it is audited."""
        return self._outline.digest

    def is_built_from(self, source: Source, recipe: Recipe) -> bool:
        own = self.source
        is_the_same = own.content == source.content and own.is_main == source.is_main
        return is_the_same and bool(self._key) and recipe == self.recipe

    def module(self) -> CodeType | None:
        """None where rewriting fails, and then the original runs."""
        if self.recipe.name and isinstance(self.source.content, bytes):
            how = f"{self.recipe.name} {self._audits}"
            self._key = cache.key_of(how.encode(), self.source.content)
        self._laters = {}  # each belongs to one function object
        return self._load(0, self.source.label)

    def function(self, number: int) -> CodeType | None:
        if number not in self._functions:
            line = self._outline.deferrals[number - 1][0]
            self._functions[number] = self._load(number, f"{self.source.label}:{line}")
        return self._functions[number]

    def gate(self, piece: int, number: int) -> Gate | None:
        if 0 < piece <= len(self._outline.deferrals):
            self.function(piece)
        return self._gates.get((piece, number))

    def _load(self, number: int, what: str) -> CodeType | None:
        try:
            key = self._key and cache.key_of(f"{self._key} {number}".encode())
            stored = cache.read(key) if key else None
            if stored is None:
                with collector.paused(), no_syntax_warnings():
                    stored = tuple(self._function(number) if number else self._module())
                if key:
                    cache.write(key, stored)
            piece = Piece(*stored)
            if not number:
                self._outline = Outline(*piece.outline)  # type: ignore[arg-type]
            return self._linked(piece.code, number, piece.tables)
        except Exception as error:
            reraise_if_programs(error)
            self._notice(f"{what} was not observed: {type(error).__name__}: {error}")
            return None

    def _compile(self, tree: ast.Module) -> CodeType:
        return compile(tree, self.source.filename, "exec", self.recipe.flags, dont_inherit=True)

    def _module(self) -> Piece:
        tree = self.recipe.prepare(self.source.parse(), self.source)
        outline = _outline_of(tree)
        if self._audits:
            outline = outline._replace(digest=top_level_digest(tree))
        deferrals = Deferrals(self.source, tree) if self.recipe.defers else None
        rewriter = Rewriter(self.source, outline.scope(), self._audits, deferrals)
        rewriter.block(tree.body)
        for first, last, classes in deferrals.taken if deferrals else ():
            outline.deferrals.append((first, last, classes))
        return Piece(self._compile(tree), rewriter.tables(), tuple(outline))

    def _function(self, number: int) -> Piece:
        outline = self._outline
        deferral = Deferral(*outline.deferrals[number - 1])
        tree = deferring.alone(self.source, deferral, outline.imports, outline.future)
        tree = self.recipe.prepare(tree, self.source)
        rewriter = Rewriter(self.source, outline.scope(), self._audits)
        rewriter.block(tree.body)
        code = self._compile(tree)
        for _ in range(len(deferral.classes) + 1):  # a function's body is compiled last
            code = [constant for constant in code.co_consts if type(constant) is CodeType][-1]
        return Piece(code, rewriter.tables(), ())

    def _linked(self, code: CodeType, piece: int, tables: list[GateRow | None]) -> CodeType:
        constants = list(code.co_consts)
        is_deferred = False
        for position, constant in enumerate(constants):
            if type(constant) is CodeType:
                constants[position] = self._linked(constant, piece, tables)
            elif type(constant) is str and constant.startswith(PLACEHOLDER):
                number = int(constant.removeprefix(PLACEHOLDER))
                if (piece, number) not in self._gates and (row := tables[number]):
                    self._gates[piece, number] = Gate(self, (piece, number), row)
                constants[position] = self._gates[piece, number]
            elif type(constant) is str and constant.startswith(BOUNDARY):
                constants[position] = self._boundaries.setdefault(
                    constant, Boundary(self, constant)
                )
            elif type(constant) is str and constant.startswith(LATER):
                constants[position] = self._later(int(constant.removeprefix(LATER)))
                is_deferred = bool(code.co_flags & _IS_FUNCTION)
        code = code.replace(co_consts=tuple(constants), co_filename=self.source.filename)
        return deferring.hide_prologue(code) if is_deferred else code

    def _later(self, number: int) -> Later:
        if number not in self._laters:
            self._laters[number] = Later(self, number)
        return self._laters[number]

    def original(self, code: CodeType) -> CodeType:
        """As Python would have compiled it."""
        if not self._originals:
            with no_syntax_warnings():
                whole = self._compile(self.source.parse())
            for one in nested_code(whole):
                self._originals.setdefault((one.co_name, one.co_firstlineno), []).append(one)
        # Several lambdas can share a line; the right one's positions are all in the rewritten code.
        positions = set(code.co_positions())
        candidates = self._originals.get((code.co_name, code.co_firstlineno), [code])
        return min(candidates, key=lambda c: len(set(c.co_positions()) - positions))


def _outline_of(tree: ast.Module) -> Outline:
    outline = Outline([], [], [], [], [], functions_in(tree.body))
    for statement in statements_in(tree.body):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            names = [name for name in imported_by(statement) if name.isidentifier()]
            is_future = getattr(statement, "module", None) == "__future__"
            (outline.future if is_future else outline.imports).extend(names)
            outline.modules.extend(names if isinstance(statement, ast.Import) else ())
        elif isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
            outline.definitions.append(statement.name)
    return outline


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from nested_code(constant)


def unit_of(code: CodeType) -> Owner | None:
    for inner in nested_code(code):
        for constant in inner.co_consts:
            if isinstance(constant, Constant):
                return constant.unit
    return None


def is_observed(code: CodeType) -> bool:
    return not _OUR_CONSTANTS.isdisjoint(map(type, code.co_consts))


def gates_of(code: CodeType) -> Iterator[Gate]:
    return (constant for constant in code.co_consts if type(constant) is Gate)
