"""A write in place, rewritten so that it leaves the old bytes alone."""

from __future__ import annotations

import ast
import sys

from .._model import syntax
from .._model import vocabulary as words
from .._model.source import Kind, Role, Site, span_of
from . import edits
from .edits import Fix

_NAMED = (Kind.NAME, Kind.ATTRIBUTE, Kind.STORE_ATTRIBUTE)


def _as_assignment(update: Site, place: Site, library: str | None) -> Fix | None:
    """`x += y` as `x = x + y`, or where that would change the dtype, as an update of a copy."""
    if update.seen.mixes_dtypes:
        method = edits.copy_method(library)
        first = f"{place.code} = {place.code}{method}"
        return edits.replace(update, f"{first}; {update.code}") if method else None
    operand = update.arguments[0]
    between = update.source.segment((*place.span[2:], *operand.span[:2]))
    operator = between.partition("=")[0].strip(" \\\n)")
    right = (
        operand.code
        if operand.kind is Kind.LITERAL and operand.code.isalnum()
        else edits.operand(operand)
    )
    return edits.replace(update, f"{place.code} = {place.code} {operator} {right}")


def _has_twin(call: Site, target: Site, library: str | None) -> bool:
    """It is a tensor's method, such as `mul_`, with a form that returns a new tensor."""
    if library != "torch" or call.target is not target or not call.name.endswith("_"):
        return False
    return call.name not in words.FILLERS and hasattr(sys.modules["torch"].Tensor, call.name[:-1])


def _named_root(target: Site | None) -> Site | None:
    """In `x.data[0].mul_(2)`, the `x`."""
    while target is not None and (target.kind not in _NAMED or target.name in words.SAME_ELEMENTS):
        is_view = (
            target.kind is not Kind.CALL
            or target.name in words.ALWAYS_VIEWS
            or target.name.endswith("_")
        )
        target = target.target if is_view else None
    return target


def end_of_chain(call: Site) -> Site:
    """In `x.sub_(1).div_(2)`, the last of the calls in place."""
    while call.parent is not None and call.parent.target is call and call.parent.name.endswith("_"):
        call = call.parent
    return call


def out_of_place(site: Site, target: Site, library: str | None) -> Fix | None:
    """`target` is the expression whose bytes the operation at `site` wrote."""
    is_an_item = target.kind is Kind.STORE_ITEM  # of a list or dict, and not of an array
    if site.kind is Kind.UPDATE and site.target is target and (target.kind in _NAMED or is_an_item):
        return _as_assignment(site, target, library)
    is_whole = site.kind is not Kind.CALL or end_of_chain(site).role is Role.DISCARDED
    is_lost_in_a_chain = is_whole and site.role is not Role.DISCARDED  # as in `x.sub_(1).div_(2)`
    root = _named_root(target)
    if not is_whole and _is_read_later(root, site):
        return _after_a_copy(site, root, library)  # the function itself counts on the write
    has_twin = site.kind is Kind.CALL and _has_twin(site, target, library)
    if has_twin and not is_lost_in_a_chain and not site.seen.mixes_dtypes:
        rest = site.code[site.code.index(target.code) + len(target.code) :]
        call = edits.operand(target) + rest.lstrip(")").replace(site.name, site.name[:-1], 1)
        if not is_whole:
            return edits.replace(site, call)
        if target.kind in (*_NAMED, Kind.SUBSCRIPT) and target.name not in words.SAME_ELEMENTS:
            return edits.replace(site, f"{target.code} = {call}")
    if not is_whole:
        return edits.copy_at(target, library)
    return _after_a_copy(site, root, library)


def _is_read_later(root: Site | None, write: Site) -> bool:
    """Unless the write's own statement gives the variable a new value, as `x = x.mul_(2)` does."""
    if root is None or root.kind is not Kind.NAME or not root.local:
        return False
    is_rebound = any(one.kind is Kind.BIND and one.name == root.name for one in write.gate.sites)
    return not is_rebound and syntax.is_read_below(root, write.statement[2])


def _after_a_copy(site: Site, root: Site | None, library: str | None) -> Fix | None:
    """A statement before the write gives the name a copy."""
    statement = next((node for node in syntax.around(site) if isinstance(node, ast.stmt)), None)
    statement = (
        syntax.tree_of(site.source).by_span.get(site.span)
        if site.kind is Kind.UPDATE
        else statement
    )
    if root is None or statement is None or not edits.is_assignable(root):
        return None
    if site.source.segment(span_of(statement)).startswith("elif"):
        return None
    code = edits.copy_code(root, library)
    if code is None:
        return None
    first = f"{root.code} = {code}"
    return Fix(f"{first}  # before line {site.line}", edits.insert_before(site, statement, first))
