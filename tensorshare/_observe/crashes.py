"""From an unhandled exception to the operation that raised it."""

from __future__ import annotations

import itertools
from types import FrameType, TracebackType
from typing import Any

from .._backends.passive import MISSING, attribute
from .._evidence.events import Crash
from .._evidence.source import Kind, Site
from . import expressions, operations
from .compiling import gates_of, is_observed
from .probe import Execution, Probe
from .state import State

_RAISING = (Kind.CALL, Kind.STORE_ITEM, Kind.UPDATE, Kind.SUBSCRIPT, Kind.OPERATOR)


def examine(state: State, error: BaseException) -> None:
    trace, last = error.__traceback__, None
    while trace is not None:
        last = trace if is_observed(trace.tb_frame.f_code) else last
        trace = trace.tb_next
    site = None if last is None else _site_at(last)
    if last is None or site is None:
        return
    frame = state.frame = last.tb_frame
    execution = site.watch.pending.get(id(frame))
    if execution is None:
        execution = _reconstructed(state, site, frame)
    operation = execution.started.get(site) or operations.assemble(execution, site, state.clock)
    message = error.args[0] if error.args and type(error.args[0]) is str else ""
    saved = execution.backward.saved if execution.backward else []
    state.tell("crash", Crash(type(error).__name__, message, operation, saved))


def _site_at(trace: TracebackType) -> Site | None:
    code = trace.tb_frame.f_code
    line, end_line, column, end_column = next(
        itertools.islice(code.co_positions(), trace.tb_lasti // 2, None)
    )
    sites = [site for gate in gates_of(code) for site in gate.sites if site.kind in _RAISING]
    # A method call over several lines starts, for the compiler, at the method's name.
    ending = [site for site in sites if site.span[2:] == (end_line, end_column)]
    found = [site for site in ending if site.span[:2] == (line, column)] or ending[:1]
    if found:
        return found[0]
    updates = (site for site in sites if site.kind is Kind.UPDATE)
    return next((s for s in updates if s.span[:2] == (line, column)), None)


def _reconstructed(state: State, site: Site, frame: FrameType) -> Execution:
    """Sampling skipped this execution. Inputs that are plain names can still be read."""
    execution = Execution(site.watch, frame, state.clock, False)
    variables = {**frame.f_globals, **frame.f_locals}
    for part in (site.target, *site.arguments):
        obj = _named(part, variables)
        if part is not None and obj is not MISSING:
            probe = Probe(execution, part, frame, (), state.looker)
            value = execution.values[part] = state.looker.look(obj, part)
            if part.kind is Kind.NAME:
                expressions.named(state, probe, value)
            expressions.as_input(state, probe, site, value, obj)
    return execution


def _named(site: Site | None, variables: dict[str, Any]) -> Any:
    if site is not None and site.kind is Kind.ATTRIBUTE:
        owner = _named(site.target, variables)
        return MISSING if owner is MISSING else attribute(owner, site.name)
    return variables.get(site.name, MISSING) if site and site.kind is Kind.NAME else MISSING
