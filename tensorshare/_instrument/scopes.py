"""Which function owns each name, worked out as the compiler does."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from typing import NamedTuple

from .._model.definitions import parameters_of
from .._model.source import MODULE
from .nodes import FUNCTIONS, blocks_of, names_in


class Scope(NamedTuple):
    function: str = MODULE
    variables: dict[str, tuple[str, str]] = {}  # noqa: RUF012  the unique name, and its owner
    modules: frozenset[str] = frozenset()  # bound by `import` at the top of the file
    defined: frozenset[str] = frozenset()  # the same, and by `from`, `def` and `class`
    class_name: str = ""
    in_class: bool = False
    receiver: str = ""
    runs_once: bool = False  # at the top of a module, and in no loop

    def qualified(self, name: str) -> str:
        return name if self.function == MODULE else f"{self.function}.{name}"

    def of_class(self, name: str) -> Scope:
        return self._replace(function=self.qualified(name), class_name=name, in_class=True)

    def of_function(self, node: ast.FunctionDef) -> Scope:
        function = self.qualified(node.name)
        own = {parameter.arg for parameter in parameters_of(node.args)}
        variables = dict(self.variables)
        for statement in statements_in(node.body):
            own.update(_bound_by(statement))
        for statement in statements_in(node.body):
            if isinstance(statement, ast.Global | ast.Nonlocal):
                own.difference_update(statement.names)
            for name in statement.names if isinstance(statement, ast.Global) else ():
                variables.pop(name, None)
        variables.update((name, (name, function)) for name in own)
        return self._replace(
            function=function,
            variables=variables,
            in_class=False,
            receiver=self._receiver_of(node),
            runs_once=False,
        )

    def _receiver_of(self, function: ast.FunctionDef) -> str:
        """A method's first parameter.

        Another function may be put in a class later, or wrap a method. Only the customary
        name of its first parameter shows that.
        """
        positional = (*function.args.posonlyargs, *function.args.args)
        first = positional[0].arg if positional else ""
        decorators = (getattr(one, "id", None) for one in function.decorator_list)
        is_method = self.in_class and "staticmethod" not in decorators
        return first if is_method or first in ("self", "cls") else ""

    def of_expression(self, node: ast.expr, names: Iterable[str]) -> Scope:
        """A lambda or comprehension, whose variables are filed with the function around it."""
        place = f"{node.lineno}:{node.col_offset}"
        own = {name: (f"{name} {place}", self.function) for name in names}
        return self._replace(variables=self.variables | own, in_class=False, runs_once=False)

    def mangled(self, name: str) -> str:
        private = name.startswith("__") and not name.endswith("__") and self.class_name.strip("_")
        return f"_{self.class_name.lstrip('_')}{name}" if private else name


def statements_in(block: list[ast.stmt]) -> list[ast.stmt]:
    """Those of one scope, however deep in its loops and branches."""
    found = list(block)
    for statement in found:
        if not isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
            for inner in blocks_of(statement):
                found += inner
    return found


def _bound_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
        return [statement.name]
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return imported_by(statement)
    targets: list[ast.expr | None] = []
    if isinstance(statement, ast.Assign):
        targets += statement.targets
    elif isinstance(statement, ast.AugAssign | ast.AnnAssign | ast.For | ast.AsyncFor):
        targets.append(statement.target)
    elif isinstance(statement, ast.With | ast.AsyncWith):
        targets += [item.optional_vars for item in statement.items]
    return [name.id for target in targets if target for name in names_in(target)]


def imported_by(statement: ast.Import | ast.ImportFrom) -> list[str]:
    return [alias.asname or alias.name.partition(".")[0] for alias in statement.names]
