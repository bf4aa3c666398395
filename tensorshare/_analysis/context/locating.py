"""From a frame of observed code to the operation that it is running."""

from __future__ import annotations

from itertools import islice
from types import CodeType, FrameType

from ..._instrument.units import gates_of, is_observed
from ..._model.source import Kind, Site, Span
from ..._model.syntax import contains

_OPERATIONS = (Kind.CALL, Kind.STORE_ITEM, Kind.UPDATE, Kind.SUBSCRIPT, Kind.OPERATOR)
_running: dict[tuple[int, int], tuple[CodeType, Site | None]] = {}  # the code keeps its id taken


def running_site(frame: FrameType) -> Site | None:
    code = frame.f_code
    key = id(code), frame.f_lasti
    if key not in _running:
        _running[key] = code, site_at(code, frame.f_lasti) if is_observed(code) else None
    return _running[key][1]


def _span_at(code: CodeType, instruction: int) -> Span:
    line, end_line, column, end_column = next(islice(code.co_positions(), instruction // 2, None))
    return line or 0, column or 0, end_line or 0, end_column or 0


def _sites_on(code: CodeType, line: int) -> list[Site]:
    nearby = [gate for gate in gates_of(code) if gate.row[0][0] <= line <= gate.row[0][2]]
    return [site for gate in nearby for site in gate.build()]


def site_around(code: CodeType, instruction: int) -> Site | None:
    """The innermost, for an instruction that is no operation, such as the lookup of a method."""
    span = _span_at(code, instruction)
    return next((site for site in _sites_on(code, span[0]) if contains(site.span, span)), None)


def site_at(code: CodeType, instruction: int, *, stores: bool = False) -> Site | None:
    """With `stores`, an assignment to an attribute counts as an operation too."""
    kinds = (*_OPERATIONS, Kind.STORE_ATTRIBUTE) if stores else _OPERATIONS
    line, column, end_line, end_column = _span_at(code, instruction)
    sites = [site for site in _sites_on(code, line) if site.kind in kinds]
    # A method call over several lines starts, for the compiler, at the method's name.
    ending = [site for site in sites if site.span[2:] == (end_line, end_column)]
    found = [site for site in ending if site.span[:2] == (line, column)] or ending[:1]
    if found:  # a notebook's call that displays an expression has that expression's place
        return min(found, key=lambda site: site.slot)
    updates = (site for site in sites if site.kind is Kind.UPDATE)
    return next((site for site in updates if site.span[:2] == (line, column)), None)
