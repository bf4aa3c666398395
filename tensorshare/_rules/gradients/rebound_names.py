"""A name for a trainable tensor is given a new value, where the tensor was meant to get it."""

from __future__ import annotations

import ast

from ..._fixes import edits
from ..._model import syntax
from ..._model.source import Kind, Role, Site, span_of
from ..._report.model import Location
from ..._trace.events import Keep
from ..base import at
from ..misuse.discarded_result import is_run_for_its_own_sake

Told = tuple[str, list[Location | None], edits.Fix]
_OPERATORS = {"Add": "+=", "Sub": "-=", "Mult": "*=", "Div": "/="}


def dropped_update(keep: Keep) -> Told | None:
    """As `p = p - rate * p.grad` in a loop over parameters, where nothing reads `p` again."""
    name, old, new = keep.site, keep.replaced, keep.value
    if old is None or old.layout is None or old.layout.library != "torch" or name.target is None:
        return None
    if name.kind is not Kind.BIND or old.object_id == new.object_id or new.kind != "torch":
        return None
    is_a_weight = bool(old.route) or old.layout.type == "Parameter"
    is_an_item = old.site.role is Role.LOOP_VARIABLE and old.site.function == name.function
    is_computed_from_it = _is_read_first(name)
    if is_an_item:
        is_meant_for_it = is_a_weight or is_computed_from_it
    else:
        is_meant_for_it = is_a_weight and is_computed_from_it and name.local
    if not is_meant_for_it or _is_read_again(name, old.site) or is_run_for_its_own_sake(name):
        return None
    story: list[Location | None] = [
        at(old.site, "bound", f"`{name.name}` is only a name for the tensor"),
        at(name, "rebound", "nothing reads the new value"),
    ]
    message = f"the new value goes to the name `{name.name}`, and the tensor stays as it was"
    fix = edits.Fix(f"write it into the tensor, with `{name.name}.data.copy_(...)`")
    is_alone = len(edits.targets_of(name.target)) == 1
    if (
        is_alone
        and new.layout
        and (new.layout.shape, new.layout.dtype) == (old.layout.shape, old.layout.dtype)
    ):
        fix = edits.replace(
            name, f"{name.name}.data.copy_({name.target.code})", span=name.statement
        )
    return message, story, fix


def _is_read_first(name: Site) -> bool:
    """By the statement that binds it."""
    return any(site.kind is Kind.NAME and site.name == name.name for site in name.gate.sites)


def _is_read_again(name: Site, bound: Site) -> bool:
    """A loop that binds the name anew at each pass ends the life of the value."""
    loops = [node for node in syntax.around(name) if isinstance(node, syntax.LOOPS)]
    binding = next((loop for loop in loops if syntax.contains(span_of(loop), bound.span)), None)
    repeats = [span_of(loop) for loop in (loops[: loops.index(binding)] if binding else loops)]
    for node in syntax.mentions(name, is_attribute=False):
        span = span_of(node)
        if any(syntax.contains(loop, span) for loop in repeats):
            return True
        if span[:2] >= name.statement[2:] and not _is_bound_anew(name, node, binding):
            return True
    return False


def _is_bound_anew(name: Site, mention: ast.Name, loop: ast.AST | None) -> bool:
    """The mention stands in another loop or comprehension over the same name."""
    for outer in syntax.tree_of(name.source).ancestors(mention):
        targets = [one.target for one in getattr(outer, "generators", ())]
        targets += [outer.target] if isinstance(outer, ast.For) else []
        if any(name.name in syntax.words_in(target) for target in targets):
            return outer is not loop
    return False


def stops_training(keep: Keep) -> bool:
    """The name stood for a trainable leaf, and now stands for something computed from it."""
    old, new = keep.replaced, keep.value
    if old is None or old.layout is None or keep.site.target is None or new.kind != "torch":
        return False
    was_trainable = old.layout.requires_grad and old.layout.is_leaf
    return bool(was_trainable) and not new.is_parameter and _is_read_first(keep.site)


def in_place(keep: Keep) -> edits.Fix:
    """For such a statement."""
    name, value = keep.site, keep.site.target
    assert value is not None
    if len(edits.targets_of(value)) != 1:
        return edits.Fix("update the tensor in place, under torch.no_grad()")
    target = name.name if not keep.value.requires_grad else f"{name.name}.data"
    operands = value.arguments if value.kind is Kind.OPERATOR else ()
    if value.name in _OPERATORS and len(operands) == 2 and operands[0].code == name.name:
        code = f"{target} {_OPERATORS[value.name]} {operands[1].code}"
    else:
        code = f"{name.name}.data.copy_({value.code})"
    return edits.replace(name, code, span=name.statement)
