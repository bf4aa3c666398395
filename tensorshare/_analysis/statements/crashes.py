"""From an unhandled exception to the operation that raised it."""

from __future__ import annotations

from types import FrameType, TracebackType
from typing import cast

from ..._backends.passive import MISSING, attribute
from ..._capture import Run
from ..._instrument.gate import Gate
from ..._instrument.units import is_observed
from ..._model.source import Kind, Site
from ..._trace.events import Crash
from ..context.execution import Execution
from ..context.locating import site_around, site_at
from ..context.state import State
from ..shadow.slots import slot_of
from . import operands, operations

RECENT = 2000  # probes, within which a read can be part of the assertion that failed


def examine(state: State, error: BaseException) -> None:
    state.sampler.tick()
    observed: list[TracebackType] = []
    trace = error.__traceback__
    while trace is not None:
        observed += [trace] * is_observed(trace.tb_frame.f_code)
        trace = trace.tb_next
    if isinstance(error, AssertionError):
        units = ((state.units.get(t.tb_frame.f_code.co_filename), t.tb_lineno) for t in observed)
        lines = {(unit.source.label, line) for unit, line in units if unit is not None}
        state.detector.failed_at(lines, state.sampler.clock - RECENT)
    message = error.args[0] if error.args and type(error.args[0]) is str else ""
    locate = site_around if type(error) is AttributeError and "NoneType" in message else site_at
    site = locate(observed[-1].tb_frame.f_code, observed[-1].tb_lasti) if observed else None
    if site is None:
        return
    frame = state.frame = observed[-1].tb_frame
    gate = cast(Gate, site.gate)
    execution = gate.pending.get(id(frame)) or _reconstructed(state, site, frame)
    started = execution.started.get(site)
    operation = started.operation if started else operations.assemble(state, execution, site)
    backward = state.unfinished if state.unfinished and state.unfinished.site is site else None
    crash = Crash(type(error).__name__, message, operation, backward)
    state.tell("crash", crash if state.keeper is None else state.keeper.examine(crash))


def _reconstructed(state: State, site: Site, frame: FrameType) -> Execution:
    """Sampling skipped this execution. Inputs that are plain names can still be read."""
    run = Run.__new__(Run)
    run.clock = state.sampler.clock
    execution = Execution(cast(Gate, site.gate), run, state.describer)
    state.sampler.tick()
    variables = {**frame.f_globals, **frame.f_locals}
    for part in (site.target, *site.arguments):
        obj = _named(part, variables)
        if part is not None and obj is not MISSING:
            value = execution.values[part] = state.describer.look(obj, part)
            variable = slot_of(part).variable if part.kind is Kind.NAME else None
            known = state.capture.bound(variable, id(frame)) if variable else None
            value.origin = known if known and known.object_id == id(obj) else None
            operands.as_input(state, execution, site, value, obj)
    return execution


def _named(site: Site | None, variables: dict[str, object]) -> object:
    if site is not None and site.kind is Kind.ATTRIBUTE:
        owner = _named(site.target, variables)
        return MISSING if owner is MISSING else attribute(owner, site.name)
    return variables.get(site.name, MISSING) if site and site.kind is Kind.NAME else MISSING
