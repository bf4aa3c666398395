"""One statement's expressions as sites, and the copy of them that has probes in it.

A probe wraps a value and hands it straight back, so every call still runs in the user's frame.
"""

from __future__ import annotations

import ast
from typing import Any

from .._evidence.source import NO_LITERAL, Kind, Role, Site, Span, span_of
from .gate import Gate

PLACEHOLDER = "\0tensorshare gate "
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LOAD = ast.Load()


def at(node: Any, origin: Any) -> Any:
    node.lineno, node.col_offset = origin.lineno, origin.col_offset
    node.end_lineno, node.end_col_offset = origin.end_lineno, origin.end_col_offset
    return node


def changed(node: Any, **fields: Any) -> Any:
    """A shallow copy: subtrees that hold no probe are shared with the original."""
    cls: Any = type(node)
    copy = cls.__new__(cls)
    copy.__dict__.update(node.__dict__, **fields)
    return copy


class Scope:
    def __init__(self, name: str, locals_: frozenset[str], class_name: str, in_class: bool) -> None:
        self.name, self.locals = name, locals_
        self.class_name, self.in_class = class_name, in_class

    def mangled(self, name: str) -> str:
        private = name.startswith("__") and not name.endswith("__") and self.class_name
        return f"_{self.class_name.lstrip('_')}{name}" if private else name


