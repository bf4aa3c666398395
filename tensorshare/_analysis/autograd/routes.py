"""Which models a value was reached through.

`self.q.fc.weight` and `self.target.fc.weight` can be one tensor, with one place and one tag. What
tells them apart is the route: the references to modules that the program went through. It is passed
on to whatever is taken out of a model, as by `.parameters()`, `.state_dict()[key]` or `.data`.
"""

from __future__ import annotations

from ..._model.source import Kind, Role, Site
from ..._trace.references import Route
from ..._trace.values import Sort, Value
from ..context.execution import Execution

_LOOKUPS = (Kind.ATTRIBUTE, Kind.SUBSCRIPT, Kind.CALL)


def extend(execution: Execution, value: Value) -> None:
    """For the result of an attribute read, a subscript or a call."""
    site = value.site
    if site.kind not in _LOOKUPS or value.sort < Sort.OTHER:
        return
    holder = execution.values.get(site.target)
    callee = holder.callee if holder is not None else None
    if callee is not None and (callee.is_module or callee.observed):
        return  # what it computes is no part of the model
    if callee is not None and callee.package == "builtins" and not site.name:
        # As `list(model.parameters())`.
        holder = execution.values.get(site.arguments[0]) if len(site.arguments) == 1 else None
    if holder is None:
        return
    if holder.object_id == value.object_id:  # as from `model.to(device)`
        value.route = holder.route
    elif holder.sort is not Sort.ARRAY or holder.allocation is value.allocation:
        value.route = holder.route_inside


def of_loop_variable(sources: list[Value], name: Site) -> Route:
    """Through `zip`, each source gives an equal share of the names."""
    names = sum(site.role is Role.LOOP_VARIABLE for site in name.gate.sites)
    if not sources or names < len(sources):
        return ()
    share, spare = divmod(names, len(sources))  # a spare name comes first, from `enumerate`
    return sources[max(name.slot - spare, 0) // share % len(sources)].route_inside
