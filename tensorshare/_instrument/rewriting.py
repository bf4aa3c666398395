"""Puts each statement of a syntax tree behind a gate: the original, or a copy with probes.

`y = f(x)` becomes

    if GATE.hex or GATE.begin():
        y = f(x)
        GATE.lower or GATE.glance(y)
    else:
        y = GATE.see(1, f(GATE.see(0, x)))
        GATE.note(2, y)

GATE is a string here. The numbers are slots in the statement's table of sites. `units.py` puts the
real gates into the compiled code, so that the code and the tables can be cached as plain values.
"""

from __future__ import annotations

import ast
from collections.abc import Callable

from .._model.definitions import define, is_a_wrapper, parameters_of
from .._model.source import Kind, Role, Site, Source, span_of
from .._model.syntax import LOOPS, name_of
from . import site_tables
from .boundaries import Bounder, may_yield
from .nodes import (
    COMPREHENSIONS,
    LOAD,
    at,
    blocks_of,
    changed,
    is_inert,
    names_in,
    split_docstring,
)
from .planning import Plan
from .scopes import Scope

# Each level of lambdas and comprehensions doubles the code inside it.
MAX_NESTED_SCOPES = 3
# A probe after one of these would be where the debugger stops.
_DEBUGGER_CALLS = frozenset({"breakpoint", "set_trace"})
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
Deferrer = Callable[[ast.FunctionDef, Scope], bool]


class _Straight(ast.stmt):
    """Several statements in the place of one."""

    def __init__(self, body: list[ast.stmt]) -> None:
        self.body = body