class Plan:
    def __init__(self, gate: Gate, scope: Scope, statement: Span, anchor: Any) -> None:
        self.gate, self.scope, self.statement = gate, scope, statement
        # Probes claim the start of the statement and no width, so tracers see no extra lines.
        self.anchor = at(ast.Pass(), anchor)
        self.anchor.end_lineno, self.anchor.end_col_offset = anchor.lineno, anchor.col_offset
        self._constant = at(ast.Constant(f"{PLACEHOLDER}{gate.number}"), self.anchor)

    def _call(self, method: str, arguments: list[Any], origin: Any) -> Any:
        function = at(ast.Attribute(self._constant, method, _LOAD), origin)
        function.end_lineno, function.end_col_offset = origin.lineno, origin.col_offset
        return at(ast.Call(function, arguments, []), origin)

    def skips(self) -> Any:
        """The test that is true when this execution is not inspected."""
        dormant = at(ast.Attribute(self._constant, "hex", _LOAD), self.anchor)
        calls = [self._call(method, [], self.anchor) for method in ("tick", "begin")]
        return at(ast.BoolOp(ast.Or(), [dormant, *calls]), self.anchor)

    def site(self, node: Any, kind: Kind, name: str = "") -> Site:
        site = Site(self.gate.source, span_of(node), self.statement, self.scope.name, kind)
        site.name, site.watch = name, self.gate
        if kind in (Kind.NAME, Kind.BIND):
            site.local = name in self.scope.locals
            self.gate.names.add(name_key(site))
        elif kind in (Kind.ATTRIBUTE, Kind.STORE_ATTRIBUTE):
            self.gate.names.add(name_key(site))
        return site

    def probe(self, site: Site, node: Any, origin: Any, method: str = "see") -> Any:
        site.slot = len(self.gate.sites)
        self.gate.sites.append(site)
        roots = [at(ast.Name(name, _LOAD), origin) for name in site.roots]
        return self._call(method, [at(ast.Constant(site.slot), origin), node, *roots], origin)

    def note(self, site: Site, node: Any, origin: Any) -> Any:
        return at(ast.Expr(self.probe(site, node, origin, "note")), origin)

    def binding(self, node: Any, name: str, role: Role, value: Site | None = None) -> Any:
        site = self.site(node, Kind.BIND, name)
        site.role, site.target = role, value
        return self.note(site, at(ast.Name(name, _LOAD), node), node)

    def reading(self, node: Any, names: list[Any]) -> Any:
        """A statement that only says that these variables are read."""
        site = self.site(node, Kind.OPERATOR, "Assert")
        site.arguments, probed = self._many(names)
        site.adopt()
        nothing = at(ast.UnaryOp(ast.Not(), at(ast.List(probed, _LOAD), node)), node)
        return self.note(site, nothing, node)

    def ready(self, operation: Site, inputs: list[Site | None]) -> None:
        """`inputs` are in evaluation order; the last one's probe runs just before the operation."""
        probed = [site for site in inputs if site is not None and site.slot >= 0]
        if probed:
            probed[-1].completes = operation
        roots = (_root_name(site) for site in probed)
        operation.roots = tuple(dict.fromkeys(name for name in roots if name))

    def expression(self, node: Any, role: Role = Role.OPERAND) -> tuple[Site, Any]:
        literal = _literal(node)
        if literal is not NO_LITERAL or isinstance(node, ast.Lambda):
            site = self.site(node, Kind.LITERAL)
            site.literal = literal
            return site, node
        if isinstance(node, ast.Starred):
            site, value = self.expression(node.value)
            return site, changed(node, value=value)
        site, inner = getattr(self, f"_{type(node).__name__}", self._other)(node)
        site.role = role
        site.adopt()
        return site, self.probe(site, inner, node)

    def index(self, node: Any) -> tuple[Site, Any]:
        if not isinstance(node, ast.Slice | ast.Tuple):
            return self.expression(node)
        site = self.site(node, Kind.INDEX)
        return site, self.probe(site, node, node)

    def _many(self, nodes: list[Any]) -> tuple[tuple[Site, ...], list[Any]]:
        pairs = [self.expression(node) for node in nodes]
        return tuple(site for site, _ in pairs), [probed for _, probed in pairs]

    def _other(self, node: Any) -> tuple[Site, Any]:
        if not isinstance(node, COMPREHENSIONS):
            return self.site(node, Kind.OTHER), node
        site, first = self.site(node, Kind.COMPREHENSION), node.generators[0]
        site.target, iterated = self.expression(first.iter, Role.ITERATED)
        return site, changed(node, generators=[changed(first, iter=iterated), *node.generators[1:]])

    def _Name(self, node: Any) -> tuple[Site, Any]:
        return self.site(node, Kind.NAME, node.id), node

    def _Attribute(self, node: Any) -> tuple[Site, Any]:
        site = self.site(node, Kind.ATTRIBUTE, self.scope.mangled(node.attr))
        site.target, value = self.expression(node.value)
        return site, changed(node, value=value)

    def _Subscript(self, node: Any) -> tuple[Site, Any]:
        site = self.site(node, Kind.SUBSCRIPT)
        site.target, value = self.expression(node.value)
        site.index, index = self.index(node.slice)
        return site, changed(node, value=value, slice=index)

    def _Call(self, node: Any) -> tuple[Site, Any]:
        function = node.func
        if isinstance(function, ast.Attribute):
            site = self.site(node, Kind.CALL, self.scope.mangled(function.attr))
            # A wrapped module name would compile as a method call, which reports another line.
            wrapped_moves_line = (
                isinstance(function.value, ast.Name)
                and function.lineno != function.end_lineno
                and function.value.id not in self.scope.locals
            )
            if wrapped_moves_line:
                site.target = self.site(function.value, Kind.NAME, function.value.id)  # type: ignore[attr-defined]
            else:
                site.target, receiver = self.expression(function.value)
                function = changed(function, value=receiver)
        else:
            site = self.site(node, Kind.CALL)
            site.target, function = self.expression(function)
        site.arguments, values = self._many([*node.args, *(k.value for k in node.keywords)])
        stars = ("*" if isinstance(argument, ast.Starred) else None for argument in node.args)
        site.keywords = (*stars, *(keyword.arg or "**" for keyword in node.keywords))
        self.gate.always |= "refcheck" in site.keywords
        self.ready(site, [site.target, *site.arguments])
        count = len(node.args)
        keywords = [changed(k, value=v) for k, v in zip(node.keywords, values[count:], strict=True)]
        return site, changed(node, func=function, args=values[:count], keywords=keywords)

    def _BinOp(self, node: Any) -> tuple[Site, Any]:
        site = self.site(node, Kind.OPERATOR, type(node.op).__name__)
        site.arguments, (left, right) = self._many([node.left, node.right])
        return site, changed(node, left=left, right=right)

    def _UnaryOp(self, node: Any) -> tuple[Site, Any]:
        if isinstance(node.op, ast.Not):
            return self._BoolOp(node)
        site = self.site(node, Kind.OPERATOR, type(node.op).__name__)
        site.arguments, (operand,) = self._many([node.operand])
        return site, changed(node, operand=operand)

    def _Compare(self, node: Any) -> tuple[Site, Any]:
        site = self.site(node, Kind.OPERATOR, type(node.ops[0]).__name__)
        site.arguments, (left, *rest) = self._many([node.left, *node.comparators])
        return site, changed(node, left=left, comparators=rest)

    def condition(self, node: Any) -> Any:
        """Probes go inside `and`, `or` and `not`: around them, truth would be asked for twice."""
        if isinstance(node, ast.BoolOp):
            return changed(node, values=[self.condition(value) for value in node.values])
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return changed(node, operand=self.condition(node.operand))
        if isinstance(node, ast.IfExp):
            parts = {name: self.condition(getattr(node, name)) for name in node._fields}
            return changed(node, **parts)
        if isinstance(node, ast.Compare) and len(node.ops) > 1:
            return self._Compare(node)[1]
        return self.expression(node, Role.TESTED)[1]

    def _BoolOp(self, node: Any) -> tuple[Site, Any]:
        site = self.site(node, Kind.CHOICE)
        if isinstance(node, ast.UnaryOp):
            return site, self.condition(node)
        values = []
        for value in node.values:
            if isinstance(value, ast.BoolOp):  # wrapped, it would lose its jump threading
                values.append(self._BoolOp(value)[1])
            else:
                option, probed = self.expression(value)
                site.arguments += (option,)
                values.append(probed)
        return site, changed(node, values=values)

    def _IfExp(self, node: Any) -> tuple[Site, Any]:
        site, test = self.site(node, Kind.CHOICE), self.condition(node.test)
        site.arguments, (body, orelse) = self._many([node.body, node.orelse])
        return site, changed(node, test=test, body=body, orelse=orelse)

    def _NamedExpr(self, node: Any) -> tuple[Site, Any]:
        site = self.site(node, Kind.CHOICE)
        site.arguments, (value,) = self._many([node.value])
        return site, changed(node, value=value)

    def _Tuple(self, node: Any) -> tuple[Site, Any]:
        site = self.site(node, Kind.DISPLAY)
        site.arguments, elements = self._many(node.elts)
        return site, changed(node, elts=elements)

    _List = _Tuple

    def _Dict(self, node: Any) -> tuple[Site, Any]:
        site = self.site(node, Kind.DISPLAY)
        site.arguments, values = self._many(node.values)
        return site, changed(node, values=values)

    def _Await(self, node: Any) -> tuple[Site, Any]:
        if node.value is None:
            return self._other(node)
        role = Role.YIELDED if isinstance(node, ast.Yield) else Role.OPERAND
        value = self.expression(node.value, role)[1]
        return self.site(node, Kind.OTHER), changed(node, value=value)

    _Yield = _YieldFrom = _Await

    def _JoinedStr(self, node: Any) -> tuple[Site, Any]:
        site, parts = self.site(node, Kind.OPERATOR, "Format"), []
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                shown, value = self.expression(part.value)
                site.arguments += (shown,)
                part = changed(part, value=value)
            parts.append(part)
        return site, changed(node, values=parts)


def name_key(site: Site) -> str:
    """Equal for the sites that may refer to one variable or attribute."""
    if site.kind in (Kind.NAME, Kind.BIND):
        return f"{site.source.filename}:{site.function if site.local else ''}:{site.name}"
    return site.name


def _root_name(site: Site | None) -> str | None:
    while site is not None and site.kind in (Kind.ATTRIBUTE, Kind.SUBSCRIPT):
        site = site.target
    return site.name if site is not None and site.kind is Kind.NAME and site.local else None


def _literal(node: Any) -> Any:
    """Constants stay unwrapped: the compiler folds them, and `is` can tell."""
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        number = _literal(node.operand)
        return -number if type(number) in (int, float) else NO_LITERAL
    if isinstance(node, ast.Tuple):
        items = tuple(map(_literal, node.elts))
        return NO_LITERAL if any(item is NO_LITERAL for item in items) else items
    return NO_LITERAL
