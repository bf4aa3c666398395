"""Fixes in the user's own expressions, as a line to read and as edits to apply."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from .._advice.running import MODULES
from .._model import syntax
from .._model.layout import Layout
from .._model.source import Kind, Role, Site, Span, one_line, span_of
from .._model.vocabulary import SAME_ELEMENTS
from .._report.model import Edit
from .._trace.values import Sort, Value
from . import imports
from .imports import Wanted

_PRIMARIES = (Kind.NAME, Kind.BIND, Kind.ATTRIBUTE, Kind.SUBSCRIPT, Kind.CALL, Kind.DISPLAY)
_BINDERS = (ast.stmt, ast.comprehension, ast.Lambda)
_DEEP_COPY = Wanted("copy"), Wanted("copy", "deepcopy")
_IMPORTABLE = (*((Wanted(module),) for module in MODULES.values()), _DEEP_COPY)
_FREE_NAME = re.compile(r"(?<![\w.])\w+")
# These two stand where a library's name does, and ask for a special kind of copy.
NUMPY_IN_ORDER = "numpy, keeping the order"
TORCH_LEAF = "torch, as a leaf that can be trained"


class Fix(NamedTuple):
    text: str
    edits: tuple[Edit, ...] = ()
    expects: tuple[Site, frozenset[str]] | None = None  # the kinds of value that it works on
    parts_at: Site | None = None  # writes through what is made there stop reaching the owner

    def only_for(self, value: Value) -> Fix:
        """For a fix that calls a method of this value."""
        return self._replace(expects=(value.site, frozenset({value.kind})))


def _edit(site: Site, span: Span, text: str) -> Edit:
    source, (line, column, end_line, end_column) = site.source, span
    return {
        "file": source.label,
        "line": line,
        "column": source.character_column(line, column),
        "end_line": end_line,
        "end_column": source.character_column(end_line, end_column),
        "text": text,
    }


def joined(fix: Fix, further: Fix) -> Fix | None:
    """Both as one. None if they meet, or if the second adds nothing."""
    added = [edit for edit in further.edits if edit not in fix.edits]
    if not added:
        return None
    if any(_meet(old, new) for old in fix.edits for new in added):
        return None
    place = f"{added[0]['file']}:{added[0]['line']}"
    text = f"{fix.text}  # and at {place}: {further.text}"
    return fix._replace(text=text, edits=(*fix.edits, *added))


def _meet(one: Edit, other: Edit) -> bool:
    start = max((edit["line"], edit["column"]) for edit in (one, other))
    end = min((edit["end_line"], edit["end_column"]) for edit in (one, other))
    return one["file"] == other["file"] and start <= end


def module_name(site: Site, module: str) -> str:
    """An edit that uses this name brings the import with it, if the file lacks one."""
    return imports.reference(site, Wanted(module)).name


def _imports_for(site: Site, code: str, replaced: str = "") -> list[Edit]:
    """For the modules that the new code names, and the code that it replaces did not."""
    spelt = set(_FREE_NAME.findall(code))
    references = [
        imports.reference(site, *choices)
        for choices in _IMPORTABLE
        if any(choices[-1].module.rpartition(".")[2] in name for name in spelt)
    ]
    added = []
    for name, statement in dict.fromkeys(references):
        uses = re.compile(rf"(?<![\w.]){name}(?=[.(]|$)")
        if statement and len(uses.findall(code)) > len(uses.findall(replaced)):
            line, column = imports.first_place(site.source)
            text = statement + ("; " if column else "\n")
            added.append(_edit(site, (line, column, line, column), text))
    return added


def replace(site: Site, code: str, *, span: Span | None = None) -> Fix:
    """Put `code` in place of a site, or of a span in its statement."""
    span, statement, source = span or site.span, site.statement, site.source
    if not syntax.contains(statement, span):
        statement = span
    before, after = (*statement[:2], *span[:2]), (*span[2:], *statement[2:])
    text = one_line(source.segment(before) + code + source.segment(after))
    return Fix(text, (_edit(site, span, code), *_imports_for(site, code, source.segment(span))))


def insert_before(site: Site, statement: ast.stmt, code: str) -> tuple[Edit, ...]:
    """A statement of its own, ahead of another in the site's file."""
    start = syntax.start_of(statement)
    indent = site.source.segment((start[0], 0, *start))
    text = f"{code}; " if indent.strip() else f"{code}\n{indent}"
    return _edit(site, (*start, *start), text), *_imports_for(site, code)


def insert_after(site: Site, block: ast.stmt, code: str) -> Edit:
    """A statement of its own, below a compound one and any comment on its last line."""
    line = span_of(block)[2]
    end = line, len(site.source.lines[line - 1].encode())
    indent = site.source.segment((block.lineno, 0, block.lineno, block.col_offset))
    return _edit(site, (*end, *end), f"\n{indent}{code}")


def operand(site: Site) -> str:
    """Its code, safe to put a dot after."""
    if site.kind is Kind.BIND:  # a parameter's code includes its annotation
        return site.name
    is_bare = site.kind is Kind.DISPLAY and not _is_bracketed(site)
    return site.code if site.kind in _PRIMARIES and not is_bare else f"({site.code})"


def argument(site: Site) -> str:
    """Its code, safe to pass as one argument: a tuple may have been written with no brackets."""
    node = syntax.tree_of(site.source).by_span.get(site.span)
    is_bare = (
        isinstance(node, ast.Tuple)
        and bool(node.elts)
        and span_of(node.elts[0])[:2] == site.span[:2]
    )
    return f"({site.code})" if is_bare else site.code


