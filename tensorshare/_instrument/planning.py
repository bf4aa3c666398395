"""One statement's expressions as sites, and the copy of them that has probes in it.

A probe wraps a value and hands it straight back, so every call still runs in the user's frame.
"""

from __future__ import annotations

import ast
import builtins
import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

from .._model.definitions import parameters_of
from .._model.source import (
    GATHERS,
    HAS_DEFAULT,
    MODULE,
    NO_LITERAL,
    Kind,
    Role,
    Site,
    Source,
    Span,
    span_of,
)
from .._model.syntax import default_in
from .nodes import (
    COMPREHENSIONS,
    LOAD,
    PLACEHOLDER,
    at,
    at_start,
    changed,
    is_arithmetic,
    is_inert,
    literal,
    root_of_path,
)
from .scopes import Scope

Planned = tuple[Site, ast.expr]  # an expression's site, and its form with probes
MAX_DEPTH = 40  # a deeper expression is left as it is, since planning it takes stack
_MAKE_ANEW = (Kind.OPERATOR, Kind.LITERAL, Kind.DISPLAY, Kind.COMPREHENSION)
_BUILTINS = frozenset(dir(builtins))
_COUNT_REFERENCES = ("resize", "getrefcount")


@functools.lru_cache(maxsize=256)
def _number(slot: int, line: int) -> ast.expr:
    return ast.Constant(slot, lineno=line, end_lineno=line, col_offset=0, end_col_offset=0)


