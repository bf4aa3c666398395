"""A function says that it works in place, and only gives its parameter a new value."""

from __future__ import annotations

import ast

from ..._model import syntax
from ..._model.source import Kind, Role, Site
from ..._trace.events import Operation
from ..._trace.references import Link
from ..._trace.values import Sort, Value


def rebound_at(operation: Operation) -> tuple[Site, Value] | None:
    """For a call whose result is dropped: the assignment at fault, and the untouched argument."""
    result, callee = operation.result, operation.callee
    if operation.site.role is not Role.DISCARDED or callee is None or not callee.observed:
        return None
    if result is None or result.allocation is None or result.allocation.clock < operation.clock:
        return None
    for step in result.lineage():
        site = step.site
        if step.link is not Link.NAME or site.kind is not Kind.BIND or not site.local:
            continue
        position = _position_of(site)
        if position is None or not syntax.documents_writing(site):
            continue
        argument = operation.keywords.get(site.name)
        if argument is None and position < len(operation.arguments):
            argument = operation.arguments[position]
        if argument is not None and _is_untouched(argument, operation):
            return site, argument
    return None


def _position_of(variable: Site) -> int | None:
    """Among the arguments of a call, if it is a parameter."""
    function = syntax.around(variable)[-1]
    if not isinstance(function, ast.FunctionDef):
        return None
    names = [one.arg for one in (*function.args.posonlyargs, *function.args.args)]
    names = names[1:] if variable.receiver else names
    return names.index(variable.name) if variable.name in names else None


def _is_untouched(argument: Value, call: Operation) -> bool:
    allocation = argument.allocation
    if argument.sort is not Sort.ARRAY or allocation is None or argument.temporary:
        return False
    return not any(past.clock >= call.clock for past in allocation.log)
