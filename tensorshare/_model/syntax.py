"""Questions about the text around a site. Asked only when a finding is in sight."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

from . import collector, effects
from .source import Site, Source, Span, span_of
from .vocabulary import METADATA

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
SCOPES = (*FUNCTIONS, ast.Lambda, ast.ClassDef, ast.Module)
LOOPS = (ast.For, ast.AsyncFor, ast.While)
_LEAVES = (ast.Return, ast.Continue)
_SPANNED = (ast.expr, ast.stmt, ast.arg)
_CHILDLESS = (ast.Name, ast.Constant, ast.expr_context, ast.operator)
_SIZES = {"len", "shape", "size", "ndim"}
_LIKENESS = re.compile("close|equal|equiv|approx|share|same")
_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)


class Tree:
    def __init__(self, source: Source) -> None:
        self.root = source.parse()
        self.parents: dict[ast.AST, ast.AST] = {}
        self.by_span: dict[Span, Any] = {}
        nodes: list[ast.AST] = [self.root]
        for node in nodes:  # which grows, breadth first, so the innermost node of a span wins
            if isinstance(node, _SPANNED):
                self.by_span[span_of(node)] = node
            if not isinstance(node, _CHILDLESS):
                for child in ast.iter_child_nodes(node):
                    self.parents[child] = node
                    nodes.append(child)
        collector.hide_nodes(nodes)

    def ancestors(self, node: Any) -> Iterator[Any]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def scope_of(self, node: ast.AST) -> ast.AST:
        return next(outer for outer in self.ancestors(node) if isinstance(outer, SCOPES))


@lru_cache(maxsize=16)
def tree_of(source: Source) -> Tree:
    with collector.paused():
        return Tree(source)


def around(site: Site) -> list[Any]:
    """The nodes that enclose a site, from the inside out to its function or module."""
    tree, found = tree_of(site.source), []
    for node in tree.ancestors(tree.by_span.get(site.span)):
        found.append(node)
        if isinstance(node, FUNCTIONS):
            break
    return found


def node_of(site: Site) -> Any:
    """An empty statement, if no node has its span."""
    return tree_of(site.source).by_span.get(site.span) or ast.Pass()


def statement_of(site: Site) -> ast.stmt:
    return next(node for node in (node_of(site), *around(site)) if isinstance(node, ast.stmt))


def runs_once_for(site: Site, later: Site) -> bool:
    """They are in one block, or the first is only in `with` statements there."""

    def conditions(one: Site) -> list[Any]:
        kinds = (*LOOPS, ast.If, ast.Try, *FUNCTIONS)
        return [node for node in around(one) if isinstance(node, kinds)]

    is_before = site.source is later.source and site.line < later.line
    return is_before and conditions(site) == conditions(later)


def store_of_attribute(near: Site, name: str) -> ast.Assign | ast.AnnAssign | None:
    """The one assignment to an attribute of that name in a site's function, or else in its file."""
    for scope in (around(near)[-1:], [tree_of(near.source).root]):
        stores = [
            node
            for outer in scope
            for node in ast.walk(outer)
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None
            for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
            if isinstance(target, ast.Attribute) and target.attr == name
        ]
        if len(stores) == 1:
            return stores[0]
    return None


def is_inside(site: Site, *kinds: type) -> bool:
    return any(isinstance(node, kinds) for node in around(site))


def contains(outer: Span, inner: Span) -> bool:
    return outer[:2] <= inner[:2] and inner[2:] <= outer[2:]


def name_of(node: ast.AST) -> str:
    """Of a variable or an attribute. Any other node's is empty."""
    return getattr(node, "id", None) or getattr(node, "attr", "")


def words_in(node: ast.AST) -> set[str]:
    return set(map(name_of, ast.walk(node)))


def mentions(name: Site, *, is_attribute: bool) -> list[Any]:
    """Every read of a variable in its scope, or of an attribute of that name in the file."""
    tree = tree_of(name.source)
    scope = around(name)[-1] if name.local and around(name) else tree.root
    kind, field = (ast.Attribute, "attr") if is_attribute else (ast.Name, "id")
    return [
        node
        for node in ast.walk(scope)
        if isinstance(node, kind) and getattr(node, field) == name.name
        if isinstance(node.ctx, ast.Load)
    ]


