"""A function trains the model that it is given, and returns it as if it were a copy."""

from __future__ import annotations

import ast

from ..._fixes import edits
from ..._model import syntax
from ..._model import vocabulary as words
from ..._model.source import Role, Site
from ..._trace.events import Operation
from ..._trace.references import Link, Reference
from ..._trace.values import Sort


def trained_parameters(operation: Operation) -> list[Reference]:
    """For a call that makes an optimizer: the parameters through which its model came.

    A copy of the model cures something only if the function returns what it trained. Otherwise it
    would throw the training away, as in `fit(model)`.
    """
    if operation.result is None or operation.result.sort is not Sort.OPTIMIZER:
        return []
    references = [reference for value in operation.inputs for reference in value.route_inside]
    steps = [step for one in references if one.origin for step in one.origin.lineage()]
    return [step for step in steps if step.is_held and _is_handed_back(step)]


def _is_handed_back(step: Reference) -> bool:
    if step.link is not Link.PARAMETER or step.site.is_receiver:
        return False
    call = step.call.site if step.call else None
    return call is not None and call.role is not Role.DISCARDED and _is_returned(step.site)


def _is_returned(parameter: Site) -> bool:
    """As `return model` or `return model.state_dict()`, alone or among other results."""
    tree = syntax.tree_of(parameter.source)
    for mention in syntax.mentions(parameter, is_attribute=False):
        outer = tree.parents[mention]
        is_listed = isinstance(outer, ast.Attribute) and outer.attr in words.LISTINGS
        is_itself = isinstance(outer, ast.Return | ast.Tuple | ast.Dict)
        if (is_listed or is_itself) and any(
            isinstance(node, ast.Return) for node in tree.ancestors(mention)
        ):
            return True
    return False


def own_copy(parameter: Reference) -> edits.Fix:
    return edits.copy_at(parameter.site, None)._replace(parts_at=None)
