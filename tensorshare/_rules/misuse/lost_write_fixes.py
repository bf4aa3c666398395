"""What to write in place of a write that went into a copy, so that it reaches the source.

Each edit holds only for one form of the statement. For any other, the fix says in words what to do.
"""

from __future__ import annotations

import ast
import re

from ..._fixes import edits
from ..._fixes.edits import Fix
from ..._model import syntax
from ..._model import vocabulary as words
from ..._model.source import Kind, Role, Site, one_line, span_of
from ..._trace.events import Write
from ..._trace.references import Reference


def fix_for(write: Write, copy: Reference, source: str) -> Fix:
    made = copy.site
    if made.kind is not Kind.SUBSCRIPT:
        advice = f"write to `{source}` itself, or store the changed copy back in it afterwards"
        return _through_flat(write, copy) or Fix(advice)
    advice = f"index `{source}` in one step, or name `{made.text}` and store it back afterwards"
    if write.layout.library == "pandas":
        return _through_loc(write, made) or Fix(f"assign through `{source}.loc[rows, columns]`")
    return _in_one_step(write, copy) or _stored_back(write, copy) or Fix(advice)


def _second_subscript(write: Write, made: Site) -> Site | None:
    """In `a[first][second] = ...`, the whole left side."""
    store = write.site.target if write.site.kind is Kind.UPDATE else write.site
    is_chained = store is not None and store.target is made and store.index is not None
    return store if is_chained else None


def _through_loc(write: Write, made: Site) -> Fix | None:
    """`loc` takes a slice to include its end, so one is never moved there."""
    store, table = _second_subscript(write, made), made.target
    if store is None or store.index is None or made.index is None or table is None:
        return None
    if table.name in words.INDEXERS or Kind.INDEX in (store.index.kind, made.index.kind):
        return None
    if write.layout.type == "Series":
        rows, column = store.index, made.index
    elif isinstance(store.index.literal, str) and made.index.kind is not Kind.DISPLAY:
        rows, column = made.index, store.index
    else:
        return None
    return edits.replace(store, f"{edits.operand(table)}.loc[{rows.code}, {column.code}]")


def _in_one_step(write: Write, copy: Reference) -> Fix | None:
    """`a[rows][:, 0]` as `a[rows, 0]`. Two index arrays in one subscript would be paired up."""
    made = copy.site
    store = _second_subscript(write, made)
    if store is None or store.index is None or made.index is None or made.target is None:
        return None
    if copy.layout is None or copy.copied is None or made.index.kind is Kind.INDEX:
        return None
    picks_rows = len(copy.layout.shape or ()) == len(copy.copied.layout.shape or ())
    is_basic = write.index is not None and write.index.plain is not None
    if not picks_rows or not is_basic or not store.index.code.startswith(":,"):
        return None
    rest = store.index.code.removeprefix(":,")
    return edits.replace(store, f"{edits.operand(made.target)}[{made.index.code},{rest}]")


def _stored_back(write: Write, copy: Reference) -> Fix | None:
    """The subscript is evaluated a second time for this, and must select the same elements."""
    site, made = write.site, copy.site
    selection = syntax.tree_of(made.source).by_span.get(made.span)
    if selection is None or any(isinstance(node, ast.Call) for node in ast.walk(selection)):
        return None  # it may draw at random
    if site.kind is Kind.CALL and site.target is made and site.role is Role.DISCARDED:
        if write.layout.library == "torch":  # whose methods give the tensor back
            return edits.replace(site, f"{made.code} = {site.code}")
    loop = next((node for node in syntax.around(made) if isinstance(node, ast.stmt)), None)
    if isinstance(loop, ast.For):
        return _after_the_loop(made, loop, syntax.words_in(selection) - {""})
    name = _name_of_the_whole(write, copy)
    if name is None or not _selects_the_same(selection, name.site, site):
        return None
    both = f"{site.source.segment(site.statement)}; {made.code} = {name.site.name}"
    return edits.replace(site, both, span=site.statement)


def _after_the_loop(made: Site, loop: ast.For, variables: set[str]) -> Fix | None:
    """For `for row in a[rows]`, where the copy has no name and each pass changes a part of it."""
    inside = [node for statement in (*loop.body, *loop.orelse) for node in ast.walk(statement)]
    leaves_early = any(isinstance(node, ast.Return | ast.Yield) for node in inside)
    if leaves_early or any(getattr(node, "id", None) in variables for node in inside):
        return None
    name = "selected"
    while re.search(rf"\b{name}\b", made.source.text):
        name += "_"
    before, after = f"{name} = {made.code}", f"{made.code} = {name}"
    changes = (
        *edits.replace(made, name).edits,
        *edits.insert_before(made, loop, before),
        edits.insert_after(made, loop, after),
    )
    return Fix(f"loop over `{one_line(before)}`, and end with `{one_line(after)}`", changes)


def _name_of_the_whole(write: Write, copy: Reference) -> Reference | None:
    """The variable that the copy was assigned to, and not one for a row or another part of it."""
    for handle in write.target.handles():
        site = handle.site
        is_here = site.source is write.site.source and site.function == write.site.function
        if is_here and site.kind is Kind.BIND and site.target is copy.site:
            return handle
    return None


def _selects_the_same(selection: ast.Subscript, name: Site, write: Site) -> bool:
    """Nothing between the copy and the write touches the variables in the subscript. A subscript
    that reads the array itself, as `a[a > 0]` does, holds for only one store back."""
    loops = [node for node in syntax.around(write) if isinstance(node, syntax.LOOPS)]
    repeats = [loop for loop in loops if not syntax.contains(span_of(loop), name.span)]
    start = name.statement[2:]
    end = span_of(repeats[-1])[2:] if repeats else write.statement[:2]
    names = [node for node in ast.walk(syntax.around(name)[-1]) if isinstance(node, ast.Name)]
    later = [node for node in names if span_of(node)[:2] >= start]
    between = [node for node in later if span_of(node)[:2] < end]
    if any(node.id in syntax.words_in(selection) for node in between):
        return False
    parents = syntax.tree_of(name.source).parents
    stores = (n for n in between if n.id == name.name and isinstance(n.ctx, ast.Store))
    if any(not isinstance(parents[store], ast.AugAssign) for store in stores):
        return False  # the name may stand for something else by then
    if (syntax.words_in(selection.slice) & syntax.words_in(selection.value)) - {""}:
        mentions = (node for node in later if node.id == name.name)
        others = (node for node in mentions if not syntax.contains(write.statement, span_of(node)))
        return not repeats and all(_only_measures(parents[node]) for node in others)
    return True


def _only_measures(use: ast.AST) -> bool:
    """As `len(a)` and `a.shape`."""
    named = use.func if isinstance(use, ast.Call) else use
    return syntax.name_of(named) in words.METADATA


def _through_flat(write: Write, copy: Reference) -> Fix | None:
    """`a.ravel()[i] = x` as `a.flat[i] = x`, which counts the elements in the same order."""
    made, layout = copy.site, copy.layout
    if made.name not in words.RESHAPES or write.layout.library != "numpy" or write.index is None:
        return None
    if copy.copied is None or layout is None or len(layout.shape or ()) != 1:
        return None
    has_an_order = "order" in made.keywords or any(type(a.literal) is str for a in made.arguments)
    is_a_part = any(step.site.kind is Kind.SUBSCRIPT for step in write.target.lineage())
    if has_an_order or is_a_part:
        return None
    return edits.replace(made, f"{edits.operand(copy.copied.site)}.flat")
