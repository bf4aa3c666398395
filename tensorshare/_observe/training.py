"""Calls to backward and to an optimizer's step, described just before they run."""

from __future__ import annotations

from typing import Any

from .._backends.containers import members
from .._evidence.source import Site
from .._evidence.values import Callee, Past, Sort, Value
from . import writes
from .looking import MAX_VISITS, MAX_WIDTH
from .probe import Probe
from .state import State


def before_call(
    state: State, probe: Probe, call: Site, callee: Callee, value: Value, obj: Any
) -> None:
    if callee.name == "step" and value.sort is Sort.OPTIMIZER and call.target is value.site:
        _step(state, probe, call, value, obj)
    elif callee.name == "step" and value.sort is Sort.OPTIMIZER and not callee.observed:
        _step(state, probe, call, value, obj)  # through a gradient scaler
    elif callee.name == "backward" or (callee.name == "grad" and callee.package == "torch"):
        is_root = value.requires_grad and value.layout and value.layout.library == "torch"
        if is_root and probe.execution.backward is None and state.graphs:
            accumulates = callee.name == "backward" and "create_graph" not in call.keywords
            probe.execution.backward = state.graphs.backward(
                obj, value, call, state.looker, accumulates
            )


def before_cut(state: State, value: Value, obj: Any) -> None:
    if state.graphs and any(array.requires_grad for array in value.arrays()):
        tensors = [member for _, member in members(obj, limit=MAX_VISITS, width=MAX_WIDTH)]
        value.leaves = state.graphs.leaves_behind(tensors)


def _step(state: State, probe: Probe, call: Site, value: Value, optimizer: Any) -> None:
    from . import graphs

    step = graphs.step(optimizer, value, call, state.looker)
    sequence, stack = graphs.now(), state.stack()
    probe.execution.gate.writes = True
    for leaf in step.parameters:
        if leaf.has_grad and leaf.allocation is not None:
            past = Past(call, leaf.layout, state.clock, None, leaf.version, sequence, stack)
            writes.remember(leaf.allocation, past)
    # With a closure, the gradients are made inside the step.
    if not (call.arguments and call.target is value.site):
        state.tell("step", step)