class Plan:
    def __init__(
        self, source: Source, number: int, scope: Scope, statement: Span, anchor: ast.AST
    ) -> None:
        self.source = source
        self.scope = scope
        self.statement = statement
        self.anchor = at_start(ast.Pass(), anchor)
        self.sites: list[Site] = []
        self.probes = 0
        self._depth = 0
        self._may_bypass = not scope.runs_once
        self._methods: dict[tuple[str, int], ast.expr] = {}
        self._constant = at(ast.Constant(f"{PLACEHOLDER}{number}"), self.anchor)

    def _call(self, method: str, arguments: list[ast.expr], origin: ast.AST) -> ast.expr:
        key = method, origin.lineno  # type: ignore[attr-defined]
        if key not in self._methods:  # one node serves a whole line, since a large file has many
            function: ast.expr = at_start(ast.Attribute(self._constant, method, LOAD), origin)
            # `None or` compiles to nothing, and saves a slow search for a method. On Python 3.14
            # it also ends the borrowing of references after it, which makes NumPy's `resize` raise.
            if sys.version_info < (3, 14) and not self.scope.runs_once:
                nothing = at_start(ast.Constant(None), origin)
                function = at_start(ast.BoolOp(ast.Or(), [nothing, function]), origin)
            self._methods[key] = function
        return at(ast.Call(self._methods[key], arguments, []), origin)

    def begins(self) -> ast.expr:
        return self._call("begin", [], self.anchor)

    def skips(self) -> ast.expr:
        """The test that is true when this execution needs no probes."""
        dormant = at(ast.Attribute(self._constant, "hex", LOAD), self.anchor)
        return at(ast.BoolOp(ast.Or(), [dormant, self.begins()]), self.anchor)

    def glance(self, origin: ast.AST) -> list[ast.stmt]:
        """For the original form, if it binds a name to what could be somebody else's array."""
        bound = [site for site in self.sites if site.kind is Kind.BIND]
        if all(site.target is not None and site.target.kind in _MAKE_ANEW for site in bound):
            return []
        names: list[ast.expr] = [at_start(ast.Name(site.name, LOAD), origin) for site in bound]
        dormant = at_start(ast.Attribute(self._constant, "lower", LOAD), origin)
        glance = at_start(self._call("glance", names, origin), origin)
        return [
            at_start(ast.Expr(at_start(ast.BoolOp(ast.Or(), [dormant, glance]), origin)), origin)
        ]

    def site(self, node: ast.AST, kind: Kind, name: str = "") -> Site:
        site = Site(self.source, span_of(node), self.statement, self.scope.function, kind)
        site.name = name
        site.receiver = self.scope.receiver
        if kind is Kind.NAME or kind is Kind.BIND:
            site.variable, site.home = self.scope.variables.get(name) or (name, MODULE)
        self.sites.append(site)
        return site

    def probe(self, site: Site, node: ast.expr, origin: ast.AST, method: str = "see") -> ast.expr:
        site.slot = self.probes
        self.probes += 1
        return self._call(method, [_number(site.slot, origin.lineno), node], origin)  # type: ignore[attr-defined]

    def note(self, site: Site, node: ast.expr, origin: ast.AST) -> ast.stmt:
        return at(ast.Expr(self.probe(site, node, origin, "note")), origin)

    def binding(
        self, node: ast.AST, name: str, role: Role, place: ast.AST, value: Site | None = None
    ) -> ast.expr:
        """A probe for a name that has just been bound. It stands at `place`, for tracers."""
        site = self.site(node, Kind.BIND, name)
        site.role = role
        site.target = value
        return self.probe(site, at(ast.Name(name, LOAD), place), place, "note")

    def parameters(self, arguments: ast.arguments) -> list[ast.expr]:
        notes = []
        for one in parameters_of(arguments):
            notes.append(self.binding(one, one.arg, Role.PARAMETER, self.anchor))
            if one is arguments.vararg or one is arguments.kwarg:
                self.sites[-1].keywords = GATHERS
            elif isinstance(default_in(arguments, one), ast.Call):
                self.sites[-1].keywords = HAS_DEFAULT
        return notes

    def ready(self, operation: Site, inputs: Sequence[Site | None]) -> None:
        """`inputs` are in evaluation order; the last one's probe runs just before the operation."""
        probed = [site for site in inputs if site is not None and site.slot >= 0]
        if probed:
            probed[-1].completes = operation

    def expression(self, node: ast.expr, role: Role = Role.OPERAND) -> Planned:
        if isinstance(node, ast.Starred):
            site, value = self.expression(node.value)
            return site, changed(node, value=value)
        if self._depth > MAX_DEPTH or isinstance(node, ast.Lambda) or is_inert(node):
            site = self.site(node, Kind.LITERAL)
            site.literal = literal(node)
            return site, node
        plan = getattr(self, f"_{type(node).__name__}", self._other)
        self._depth += 1
        if self._may_bypass and is_arithmetic(node):
            site, inner = self._bypassed_when_hot(node, plan)
        else:
            site, inner = plan(node)
        self._depth -= 1
        site.role = role
        site.adopt()
        return site, self.probe(site, inner, node)

    def _bypassed_when_hot(self, node: ast.expr, plan: Callable[[ast.expr], Planned]) -> Planned:
        """Arithmetic only reads its operands, and a statement that has run often may skip that.

        So `a[i] * b` becomes `a[i] * b if GATE.is_hot else` the same with probes.
        """
        before = self.probes
        self._may_bypass = False
        site, probed = plan(node)
        self._may_bypass = True
        if self.probes == before:
            return site, probed
        gate = at_start(ast.Constant(self._constant.value), node)
        is_hot = at_start(ast.Attribute(gate, "is_hot", LOAD), node)
        return site, at(ast.IfExp(is_hot, node, probed), node)

    def index(self, node: ast.expr) -> Planned:
        constant = literal(node) is not NO_LITERAL
        if not constant and isinstance(node, ast.Tuple):
            site = self.site(node, Kind.INDEX)
            arrays = [part for part in node.elts if not isinstance(part, ast.Slice)]
            site.arguments, probed = self._many(arrays)
            site.adopt()
            parts = [p if isinstance(p, ast.Slice) else probed.pop(0) for p in node.elts]
            return site, self.probe(site, changed(node, elts=parts), node)
        if not constant and (isinstance(node, ast.Slice) or is_inert(node)):
            site = self.site(node, Kind.INDEX)
            return site, self.probe(site, node, node)
        return self.expression(node)

    def _many(self, nodes: Sequence[ast.expr]) -> tuple[tuple[Site, ...], list[ast.expr]]:
        pairs = [self.expression(node) for node in nodes]
        return tuple(site for site, _ in pairs), [probed for _, probed in pairs]

    def _unprobed_path(self, node: ast.expr) -> Site:
        """A global name and the attributes after it, which the observer can look up itself."""
        if isinstance(node, ast.Name):
            return self.site(node, Kind.NAME, node.id)
        assert isinstance(node, ast.Attribute)
        site = self.site(node, Kind.ATTRIBUTE, self.scope.mangled(node.attr))
        site.target = self._unprobed_path(node.value)
        site.adopt()
        return site

    def _is_global(self, name: str | None) -> bool:
        return name is not None and name not in self.scope.variables and name.isidentifier()

    def _is_code(self, name: str) -> bool:
        """Any other name that is called may be a model."""
        return self._is_global(name) and (name in self.scope.defined or name in _BUILTINS)

    def _is_in_a_module(self, node: ast.expr) -> bool:
        root = root_of_path(node)
        return root in self.scope.modules and self._is_global(root)

    def _other(self, node: ast.expr) -> Planned:
        if not isinstance(node, COMPREHENSIONS):
            return self.site(node, Kind.OTHER), node
        site = self.site(node, Kind.COMPREHENSION)
        first, *others = node.generators
        site.target, iterated = self.expression(first.iter, Role.ITERATED)
        return site, changed(node, generators=[changed(first, iter=iterated), *others])

    def _Name(self, node: ast.Name) -> Planned:
        return self.site(node, Kind.NAME, node.id), node

    def _Attribute(self, node: ast.Attribute) -> Planned:
        if self._is_in_a_module(node):
            return self._unprobed_path(node), node
        site = self.site(node, Kind.ATTRIBUTE, self.scope.mangled(node.attr))
        site.target, value = self.expression(node.value)
        return site, changed(node, value=value)

    def _Subscript(self, node: ast.Subscript) -> Planned:
        site = self.site(node, Kind.SUBSCRIPT)
        site.target, value = self.expression(node.value)
        site.index, index = self.index(node.slice)
        return site, changed(node, value=value, slice=index)

    def _callee(self, site: Site, function: ast.expr) -> ast.expr:
        if not isinstance(function, ast.Attribute):
            if isinstance(function, ast.Name) and self._is_code(function.id):
                site.target = self._unprobed_path(function)
                return function
            site.target, probed = self.expression(function)
            return probed
        site.name = self.scope.mangled(function.attr)
        owner = function.value
        # A wrapped module name would compile as a method call, which reports another line.
        moves_line = function.lineno != function.end_lineno and isinstance(owner, ast.Name)
        if self._is_in_a_module(owner) or (moves_line and self._is_global(root_of_path(owner))):
            site.target = self._unprobed_path(owner)
            return function
        site.target, receiver = self.expression(owner)
        return changed(function, value=receiver)

    def _Call(self, node: ast.Call) -> Planned:
        site = self.site(node, Kind.CALL)
        function = self._callee(site, node.func)
        counts = site.called_name in _COUNT_REFERENCES
        may_bypass = self._may_bypass
        self._may_bypass &= not counts  # a jump among its arguments would end the borrowing
        site.arguments, values = self._many([*node.args, *(k.value for k in node.keywords)])
        self._may_bypass = may_bypass
        if site.called_name.endswith("Tensor") and len(node.args) == 1:
            values[0] = self._with_its_type_seen(site.arguments[0], values[0])
        stars = ("*" if isinstance(argument, ast.Starred) else None for argument in node.args)
        site.keywords = (*stars, *(keyword.arg or "**" for keyword in node.keywords))
        self.ready(site, [site.target, *site.arguments])
        count = len(node.args)
        keywords = [changed(k, value=v) for k, v in zip(node.keywords, values[count:], strict=True)]
        call = changed(node, func=function, args=values[:count], keywords=keywords)
        if counts:
            return site, self._with_its_first_operand_bare(site, node, call)
        return site, call

    def _with_its_type_seen(self, site: Site, node: ast.expr) -> ast.expr:
        """`Tensor(x.shape)` takes a `torch.Size` for sizes, and a plain tuple for data."""
        is_unprobed = site.kind is Kind.LITERAL and site.literal is NO_LITERAL
        is_last = all(other.slot < 0 for other in self.sites[self.sites.index(site) :])
        if not is_unprobed or not is_last or isinstance(node, ast.Starred):
            return node
        site.kind = Kind.OTHER
        return self.probe(site, node, node)

    def _with_its_first_operand_bare(self, site: Site, node: ast.Call, call: ast.Call) -> ast.expr:
        """From Python 3.14 a call borrows a local variable's reference, where a probe would hand
        it a new one. So the probe looks first, and the call gets the variable itself."""
        assert site.target is not None
        if site.target.slot < 0 and node.args and isinstance(node.args[0], ast.Name):
            first, name = site.arguments[0], node.args[0]
            call = changed(call, args=[name, *call.args[1:]])
        elif site.target.slot >= 0 and site.name and site.target.kind is Kind.NAME:
            first, name = site.target, at(ast.Name(site.target.name, LOAD), node.func)
            call = changed(call, func=node.func)
        else:
            return call
        if first.slot < 0:
            return call
        look = self._call("note", [at(ast.Constant(first.slot), name), name], name)
        return at(ast.BoolOp(ast.Or(), [look, call]), node)

    def _BinOp(self, node: ast.BinOp) -> Planned:
        site = self.site(node, Kind.OPERATOR, type(node.op).__name__)
        site.arguments, (left, right) = self._many([node.left, node.right])
        return site, changed(node, left=left, right=right)

    def _UnaryOp(self, node: ast.UnaryOp) -> Planned:
        if isinstance(node.op, ast.Not):
            return self.site(node, Kind.CHOICE), self.condition(node)
        site = self.site(node, Kind.OPERATOR, type(node.op).__name__)
        site.arguments, (operand,) = self._many([node.operand])
        return site, changed(node, operand=operand)

    def _Compare(self, node: ast.Compare) -> Planned:
        site = self.site(node, Kind.OPERATOR, type(node.ops[0]).__name__)
        site.arguments, (left, *rest) = self._many([node.left, *node.comparators])
        return site, changed(node, left=left, comparators=rest)

    def condition(self, node: ast.expr) -> ast.expr:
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

    def _BoolOp(self, node: ast.BoolOp) -> Planned:
        site = self.site(node, Kind.CHOICE)
        values = []
        for value in node.values:
            if isinstance(value, ast.BoolOp):  # wrapped, it would lose its jump threading
                values.append(self._BoolOp(value)[1])
            else:
                option, probed = self.expression(value)
                site.arguments += (option,)
                values.append(probed)
        return site, changed(node, values=values)

    def _IfExp(self, node: ast.IfExp) -> Planned:
        site = self.site(node, Kind.CHOICE)
        test = self.condition(node.test)
        site.arguments, (body, orelse) = self._many([node.body, node.orelse])
        return site, changed(node, test=test, body=body, orelse=orelse)

    def _NamedExpr(self, node: ast.NamedExpr) -> Planned:
        site = self.site(node, Kind.CHOICE)
        site.arguments, (value,) = self._many([node.value])
        return site, changed(node, value=value)

    def _Tuple(self, node: ast.Tuple) -> Planned:
        site = self.site(node, Kind.DISPLAY)
        site.arguments, elements = self._many(node.elts)
        return site, changed(node, elts=elements)

    _List = _Tuple

    def _Dict(self, node: ast.Dict) -> Planned:
        site = self.site(node, Kind.DISPLAY)
        site.arguments, values = self._many(node.values)
        keys = (getattr(key, "value", None) if key else "**" for key in node.keys)
        site.keywords = tuple([key if type(key) is str else None for key in keys])
        return site, changed(node, values=values)

    def _Await(self, node: ast.Await | ast.Yield | ast.YieldFrom) -> Planned:
        if node.value is None:
            return self._other(node)
        role = Role.YIELDED if isinstance(node, ast.Yield) else Role.OPERAND
        value = self.expression(node.value, role)[1]
        return self.site(node, Kind.OTHER), changed(node, value=value)

    _Yield = _YieldFrom = _Await

    def _JoinedStr(self, node: ast.JoinedStr) -> Planned:
        site = self.site(node, Kind.OPERATOR, "Format")
        parts: list[Any] = []
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                shown, value = self.expression(part.value)
                site.arguments += (shown,)
                part = changed(part, value=value)
            parts.append(part)
        return site, changed(node, values=parts)
