"""Puts each statement of a syntax tree behind a gate: the original, or a copy with probes."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from .._evidence.source import Kind, Role, Site, Source, span_of
from .gate import Gate
from .planning import COMPREHENSIONS, Plan, Scope, at, changed

# Each level of lambdas and comprehensions doubles the code inside it.
MAX_NESTED_SCOPES = 3
# A probe after one of these would be where the debugger stops.
_DEBUGGER_CALLS = frozenset({"breakpoint", "set_trace"})
_READS_ITS_PARTS = (ast.Compare, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Subscript, ast.Tuple)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Rewriter:
    def __init__(self, source: Source, gates: list[Gate], *, keep_asserts: bool = False) -> None:
        self._source, self._gates, self._keep_asserts = source, gates, keep_asserts
        self._scope = Scope("<module>", frozenset(), "", in_class=False)
        self._depth = 0

    def module(self, tree: Any, shown: Any = None) -> None:
        """`shown` is a statement whose value an interactive shell displays."""
        self._shown = shown
        tree.body = self._block(tree.body)

    def _plan(self, statement: Any, anchor: Any = None) -> Plan:
        self._gates.append(Gate(self._source, len(self._gates)))
        return Plan(self._gates[-1], self._scope, span_of(statement), anchor or statement)

    def _block(self, statements: list[Any]) -> list[Any]:
        block = []
        for statement in statements:
            if self._keep_asserts and isinstance(statement, ast.Assert):
                block += [*self._reads_of(statement), statement]
            else:
                block.append(self._statement(statement))
        return block

    def _reads_of(self, node: ast.Assert) -> list[Any]:
        """pytest rewrites the assert itself, so its variables are noted just before it."""
        names = list(_data_names(node.test))
        if not names or self._scope.in_class:
            return []
        plan = self._plan(node)
        unbound = at(ast.Name("NameError", ast.Load()), node)
        handler = at(ast.ExceptHandler(unbound, None, [at(ast.Pass(), node)]), node)
        attempt = at(ast.Try([plan.reading(node.test, names)], [handler], [], []), node)
        return [self._either(plan, None, [attempt])]

    def _statement(self, node: Any) -> Any:
        handler = getattr(self, f"_{type(node).__name__}", None)
        if handler is not None:
            return handler(node)
        for part in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            part.body = self._block(part.body)
        self._blocks(node)
        return node

    def _blocks(self, node: Any) -> None:
        for field in ("body", "orelse", "finalbody"):
            if getattr(node, field, None):
                setattr(node, field, self._block(getattr(node, field)))

    def _guarded(self, node: Any, role: Role, statement: Any = None) -> Any:
        if node is None or isinstance(node, ast.Constant | ast.Starred):
            return node
        if not self._enter_scopes(node):
            return node
        plan = self._plan(statement or node, node)
        probed = plan.condition(node) if role is Role.TESTED else plan.expression(node, role)[1]
        return at(ast.IfExp(plan.skips(), node, probed), node) if plan.gate.sites else node

    def _enter_scopes(self, root: Any) -> bool:
        """Gate the lambdas and comprehensions in an expression. False to leave it unprobed."""
        pending, probe = [root], True
        while pending:
            node = pending.pop()
            if isinstance(node, (ast.Lambda, *COMPREHENSIONS)):
                self._inner_scope(node)
                pending.extend(generator.iter for generator in getattr(node, "generators", ())[:1])
                continue
            if isinstance(node, ast.Call):
                called = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
                probe = probe and called not in _DEBUGGER_CALLS
            if not isinstance(node, ast.Name | ast.Constant):
                pending.extend(ast.iter_child_nodes(node))
        return probe

    def _inner_scope(self, node: Any) -> None:
        if self._depth >= MAX_NESTED_SCOPES:
            return
        outer = self._scope
        if isinstance(node, ast.Lambda):
            own = {argument.arg for argument in _parameters(node.args)}
        else:
            own = {n.id for generator in node.generators for n in _names_in(generator.target)}
        self._scope = Scope(outer.name, outer.locals | own, outer.class_name, in_class=False)
        self._depth += 1
        if isinstance(node, ast.Lambda):
            node.body = self._guarded(node.body, Role.RETURNED)
        else:
            field = "value" if isinstance(node, ast.DictComp) else "elt"
            setattr(node, field, self._guarded(getattr(node, field), Role.YIELDED, node))
        self._depth -= 1
        self._scope = outer

    def _either(self, plan: Plan, original: Any, probed: list[Any]) -> Any:
        skips = plan.skips()
        return at(ast.If(skips, [original or at(ast.Pass(), skips)], probed), original or skips)

    def _bindings(self, header: Any, names: list[tuple[Any, str]], role: Role, first: Any) -> Any:
        if not names or self._scope.in_class:
            return []
        plan = self._plan(header, first)
        notes = [plan.binding(node, name, role) for node, name in names]
        for note in notes:  # on the body's first line, so that tracers see no jump back up
            for part in ast.walk(note):
                if hasattr(part, "lineno"):
                    at(part, plan.anchor)
        return [self._either(plan, None, notes)]

    def _FunctionDef(self, node: Any) -> Any:
        outer = self._scope
        name = node.name if outer.name == "<module>" else f"{outer.name}.{node.name}"
        self._scope = Scope(name, _locals_of(node), outer.class_name, in_class=False)
        docstring = node.body[:1] if ast.get_docstring(node, clean=False) is not None else []
        body = node.body[len(docstring) :]
        if body:
            header = at(ast.Pass(), node)
            header.end_lineno, header.end_col_offset = node.lineno, 10_000
            names = [(argument, argument.arg) for argument in _parameters(node.args)]
            entry = self._bindings(header, names, Role.PARAMETER, body[0])
            node.body = [*docstring, *entry, *self._block(body)]
        self._scope = outer
        return node

    _AsyncFunctionDef = _FunctionDef

    def _ClassDef(self, node: Any) -> Any:
        outer = self._scope
        name = node.name if outer.name == "<module>" else f"{outer.name}.{node.name}"
        self._scope = Scope(name, frozenset(), node.name, in_class=True)
        self._blocks(node)
        self._scope = outer
        return node

    def _Expr(self, node: Any) -> Any:
        node.value = self._guarded(
            node.value, Role.ASSIGNED if node is self._shown else Role.DISCARDED
        )
        return node

    def _Return(self, node: Any) -> Any:
        node.value = self._guarded(node.value, Role.RETURNED, node)
        return node

    def _Assert(self, node: Any) -> Any:
        if not isinstance(node.test, ast.Tuple):
            node.test = self._guarded(node.test, Role.TESTED, node)
        return node

    def _If(self, node: Any) -> Any:
        link = node
        while True:  # a loop, because a long elif chain would exhaust the stack
            link.test = self._guarded(link.test, Role.TESTED)
            link.body = self._block(link.body)
            if len(link.orelse) != 1 or not isinstance(link.orelse[0], ast.If):
                link.orelse = self._block(link.orelse)
                return node
            link = link.orelse[0]

    _While = _If

    def _For(self, node: Any) -> Any:
        header = at(ast.Pass(), node)
        header.end_lineno, header.end_col_offset = node.iter.end_lineno, node.iter.end_col_offset
        counts = isinstance(node.iter, ast.Call) and getattr(node.iter.func, "id", "") == "range"
        node.iter = self._guarded(node.iter, Role.ITERATED, header)
        names = [] if counts else [(name, name.id) for name in _names_in(node.target)]
        entry = self._bindings(header, names, Role.LOOP_VARIABLE, node.body[0])
        self._blocks(node)
        node.body[:0] = entry
        return node

    _AsyncFor = _For

    def _With(self, node: Any) -> Any:
        for item in node.items:
            item.context_expr = self._guarded(item.context_expr, Role.OPERAND)
        self._blocks(node)
        return node

    _AsyncWith = _With

    def _Assign(self, node: Any) -> Any:
        if node.value is None:
            return node
        if self._scope.in_class:  # a second load there could reach a metaclass's namespace
            node.value = self._guarded(node.value, Role.ASSIGNED, node)
            return node
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        if not all([self._enter_scopes(part) for part in (node.value, *targets)]):  # noqa: C419
            return node
        plan = self._plan(node)
        value, probed = plan.expression(node.value, Role.ASSIGNED)
        after: list[Any] = []
        stores = [self._target(plan, target, value, after) for target in targets]
        fields = {"targets": stores} if isinstance(node, ast.Assign) else {"target": stores[0]}
        return self._either(plan, node, [changed(node, value=probed, **fields), *after])

    _AnnAssign = _Assign

    def _target(self, plan: Plan, node: Any, value: Site | None, after: list[Any]) -> Any:
        if isinstance(node, ast.Name):
            after.append(plan.binding(node, node.id, Role.ASSIGNED, value))
            return node
        if isinstance(node, ast.Starred):
            return changed(node, value=self._target(plan, node.value, None, after))
        if isinstance(node, ast.Tuple | ast.List):
            paired = value is not None and value.kind is Kind.DISPLAY
            parts: list[Site | None] = list(value.arguments) if value and paired else []
            if len(parts) != len(node.elts) or any(isinstance(e, ast.Starred) for e in node.elts):
                parts = [None] * len(node.elts)
            pairs = zip(node.elts, parts, strict=True)
            return changed(node, elts=[self._target(plan, e, part, after) for e, part in pairs])
        site, probed = self._store(plan, node)
        site.arguments = () if value is None else (value,)
        site.adopt()
        plan.ready(site, [site.target, site.index])
        after.append(plan.note(site, at(ast.Constant(None), node), node))
        return probed

    def _store(self, plan: Plan, node: Any) -> tuple[Site, Any]:
        if isinstance(node, ast.Attribute):
            site = plan.site(node, Kind.STORE_ATTRIBUTE, self._scope.mangled(node.attr))
            site.target, owner = plan.expression(node.value)
            return site, changed(node, value=owner)
        site = plan.site(node, Kind.STORE_ITEM)
        site.target, owner = plan.expression(node.value)
        site.index, index = plan.index(node.slice)
        return site, changed(node, value=owner, slice=index)

    def _AugAssign(self, node: Any) -> Any:
        if self._scope.in_class or not self._enter_scopes(node):
            return node
        plan, target = self._plan(node), node.target
        update = plan.site(node, Kind.UPDATE, type(node.op).__name__)
        before, result = [], at(ast.Constant(None), node)
        if isinstance(target, ast.Name):
            place = plan.site(target, Kind.NAME, target.id)
            result = at(ast.Name(target.id, ast.Load()), target)
            before.append(plan.note(place, result, target))
            inputs: list[Site | None] = [place]
        else:
            place, target = self._store(plan, target)
            place.adopt()
            inputs = [place.target, place.index]
        operand, value = plan.expression(node.value)
        update.target, update.arguments = place, (operand,)
        update.adopt()
        plan.ready(update, [*inputs, operand])
        probed = changed(node, target=target, value=value)
        return self._either(plan, node, [*before, probed, plan.note(update, result, node)])


def _parameters(arguments: ast.arguments) -> list[ast.arg]:
    every = (*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs)
    return [argument for argument in (*every, arguments.kwarg) if argument is not None]


def _data_names(node: Any) -> Iterator[ast.Name]:
    """The variables whose elements an expression reads."""
    from .._evidence.vocabulary import METADATA

    called = getattr(node, "func", None)
    name = getattr(called or node, "attr", None) or getattr(called, "id", None)
    identity = isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Is | ast.IsNot)
    if isinstance(node, ast.Name):
        yield node
    elif isinstance(node, ast.Call) and name not in METADATA:
        for part in (getattr(called, "value", None), *node.args):
            yield from _data_names(part)
    elif isinstance(node, _READS_ITS_PARTS) and not identity:
        for part in ast.iter_child_nodes(node):
            yield from _data_names(part)


def _names_in(target: Any) -> Iterator[ast.Name]:
    for node in ast.walk(target):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node


def _locals_of(function: Any) -> frozenset[str]:
    """Its variables, less those that something else could unbind between a call and its probe."""
    names = {argument.arg for argument in _parameters(function.args)}
    shared: set[str] = set()
    pending = [(node, True) for node in function.body]
    while pending:
        node, own = pending.pop()
        if isinstance(node, ast.Name):
            if own and isinstance(node.ctx, ast.Store):
                names.add(node.id)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            shared.update(node.names)
        elif own or isinstance(node, ast.stmt | ast.excepthandler | ast.match_case):
            own = own and not isinstance(node, (*_FUNCTIONS, ast.ClassDef, *COMPREHENSIONS))
            pending.extend((child, own) for child in ast.iter_child_nodes(node))
    return frozenset(names - shared)
