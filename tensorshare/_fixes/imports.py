"""How a fix names a module at its own line, and the import that it must add for that.

An import serves if it has run before the line, and nothing else can have taken its name there.
Otherwise a new one goes to the top of the file, under a name that nothing else uses. The text does
not say what `from x import *` or a notebook's earlier cell has bound, so the live module is asked.
"""

from __future__ import annotations

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from types import ModuleType
from typing import NamedTuple

from .._model import syntax
from .._model.source import Site, Source, span_of

_UNBOUND = object()


class Wanted(NamedTuple):
    """A module, or one name in it."""

    module: str
    member: str = ""


class Reference(NamedTuple):
    name: str
    statement: str = ""  # the import to add, if the file lacks it


class Binding(NamedTuple):
    node: ast.AST  # for an import, its statement
    scope: ast.AST
    imports: Wanted | None = None


def reference(site: Site, *choices: Wanted) -> Reference:
    """To the first choice that is imported already, or else to the first whose name is free."""
    for wanted in choices:
        for name in _imported_as(syntax.tree_of(site.source), wanted):
            if _is_at_hand(site, name, wanted):
                return Reference(name)
    for wanted in choices:
        name = wanted.member or wanted.module
        if _comes_with_a_star(site, name, wanted):
            return Reference(name)
        if name.isidentifier() and _is_free(site, name, wanted):
            return Reference(name, _statement(wanted))
    wanted = choices[0]
    name = "_" + (wanted.member or wanted.module).replace(".", "_")
    while not _is_free(site, name, wanted):
        name += "_"
    return Reference(name, f"{_statement(wanted)} as {name}")


def _statement(wanted: Wanted) -> str:
    if wanted.member:
        return f"from {wanted.module} import {wanted.member}"
    return f"import {wanted.module}"


def first_place(source: Source) -> tuple[int, int]:
    """The line and column where one more import can go: after the docstring and `__future__`."""
    for node in syntax.tree_of(source).root.body:
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if not is_docstring and getattr(node, "module", None) != "__future__":
            return syntax.start_of(node)
    return 1, 0


def _is_at_hand(site: Site, name: str, wanted: Wanted) -> bool:
    bindings = _seen_from(site, name)
    if not bindings or any(one.imports != wanted for one in bindings):
        return False
    innermost = max(bindings, key=lambda one: _scopes_around(site)[::-1].index(one.scope)).scope
    own = [one for one in bindings if one.scope is innermost]
    earlier = [one for one in own if span_of(one.node)[2:] <= site.span[:2]]
    is_certain = any(one.node in getattr(innermost, "body", ()) for one in earlier)
    if not isinstance(innermost, ast.Module):
        return is_certain
    if "*" in _bindings(site.source) and len(earlier) < len(own):
        return False  # a star may hold the name until the later import takes it back
    value = _value_of(site.source, name)
    if value is _UNBOUND:
        return is_certain
    return bool(earlier) and _is_wanted(value, wanted)


def _comes_with_a_star(site: Site, name: str, wanted: Wanted) -> bool:
    stars = _bindings(site.source).get("*")
    if not stars or _seen_from(site, name):
        return False
    have_run = all(span_of(star.node)[2:] <= site.span[:2] for star in stars)
    return have_run and _is_wanted(_value_of(site.source, name), wanted)


def _is_free(site: Site, name: str, wanted: Wanted) -> bool:
    for binding in _seen_from(site, name):
        if binding.imports != wanted or not isinstance(binding.scope, ast.Module):
            return False
    value = _value_of(site.source, name)
    if value is _UNBOUND:
        return True
    return _is_wanted(value, wanted) and "*" not in _bindings(site.source)


def _seen_from(site: Site, name: str) -> list[Binding]:
    scopes = _scopes_around(site)
    return [one for one in _bindings(site.source).get(name, ()) if one.scope in scopes]


def _scopes_around(site: Site) -> list[ast.AST]:
    """Innermost first. A class's names are not seen from its methods."""
    tree = syntax.tree_of(site.source)
    enclosing = tree.ancestors(tree.by_span.get(site.span))
    scopes = [node for node in enclosing if isinstance(node, syntax.SCOPES)] or [tree.root]
    return [scopes[0], *(node for node in scopes[1:] if not isinstance(node, ast.ClassDef))]


def _bindings(source: Source) -> dict[str, list[Binding]]:
    return _bindings_in(syntax.tree_of(source))


@lru_cache(maxsize=16)
def _bindings_in(tree: syntax.Tree) -> dict[str, list[Binding]]:
    """Every statement that gives a name a value, by that name."""
    found = defaultdict(list)
    for node in tree.parents:
        for name, imports in _bound_by(node):
            scope = tree.root if isinstance(node, ast.Global) else tree.scope_of(node)
            found[name].append(Binding(node, scope, imports))
    return dict(found)


@lru_cache(maxsize=64)
def _imported_as(tree: syntax.Tree, wanted: Wanted) -> list[str]:
    named = _bindings_in(tree).items()
    return [name for name, bindings in named if any(one.imports == wanted for one in bindings)]


def _bound_by(node: ast.AST) -> Iterator[tuple[str, Wanted | None]]:
    match node:
        case ast.Import(names=aliases):
            for alias in aliases:
                package = alias.name.partition(".")[0]
                yield alias.asname or package, Wanted(alias.name if alias.asname else package)
        case ast.ImportFrom(names=aliases, module=module, level=level):
            for alias in aliases:
                yield alias.asname or alias.name, Wanted("." * level + (module or ""), alias.name)
        case ast.Global(names=names):
            yield from ((name, None) for name in names)
        case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.arg(arg=name):
            yield name, None
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name, None
        case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar() if node.name:
            yield node.name, None


def _value_of(source: Source, name: str) -> object:
    """What the name stands for now, in the module that the source ran as."""
    module = sys.modules.get(_module_that_ran(source))
    return vars(module).get(name, _UNBOUND) if isinstance(module, ModuleType) else _UNBOUND


@lru_cache(maxsize=16)
def _module_that_ran(source: Source) -> str:
    """A notebook's cell is no module's file, and runs in the main one."""
    for name, module in sys.modules.copy().items():
        if type(module) is ModuleType and vars(module).get("__file__") == source.filename:
            return name
    return "__main__"


def _is_wanted(value: object, wanted: Wanted) -> bool:
    module = sys.modules.get(wanted.module)
    if module is None:
        return False
    return value is (vars(module).get(wanted.member) if wanted.member else module)