def used_after(name: Site) -> bool:
    """Whether a variable can be read again once the statement at `name` has run."""
    loops = [span_of(node) for node in around(name) if isinstance(node, LOOPS)]
    return any(
        span_of(node)[:2] >= name.statement[2:]
        or (any(contains(loop, span_of(node)) for loop in loops) and span_of(node) != name.span)
        for node in mentions(name, is_attribute=False)
    )


def is_carried_past(variable: Site, line: int | None, use: Site) -> bool:
    """Whether a loop runs that line, if one is given, then the use, and only then sets the
    variable anew."""
    loop = next((node for node in around(use) if isinstance(node, LOOPS)), None)
    if loop is None or (line is not None and not loop.lineno <= line < use.line):
        return False
    names = (node for node in ast.walk(loop) if isinstance(node, ast.Name))
    stores = [one for one in names if one.id == variable.name and isinstance(one.ctx, ast.Store)]
    return bool(stores) and all(span_of(store)[:2] >= use.statement[2:] for store in stores)


def is_optional_for(site: Site, later: Site) -> bool:
    """Whether a condition can skip the one, and still let the other run."""
    branches = [node for node in around(site) if isinstance(node, ast.If | ast.IfExp)]
    shared = around(later) if later.source is site.source else []
    return any(node not in shared and "__name__" not in words_in(node.test) for node in branches)


def is_returned(variable: Site) -> bool:
    """Whether its function returns it as it is, alone or among other results."""
    parents = tree_of(variable.source).parents
    for mention in mentions(variable, is_attribute=False):
        outer = parents[mention]
        if isinstance(outer, ast.Tuple):
            outer = parents[outer]
        if isinstance(outer, ast.Return):
            return True
    return False


@lru_cache(maxsize=4096)
def raises_before_storing(variable: Site, write: Site) -> bool:
    """As `w = layer.weight`, `w += step`, `if bad(w): raise`, `layer.weight = w`."""
    if variable.target is None or not variable.local or variable.function != write.function:
        return False
    later = [n for n in ast.walk(around(variable)[-1]) if getattr(n, "lineno", 0) > write.line]
    raises = [node for node in later if isinstance(node, ast.Raise)]
    source = variable.source
    for store in (node for node in later if isinstance(node, ast.Assign)):
        is_back = source.segment(span_of(store.targets[0])) == variable.target.code
        if is_back and variable.name in words_in(store.value):
            return any(node.lineno < store.lineno for node in raises)
    return False


def default_of(parameter: Site) -> ast.expr | None:
    tree = tree_of(parameter.source)
    node = tree.by_span.get(parameter.span)
    arguments = tree.parents.get(node) if node else None
    if node is None or not isinstance(arguments, ast.arguments):
        return None
    return default_in(arguments, node)


def default_in(arguments: ast.arguments, node: ast.arg) -> ast.expr | None:
    if node in arguments.kwonlyargs:
        return arguments.kw_defaults[arguments.kwonlyargs.index(node)]
    positional = [*arguments.posonlyargs, *arguments.args]
    return dict(zip(reversed(positional), reversed(arguments.defaults), strict=False)).get(node)


def is_read_below(variable: Site, line: int) -> bool:
    """Whether its function reads its elements after the statement that is on this line."""
    tree = tree_of(variable.source)
    for mention in mentions(variable, is_attribute=False):
        statement = next(node for node in tree.ancestors(mention) if isinstance(node, ast.stmt))
        if statement.lineno > line and _is_read(mention, tree):
            return True
    return False


