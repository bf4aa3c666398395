"""Fixes in the user's own expressions, as a line to read and as edits to apply."""

from __future__ import annotations

import ast
from typing import NamedTuple

from .._model import syntax
from .._model.layout import Layout
from .._model.source import Kind, Role, Site, Span, one_line
from .._report.model import Edit
from .._trace.values import Sort, Value

_PRIMARIES = (Kind.NAME, Kind.BIND, Kind.ATTRIBUTE, Kind.SUBSCRIPT, Kind.CALL, Kind.DISPLAY)
_BINDERS = (ast.stmt, ast.comprehension, ast.Lambda)
NUMPY_IN_ORDER = "numpy, keeping the order"


class Fix(NamedTuple):
    text: str
    edits: tuple[Edit, ...] = ()
    is_safe: bool = False  # it changes nothing for any reader but the one that was harmed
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
    """Both as one. None if they meet, or if the second would make a safe fix unsafe."""
    added = [edit for edit in further.edits if edit not in fix.edits]
    if not added or (fix.is_safe and not further.is_safe):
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
    return syntax.alias_of(site.source, module) or module


def _import_of(site: Site, needs: str) -> list[Edit]:
    """`needs` is a module, or a name in one, as `copy.deepcopy`."""
    module, _, name = needs.partition(".")
    source = site.source
    if not needs or (
        syntax.imports_name(source, module, name) if name else syntax.alias_of(source, module)
    ):
        return []
    line = syntax.first_import_line(source)
    text = f"from {module} import {name}\n" if name else f"import {module}\n"
    return [_edit(site, (line, 0, line, 0), text)]


def replace(site: Site, code: str, *, needs: str = "", span: Span | None = None) -> Fix:
    """Put `code` in place of a site, or of a span in its statement. `needs` an import."""
    span, statement, source = span or site.span, site.statement, site.source
    if not syntax.contains(statement, span):
        statement = span
    before, after = (*statement[:2], *span[:2]), (*span[2:], *statement[2:])
    text = one_line(source.segment(before) + code + source.segment(after))
    return Fix(text, (_edit(site, span, code), *_import_of(site, needs)))


def insert_before(site: Site, statement: ast.stmt, code: str, needs: str = "") -> tuple[Edit, ...]:
    """A statement of its own, ahead of another in the site's file."""
    line = min([statement.lineno, *(d.lineno for d in getattr(statement, "decorator_list", ()))])
    start = line, statement.col_offset
    indent = site.source.segment((line, 0, *start))
    text = f"{code}; " if indent.strip() else f"{code}\n{indent}"
    return _edit(site, (*start, *start), text), *_import_of(site, needs)


def operand(site: Site) -> str:
    """Its code, safe to put a dot after."""
    if site.kind is Kind.BIND:  # a parameter's code includes its annotation
        return site.name
    is_bare = site.kind is Kind.DISPLAY and not _is_bracketed(site)
    return site.code if site.kind in _PRIMARIES and not is_bare else f"({site.code})"


def _is_bracketed(display: Site) -> bool:
    first = display.arguments[0].span[:2] if display.arguments else None
    return display.code[0] in "([{" and first != display.span[:2]


def deep_copy(site: Site, code: str) -> tuple[str, str]:
    """An expression for the site's file, and the import that it needs."""
    if syntax.imports_name(site.source, "copy", "deepcopy") or syntax.binds(site.source, "copy"):
        return f"deepcopy({code})", "copy.deepcopy"
    return f"{module_name(site, 'copy')}.deepcopy({code})", "copy"


def on_a_tensor(site: Site, calls: str) -> tuple[str, str] | None:
    """Methods called on the site's value, also where that is sometimes None or a number."""
    code = operand(site)
    if not _is_mixed(site):
        return code + calls, ""
    if site.kind not in (Kind.NAME, Kind.BIND):
        return None  # the test would evaluate it a second time
    guarded = f"{code}{calls} if {module_name(site, 'torch')}.is_tensor({code}) else {code}"
    return guarded if site.kind is Kind.BIND else f"({guarded})", "torch"


def _is_mixed(site: Site) -> bool:
    """A parameter's default counts even if no call that was inspected used it."""
    if site.seen.is_mixed:
        return True
    return site.role is Role.PARAMETER and syntax.default_of(site) is not None


def copy_code(site: Site, library: str | None, *, detach: bool = False) -> tuple[str, str] | None:
    """An expression that copies whatever the site has given, and the import that it needs."""
    if library == "torch" or "torch" in site.seen.kinds:
        return on_a_tensor(site, ".detach().clone()" if detach else ".clone()")
    if library == NUMPY_IN_ORDER and not _is_mixed(site):
        return f'{operand(site)}.copy(order="K")', ""
    if library in ("numpy", "pandas") and not _is_mixed(site):
        return f"{operand(site)}.copy()", ""
    if site.seen.holds_graph:
        return None
    return deep_copy(site, operand(site) if site.kind in (Kind.DISPLAY, Kind.BIND) else site.code)


def copy_at(site: Site, library: str | None, *, detach: bool = False) -> Fix:
    copied = copy_code(site, library, detach=detach)
    if copied is None:
        return Fix(f"copy each array that `{site.text}` gives")
    code, needs = copied
    if site.kind is Kind.BIND:
        fix = _copy_once_bound(site, f"{site.name} = {code}", needs)
    else:
        fix = replace(site, code, needs=needs)
    return fix._replace(expects=(site, site.seen.kinds), parts_at=site)


def _copy_once_bound(name: Site, code: str, needs: str) -> Fix:
    """For a parameter, a loop's variable, or one of several names that a statement binds."""
    holder = next((node for node in syntax.around(name) if isinstance(node, _BINDERS)), None)
    if isinstance(holder, ast.FunctionDef | ast.AsyncFunctionDef) and name.role is Role.PARAMETER:
        has_docstring = len(holder.body) > 1 and ast.get_docstring(holder) is not None
        edits = insert_before(name, holder.body[has_docstring], code, needs)
        return Fix(f"{code}  # first, in {name.function}", edits)
    if isinstance(holder, ast.For | ast.AsyncFor):
        return Fix(
            f"{code}  # first, in the loop", insert_before(name, holder.body[0], code, needs)
        )
    if not isinstance(holder, ast.Assign):
        return Fix(f"{code}  # after line {name.line}")
    end = name.statement[2:]
    edits = _edit(name, (*end, *end), f"; {code}"), *_import_of(name, needs)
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