class Rewriter:
    """Changes a tree in place."""

    def __init__(
        self, source: Source, scope: Scope, audits: bool, defer: Deferrer | None = None
    ) -> None:
        """`defer` is offered each function, and says whether it has taken it over."""
        self._source = source
        self._scope = scope
        self._audits = audits
        self._defer = defer
        self._rows: list[site_tables.GateRow | None] = []
        self._plans: list[Plan] = []  # those whose rows are not made yet
        self._assertions: set[Plan] = set()
        self._depth = 0
        self._nesting = 0

    def tables(self) -> list[site_tables.GateRow | None]:
        """A plan is large, so it is packed as soon as its outermost statement is done."""
        for plan in self._assertions:
            for site in plan.sites:
                site.is_assertion = True
        for plan in self._plans:
            self._rows.append(site_tables.flatten(plan.sites) if plan.probes else None)
            for site in plan.sites:
                site.parent = site.completes = None  # so that no collection is needed to free it
        self._plans.clear()
        self._assertions.clear()
        return self._rows

    def block(self, statements: list[ast.stmt]) -> None:
        outer = self._scope
        rewritten: list[ast.stmt] = []
        for statement in statements:
            if isinstance(statement, LOOPS):
                self._scope = outer._replace(runs_once=False)
            self._nesting += 1
            made = self._statement(statement)
            self._nesting -= 1
            rewritten += made.body if type(made) is _Straight else [made]
            self._scope = outer
            if not self._nesting:
                self.tables()
        statements[:] = rewritten

    def _plan(self, statement: ast.AST, anchor: ast.AST | None = None) -> Plan:
        span = span_of(statement)
        number = len(self._rows) + len(self._plans)
        plan = Plan(self._source, number, self._scope, span, anchor or statement)
        self._plans.append(plan)
        # By its text, because pytest turns an assert into assignments before it comes here.
        line = self._source.lines[span[0] - 1 : span[0]]
        if line and line[0].lstrip().startswith(("assert ", "assert(")):
            self._assertions.add(plan)
        return plan

    def _statement(self, node: ast.stmt) -> ast.stmt:
        handler = getattr(self, f"_{type(node).__name__}", None)
        if handler is not None:
            return handler(node)
        self._blocks(node)
        return node

    def _blocks(self, node: ast.stmt) -> None:
        for block in blocks_of(node):
            self.block(block)

    def _guarded(
        self,
        node: ast.expr,
        role: Role,
        statement: ast.AST | None = None,
        binds: ast.AST | None = None,
    ) -> ast.expr:
        """An expression behind a gate of its own, after the names that a loop or lambda `binds`."""
        if isinstance(node, ast.Starred) or is_inert(node) or not self._enter_scopes(node):
            return node
        plan = self._plan(statement or node, node)
        notes = self._notes(plan, binds)
        probed = plan.condition(node) if role is Role.TESTED else plan.expression(node, role)[1]
        if notes:  # a note gives None
            probed = at(ast.BoolOp(ast.Or(), [*notes, probed]), node)
        return at(ast.IfExp(plan.skips(), node, probed), node) if plan.probes else node

    def _notes(self, plan: Plan, binds: ast.AST | None) -> list[ast.expr]:
        if isinstance(binds, ast.arguments):
            return plan.parameters(binds)
        names = names_in(binds) if binds else []
        return [plan.binding(name, name.id, Role.LOOP_VARIABLE, plan.anchor) for name in names]

    def _enter_scopes(self, root: ast.AST) -> bool:
        """Gate the lambdas and comprehensions in an expression. False to leave it unprobed."""
        pending = [root]
        may_probe = True
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Name | ast.Constant):
                continue
            if isinstance(node, ast.Lambda):
                self._inner_scope(node)
            elif isinstance(node, COMPREHENSIONS):
                self._inner_scope(node)
                pending.append(node.generators[0].iter)
            else:
                if isinstance(node, ast.Call):
                    may_probe &= name_of(node.func) not in _DEBUGGER_CALLS
                pending.extend(ast.iter_child_nodes(node))
        return may_probe

    def _inner_scope(self, node: ast.Lambda | Comprehension) -> None:
        if self._depth >= MAX_NESTED_SCOPES:
            return
        outer = self._scope
        self._depth += 1
        if isinstance(node, ast.Lambda):
            self._scope = outer.of_expression(node, [p.arg for p in parameters_of(node.args)])
            node.body = self._guarded(node.body, Role.RETURNED, binds=node.args)
        else:
            targets = ast.Tuple([generator.target for generator in node.generators], LOAD)
            self._scope = outer.of_expression(node, [name.id for name in names_in(targets)])
            field = "value" if isinstance(node, ast.DictComp) else "elt"
            setattr(node, field, self._guarded(getattr(node, field), Role.YIELDED, node, targets))
        self._depth -= 1
        self._scope = outer

    def _either(self, plan: Plan, original: ast.stmt | None, probed: list[ast.stmt]) -> ast.stmt:
        if self._scope.runs_once:  # and so is inspected. One form halves the cost of a long script.
            return _Straight([at(ast.Expr(plan.begins()), plan.anchor), *probed])
        skips = plan.skips()
        bare = [original, *plan.glance(plan.anchor)] if original else plan.glance(skips)
        return at(ast.If(skips, bare, probed), original or skips)

    def _bindings(self, header: ast.AST, binds: ast.AST | None, first: ast.stmt) -> list[ast.stmt]:
        """They stand on the body's first line, so that tracers see no jump back up."""
        if self._scope.in_class:
            return []
        plan = self._plan(header, first)
        self._assertions.discard(plan)
        notes: list[ast.stmt] = [at(ast.Expr(note), note) for note in self._notes(plan, binds)]
        return [self._either(plan, None, notes)] if notes else []

    def _FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        outer = self._scope
        docstring, body = split_docstring(node)
        if not body or (self._defer is not None and self._defer(node, outer)):
            return node
        self._scope = outer.of_function(node)
        header = at(ast.Pass(), node)
        header.end_lineno = node.lineno
        header.end_col_offset = 10_000
        bounder = self._bounder_for(node, outer)
        first = body[0]
        entry = self._bindings(header, node.args, first)
        self.block(body)
        body = [*entry, *body]
        node.body = [*docstring, *(bounder.bounded(body, first) if bounder else body)]
        self._scope = outer
        return node

    def _bounder_for(self, node: ast.FunctionDef, outer: Scope) -> Bounder | None:
        if not self._audits or (outer.variables and is_a_wrapper(node)):
            return None
        scope = self._scope
        definition = define(
            node, scope.function, scope.receiver, {*scope.variables, *scope.defined}
        )
        return Bounder(definition._replace(is_generator=may_yield(node.body)))

    _AsyncFunctionDef = _FunctionDef

    def _ClassDef(self, node: ast.ClassDef) -> ast.stmt:
        outer = self._scope
        self._scope = outer.of_class(node.name)
        self._blocks(node)
        self._scope = outer
        return node

    def _Expr(self, node: ast.Expr) -> ast.stmt:
        node.value = self._guarded(node.value, Role.DISCARDED)
        return node

    def _Return(self, node: ast.Return) -> ast.stmt:
        if node.value is not None:
            node.value = self._guarded(node.value, Role.RETURNED, node)
        return node

    def _Assert(self, node: ast.Assert) -> ast.stmt:
        if not isinstance(node.test, ast.Tuple):
            node.test = self._guarded(node.test, Role.TESTED, node)
        return node

    def _If(self, node: ast.If | ast.While) -> ast.stmt:
        if isinstance(node.body[-1], ast.Raise) and span_of(node.body[-1]) == span_of(node):
            return node  # what pytest runs to explain a failed assert
        link = node
        while True:  # a loop, because a long elif chain would exhaust the stack
            link.test = self._guarded(link.test, Role.TESTED)
            self.block(link.body)
            if len(link.orelse) != 1 or not isinstance(link.orelse[0], ast.If):
                self.block(link.orelse)
                return node
            link = link.orelse[0]

    _While = _If

    def _For(self, node: ast.For) -> ast.stmt:
        header = at(ast.Pass(), node)
        header.end_lineno = node.iter.end_lineno
        header.end_col_offset = node.iter.end_col_offset
        counts = isinstance(node.iter, ast.Call) and getattr(node.iter.func, "id", "") == "range"
        node.iter = self._guarded(node.iter, Role.ITERATED, header)
        entry = self._bindings(header, None if counts else node.target, node.body[0])
        self._blocks(node)
        node.body[:0] = entry
        return node

    _AsyncFor = _For

    def _With(self, node: ast.With) -> ast.stmt:
        for item in node.items:
            item.context_expr = self._guarded(item.context_expr, Role.OPERAND)
        self._blocks(node)
        return node

    _AsyncWith = _With

    def _Assign(self, node: ast.Assign | ast.AnnAssign) -> ast.stmt:
        if node.value is None:
            return node
        if self._scope.in_class:  # a second load there could reach a metaclass's namespace
            node.value = self._guarded(node.value, Role.ASSIGNED, node)
            return node
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        if is_inert(node.value) and all(isinstance(target, ast.Name) for target in targets):
            return node
        may_probe = [self._enter_scopes(part) for part in (node.value, *targets)]
        if not all(may_probe):
            return node
        plan = self._plan(node)
        value, probed = plan.expression(node.value, Role.ASSIGNED)
        after: list[ast.stmt] = []
        stores = [self._target(plan, target, value, after) for target in targets]
        fields = {"targets": stores} if isinstance(node, ast.Assign) else {"target": stores[0]}
        return self._either(plan, node, [changed(node, value=probed, **fields), *after])

    _AnnAssign = _Assign

    def _target(
        self,
        plan: Plan,
        node: ast.expr,
        value: Site | None,
        after: list[ast.stmt],
        position: int | None = None,
    ) -> ast.expr:
        if isinstance(node, ast.Name):
            note = plan.binding(node, node.id, Role.ASSIGNED, node, value)
            plan.sites[-1].literal = position
            after.append(at(ast.Expr(note), node))
            return node
        if isinstance(node, ast.Starred):
            return changed(node, value=self._target(plan, node.value, None, after))
        if isinstance(node, ast.Tuple | ast.List):
            paired = value is not None and value.kind is Kind.DISPLAY
            parts: list[Site | None] = list(value.arguments) if value and paired else []
            if len(parts) != len(node.elts) or any(isinstance(e, ast.Starred) for e in node.elts):
                parts = [None] * len(node.elts)
            pairs = enumerate(zip(node.elts, parts, strict=True))
            items = [self._target(plan, item, part, after, n) for n, (item, part) in pairs]
            return changed(node, elts=items)
        assert isinstance(node, ast.Attribute | ast.Subscript)
        site, probed = self._store(plan, node)
        site.arguments = () if value is None else (value,)
        site.literal = position
        site.adopt()
        plan.ready(site, [site.target, site.index])
        after.append(plan.note(site, at(ast.Constant(None), node), node))
        return probed

    def _store(
        self, plan: Plan, node: ast.Attribute | ast.Subscript
    ) -> tuple[Site, ast.Attribute | ast.Subscript]:
        if isinstance(node, ast.Attribute):
            site = plan.site(node, Kind.STORE_ATTRIBUTE, self._scope.mangled(node.attr))
            site.target, owner = plan.expression(node.value)
            return site, changed(node, value=owner)
        site = plan.site(node, Kind.STORE_ITEM)
        site.target, owner = plan.expression(node.value)
        site.index, index = plan.index(node.slice)
        return site, changed(node, value=owner, slice=index)

    def _AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        if self._scope.in_class or not self._enter_scopes(node):
            return node
        plan = self._plan(node)
        update = plan.site(node, Kind.UPDATE, type(node.op).__name__)
        target = node.target
        before = []
        result: ast.expr = at(ast.Constant(None), node)
        if isinstance(target, ast.Name):
            place = plan.site(target, Kind.NAME, target.id)
            result = at(ast.Name(target.id, LOAD), target)
            before.append(plan.note(place, result, target))
            inputs: list[Site | None] = [place]
        else:
            place, target = self._store(plan, target)
            place.adopt()
            inputs = [place.target, place.index]
            if isinstance(node.target, ast.Subscript) and isinstance(node.target.slice, ast.Name):
                if isinstance(target.value, ast.Call) and place.target and place.target.slot >= 0:
                    target.value.args.append(node.target.slice)  # the probe's `key`
        operand, value = plan.expression(node.value)
        update.target = place
        update.arguments = (operand,)
        update.adopt()
        plan.ready(update, [*inputs, operand])
        probed = changed(node, target=target, value=value)
        return self._either(plan, node, [*before, probed, plan.note(update, result, node)])