def _is_read(node: ast.expr, tree: Tree) -> bool:
    """Not so the `x` of `x[0] = 1`, `x.mul_(2)` or `x.shape`."""
    outer = tree.parents[node]
    if isinstance(outer, ast.Attribute) and outer.attr in METADATA:
        return False
    if isinstance(outer, ast.Attribute | ast.Subscript) and outer.value is node:
        return isinstance(outer.ctx, ast.Load) and _is_read(outer, tree)
    if isinstance(outer, ast.Call) and outer.func is node:
        return _is_read(outer, tree)
    return not isinstance(outer, ast.Expr)


@lru_cache(maxsize=4096)
def ordering_block(site: Site) -> Span | None:
    """The statements around a site, if they run only when one value beats another: under
    `if new < record`, a flag that says so, or a guard that leaves otherwise."""
    nodes = around(site)
    for inner, outer in pairwise(nodes):
        fields = (getattr(outer, name, None) for name in ("body", "orelse"))
        block = next((f for f in fields if isinstance(f, list) and inner in f), None)
        if block is None:
            continue
        if isinstance(outer, ast.If) and _compares(_with_flags(outer.test, nodes[-1])):
            return span_of(outer)
        before = (s for s in block[: block.index(inner)] if isinstance(s, ast.If))
        if _compares([guard.test for guard in before if isinstance(guard.body[-1], _LEAVES)]):
            return *span_of(inner)[:2], *span_of(block[-1])[2:]
        if isinstance(outer, LOOPS):
            break
    return None


def _with_flags(test: ast.expr, scope: ast.AST) -> list[ast.expr]:
    names = _terms(test)
    found = [test]
    for node in ast.walk(scope):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value is not None:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if _terms(target) & names:
                found.append(node.value)
    return found


def _terms(node: ast.AST) -> set[str]:
    named = (ast.Name, ast.Attribute, ast.Subscript)
    if isinstance(node, named):
        return {ast.unparse(node)}
    return {term for part in ast.iter_child_nodes(node) for term in _terms(part)}


def _compares(tests: list[ast.expr]) -> bool:
    """Whether they order two values, neither of them a constant or a length."""
    for node in (node for test in tests for node in ast.walk(test)):
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], _ORDERINGS):
            both = node.left, node.comparators[0]
            if all(_terms(side) and not words_in(side) & _SIZES for side in both):
                return True
    return False


@lru_cache(maxsize=1024)
def _speaks_of_writing(source: Source) -> bool:
    return effects.WRITES.search(source.text) is not None


@lru_cache(maxsize=4096)
def documents_writing(parameter: Site) -> bool:
    """Whether the docstring of a parameter's function says that it works in place."""
    if not _speaks_of_writing(parameter.source):
        return False  # which saves parsing the file
    function = around(parameter)[-1:]
    if not function or not isinstance(function[0], FUNCTIONS):
        return False
    return effects.docstring_says_in_place(ast.get_docstring(function[0]) or "")


@lru_cache(maxsize=4096)
def pins_values(site: Site) -> bool:
    """Whether the assertion at a site says what its values are, and does not merely bound them."""
    tree = tree_of(site.source)
    inner = tree.by_span.get(site.statement)
    statement = next((n for n in (inner, *tree.ancestors(inner)) if isinstance(n, ast.stmt)), None)
    if not isinstance(statement, ast.Assert):
        return True  # a helper such as `assert_allclose`
    parts = ast.walk(statement.test)
    compares = any(isinstance(part, ast.Eq | ast.NotEq | ast.Sub) for part in parts)
    return compares or any(map(_LIKENESS.search, words_in(statement.test)))


def start_of(statement: ast.stmt) -> tuple[int, int]:
    """Its line and column, counting its decorators."""
    decorators = getattr(statement, "decorator_list", ())
    line = min([statement.lineno, *(decorator.lineno for decorator in decorators)])
    return line, statement.col_offset


def is_alone_on_its_lines(site: Site) -> bool:
    """Whether a `with` could go in front of its statement, and take in nothing else."""
    line, column, end_line, end_column = site.statement
    before = site.source.segment((line, 0, line, column)).strip()
    after = site.source.segment((end_line, end_column, end_line, sys.maxsize)).strip()
    return not before and after[:1] in ("", "#")
