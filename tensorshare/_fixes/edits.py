"""Fixes in the user's own expressions, as a line to read and as edits to apply."""

from __future__ import annotations

import ast
from typing import NamedTuple

from .._model import syntax
from .._model.source import Kind, Site, Span, one_line
from .._model.values import Sort, Value
from .._report.model import Edit

_PRIMARIES = (Kind.NAME, Kind.BIND, Kind.ATTRIBUTE, Kind.SUBSCRIPT, Kind.CALL, Kind.DISPLAY)


class Fix(NamedTuple):
    text: str
    edits: tuple[Edit, ...] = ()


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


def module_name(site: Site, module: str) -> str:
    return syntax.alias_of(site.source, module) or module


def replace(site: Site, code: str, *, needs: str = "", span: Span | None = None) -> Fix:
    """Put `code` in place of a site, or of a span in its statement. `needs` a module."""
    span, statement, source = span or site.span, site.statement, site.source
    if not syntax.contains(statement, span):
        statement = span
    before, after = (*statement[:2], *span[:2]), (*span[2:], *statement[2:])
    text = one_line(source.segment(before) + code + source.segment(after))
    edits = [_edit(site, span, code)]
    if needs and syntax.alias_of(source, needs) is None:
        line = syntax.first_import_line(source)
        edits.append(_edit(site, (line, 0, line, 0), f"import {needs}\n"))
    return Fix(text, tuple(edits))


def operand(site: Site) -> str:
    """Its code, safe to put a dot after."""
    return site.code if site.kind in _PRIMARIES else f"({site.code})"


def copy_code(site: Site, library: str | None, *, detach: bool = False) -> tuple[str, str]:
    """An expression for a copy of the site's value, and the module that it needs."""
    if library == "torch":
        return f"{operand(site)}{'.detach()' if detach else ''}.clone()", ""
    if library in ("numpy", "pandas"):
        return f"{operand(site)}.copy()", ""
    bare_tuple = site.kind is Kind.DISPLAY and site.code[0] not in "([{"
    inner = f"({site.code})" if bare_tuple else site.code
    return f"{module_name(site, 'copy')}.deepcopy({inner})", "copy"


def copy_at(site: Site, library: str | None, *, detach: bool = False) -> Fix:
    code, needs = copy_code(site, library, detach=detach)
    if site.kind is Kind.BIND:  # one of several names that a statement binds
        return Fix(f"{site.name} = {code}  # after line {site.line}")
    return replace(site, code, needs=needs)


def library_of(value: Value) -> str | None:
    return value.layout.library if value.layout and value.sort is Sort.ARRAY else None


def copy_value(value: Value, *, detach: bool = False) -> Fix:
    return copy_at(value.site, library_of(value), detach=detach and value.requires_grad)


def copy_on_entry(parameter: Site, library: str | None) -> Fix:
    """Rebind a parameter to a copy, before the function's first statement."""
    name, body = parameter.name, syntax.around(parameter)[-1].body
    first = (
        body[1] if len(body) > 1 and ast.get_docstring(syntax.around(parameter)[-1]) else body[0]
    )
    calls = {"torch": f"{name}.clone()", "numpy": f"{name}.copy()", "pandas": f"{name}.copy()"}
    line = f"{name} = {calls.get(library or '', f'copy.deepcopy({name})')}"
    start = (first.lineno, first.col_offset) * 2
    indent = parameter.source.segment((first.lineno, 0, *start[:2]))
    code = f"{line}; " if indent.strip() else f"{line}\n{indent}"
    edits = replace(parameter, code, span=start, needs="" if library in calls else "copy").edits
    return Fix(f"{line}  # first, in {parameter.function}", edits)