def is_assignable(place: Site) -> bool:
    """Whether `place = ...` on its line would change what it stands for, and nothing else."""
    if place.kind is Kind.NAME:
        return place.home == place.function and not place.is_inner
    is_an_attribute = place.kind in (Kind.ATTRIBUTE, Kind.STORE_ATTRIBUTE)
    return (
        is_an_attribute
        and not place.seen.is_read_only
        and place.name not in SAME_ELEMENTS - {"data"}
    )


def _is_bracketed(display: Site) -> bool:
    first = display.arguments[0].span[:2] if display.arguments else None
    return display.code[0] in "([{" and first != display.span[:2]


def deep_copy(site: Site, code: str) -> str:
    name = imports.reference(site, *_DEEP_COPY).name
    is_the_module = name == module_name(site, "copy")
    return f"{name}.deepcopy({code})" if is_the_module else f"{name}({code})"


def on_a_tensor(site: Site, calls: str) -> str | None:
    """Methods called on the site's value, also where that is sometimes None or a number."""
    code = operand(site)
    if not _is_mixed(site):
        return code + calls
    if site.kind not in (Kind.NAME, Kind.BIND):
        return None  # the test would evaluate it a second time
    guarded = f"{code}{calls} if {module_name(site, 'torch')}.is_tensor({code}) else {code}"
    return guarded if site.kind is Kind.BIND else f"({guarded})"


def _is_mixed(site: Site) -> bool:
    """A parameter's default counts even if no call that was inspected used it."""
    if site.seen.is_mixed:
        return True
    return site.role is Role.PARAMETER and syntax.default_of(site) is not None


def copy_method(library: str | None, detach: bool = False) -> str | None:
    """None where only a deep copy will do."""
    if library == "torch":
        return ".detach().clone()" if detach else ".clone()"
    if library == NUMPY_IN_ORDER:
        return '.copy(order="K")'
    return ".copy()" if library in ("numpy", "pandas", "cupy") else None


def copy_code(site: Site, library: str | None, *, detach: bool = False) -> str | None:
    """An expression that copies whatever the site has given, if there is one."""
    if "torch" in site.seen.kinds and library != TORCH_LEAF:
        library = "torch"
    method = copy_method(library, detach)
    if method is not None and library == "torch":
        return on_a_tensor(site, method)
    if method is not None and not _is_mixed(site):
        return operand(site) + method
    if site.seen.refuses_deep_copy or library == "foreign":  # as numba's arrays on a GPU do
        return None
    return deep_copy(site, site.name if site.kind is Kind.BIND else argument(site))


def copy_at(site: Site, library: str | None, *, detach: bool = False) -> Fix:
    code = copy_code(site, library, detach=detach)
    if code is None:
        return Fix(f"copy each array that `{site.text}` gives")
    if site.kind is Kind.BIND:
        fix = _copy_once_bound(site, f"{site.name} = {code}")
    else:
        fix = replace(site, code)
    return fix._replace(expects=(site, site.seen.kinds), parts_at=site)


def targets_of(value: Site) -> list[ast.expr]:
    """What an assignment stores this very expression in."""
    tree = syntax.tree_of(value.source)
    node = tree.by_span.get(value.span)
    statement = tree.parents.get(node) if node else None
    if isinstance(statement, ast.Assign) and statement.value is node:
        return statement.targets
    return []


def copy_for_each_target(value: Site, library: str | None, *, is_new: bool) -> Fix:
    """For `a = b = value`, where a copy of the value would still be one array under two names."""
    targets = targets_of(value)
    method = None if _is_mixed(value) else copy_method(library)
    own = value.code if is_new else copy_code(value, library)
    is_unpacked = any(isinstance(target, ast.Tuple | ast.List) for target in targets)
    if own is None or is_unpacked or (method is None and value.seen.refuses_deep_copy):
        return Fix(f"give each target of `{value.statement_text}` a copy of its own")
    first, *others = (value.source.segment(span_of(target)) for target in targets)
    copied = first + method if method else deep_copy(value, first)
    if "\n" in own and is_new:
        own = f"({own})"  # its own brackets, if it had any, are not part of it
    code = "; ".join([f"{first} = {own}", *(f"{other} = {copied}" for other in others)])
    return replace(value, code, span=value.statement)._replace(expects=(value, value.seen.kinds))


def _copy_once_bound(name: Site, code: str) -> Fix:
    """For a parameter, a loop's variable, or one of several names that a statement binds."""
    holder = next((node for node in syntax.around(name) if isinstance(node, _BINDERS)), None)
    if isinstance(holder, ast.FunctionDef | ast.AsyncFunctionDef) and name.role is Role.PARAMETER:
        has_docstring = len(holder.body) > 1 and ast.get_docstring(holder) is not None
        edits = insert_before(name, holder.body[has_docstring], code)
        return Fix(f"{code}  # first, in {name.function}", edits)
    if isinstance(holder, ast.For | ast.AsyncFor):
        return Fix(f"{code}  # first, in the loop", insert_before(name, holder.body[0], code))
    if not isinstance(holder, ast.Assign):
        return Fix(f"{code}  # after line {name.line}")
    end = name.statement[2:]
    edits = _edit(name, (*end, *end), f"; {code}"), *_imports_for(name, code)
    return Fix(f"{code}  # after line {name.line}", edits)


def library_for(layout: Layout | None) -> str | None:
    """NumPy's `copy()` would turn a Fortran array into a C one."""
    if layout is None:
        return None
    steps = layout.byte_strides or ()
    is_fortran = len(steps) > 1 and steps[0] == layout.itemsize and not layout.contiguous
    return NUMPY_IN_ORDER if layout.library == "numpy" and is_fortran else layout.library


def library_of(value: Value) -> str | None:
    return library_for(value.layout) if value.sort is Sort.ARRAY else None


def copy_value(value: Value, *, detach: bool = False) -> Fix:
    return copy_at(value.site, library_of(value), detach=detach and value.requires_grad)
