"""Sees every backward pass and optimizer step, from whichever library it is called.

Steps come through torch's public global hook. Backward has none, so the one function through which
`backward` and `autograd.grad` both enter the engine is wrapped. Each is put down to the innermost
line of observed code, such as `trainer.fit(model)`, and sampled as a statement is.
"""

from __future__ import annotations

import functools
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, cast

import torch
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from .._backends import autograd
from .._backends.base import class_attribute, weak_entry
from .._backends.passive import is_optimizer
from .._instrument.gate import Gate
from .._instrument.importing import after_import
from .._instrument.shims.dynamo import skip
from .._model.source import Site
from .._trace.allocations import How, Past
from .._trace.events import Backward, Leaf
from .autograd import graphs, models
from .context.locating import running_site
from .context.state import State
from .hooks import from_a_hook
from .observer import Observer
from .shadow.slots import slot_of

_is_compiling = torch.compiler.is_compiling


class Training:
    def __init__(self, state: State, observer: Observer, notice: Callable[[str], None]) -> None:
        self._state = state
        self._run = functools.partial(from_a_hook, state, observer)
        self._notice = notice
        self._gates: dict[tuple[str, Site], Gate] = {}
        self._may_unpack = True

    def install(self) -> None:
        run_backward = torch.autograd._engine_run_backward

        @functools.wraps(run_backward)
        def watched_backward(outputs: Any, *args: Any, **kwargs: Any) -> Any:
            pending = self._before_backward(outputs, args, kwargs)
            try:
                result = run_backward(outputs, *args, **kwargs)
            except BaseException as error:  # a bare raise leaves this frame out of the traceback
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                raise
            if pending is not None:
                self._after_backward(pending)
            return result

        torch.autograd._engine_run_backward = watched_backward
        register_optimizer_step_pre_hook(self._before_step)
        register_optimizer_step_post_hook(self._after_step)
        entrances = self._before_backward, self._after_backward, self._before_step, self._after_step
        after_import("torch._dynamo.eval_frame", lambda module: skip(module, entrances))
        after_import("torch._dynamo.eval_frame", lambda m: skip(m, [watched_backward], alone=True))
        if not autograd.HAS_RAW_SAVED:
            self._watch_for_unpack_hooks()

    def _watch_for_unpack_hooks(self) -> None:
        """This version of torch runs them when a saved tensor is read."""
        push = torch._C._autograd._push_saved_tensors_default_hooks

        def noted(*hooks: object) -> None:
            self._may_unpack = False
            self._notice(
                f"torch {torch.__version__} cannot show saved tensors while checkpointing or "
                "saved-tensor hooks are in use, so silent-grad-corruption did not run"
            )
            push(*hooks)

        torch._C._autograd._push_saved_tensors_default_hooks = noted

    def _place(self, kind: str) -> tuple[Gate, Site] | None:
        """A gate of its own for each line that leads here."""
        frame = self._state.frame
        if frame is None:
            return None
        site = running_site(frame)
        if site is None:
            return None
        if (kind, site) not in self._gates:
            own = cast(Gate, site.gate)
            self._gates[kind, site] = Gate(own.unit, own.address, own.row)
        return self._gates[kind, site], site

    def _inspects(self, gate: Gate, wanted: bool) -> bool:
        sampler = self._state.sampler
        gate.build()
        if gate.tap.count():
            sampler.begin(gate)
            gate.has_arrays = True
        elif not wanted:
            return False
        sampler.tick()
        self._state.describer.fence = sampler.clock - 1
        return True

    def _before_backward(self, outputs: Any, args: Any, kwargs: Any) -> Backward | None:
        if _is_compiling():
            return None
        pending = self._run(self._describe, outputs, args, kwargs)
        if _creates_a_graph(args, kwargs) and not all(map(graphs.is_on_the_host, outputs)):
            self._state.device_graph_at = autograd.next_sequence()
        return pending

    def _describe(self, outputs: Any, args: Any, kwargs: Any) -> Backward | None:
        state = self._state
        place = self._place("backward")
        state.backwards += 1
        is_news = state.graph_seen
        state.graph_seen = False
        state.latest_backward = None
        if place is None or not self._inspects(place[0], is_news):
            state.backward_skipped_at = state.sampler.clock
            return None
        gate, site = place
        accumulates = bool(kwargs.get("accumulate_grad")) and not _creates_a_graph(args, kwargs)
        roots = [root for root in outputs if graphs.is_tensor(root)]
        models.refresh(state, site)
        try:
            state.unfinished = graphs.backward(state, roots, site, accumulates, self._may_unpack)
        except autograd.TooDeep:
            state.backward_skipped_at = state.sampler.clock
            self._notice(
                f"the autograd graph at {site.source.label}:{site.line} has over "
                f"{autograd.MAX_NODES:,} nodes, so the rules on gradients did not run on it"
            )
            return None
        finally:
            gate.work += state.describer.work
            state.describer.work = 0
        return state.unfinished

    def _after_backward(self, backward: Backward) -> None:
        self._run(self._tell, backward)

    def _tell(self, backward: Backward) -> None:
        state = self._state
        state.unfinished = None
        state.tell("backward", backward)
        if backward.accumulates:
            state.latest_backward = backward
            _count_as_trained(state, "reached", _parameters_among(state, backward.leaves))
            for optimizer in _stepped_out_of_sight(state):
                state.tell("step", graphs.step(state, optimizer, backward.site, backward))
                del state.idle[id(optimizer)]

    def _before_step(self, optimizer: object, args: Any, kwargs: Any) -> None:
        if not _is_compiling() and not _has_closure(args, kwargs):
            self._run(self._step, optimizer, True)

    def _after_step(self, optimizer: object, args: Any, kwargs: Any) -> None:
        """With a closure, the gradients are made inside the step."""
        if not _is_compiling() and _has_closure(args, kwargs):
            self._run(self._step, optimizer, False)

    def _step(self, optimizer: object, is_ahead: bool) -> None:
        state = self._state
        place = self._place("step")
        is_news = state.latest_backward is not None or id(optimizer) not in state.stepped
        if place is None:
            return
        gate, site = place
        if self._inspects(gate, is_news or graphs.has_woken(state, optimizer)):
            self._inspect_step(optimizer, gate, site)
        blocks, _ = state.stepped[id(optimizer)]
        state.capture.log.add_step(blocks, slot_of(site), state.sampler.clock)
        if state.gpu is not None:
            state.gpu.step(optimizer, blocks, slot_of(site), is_ahead)

    def _inspect_step(self, optimizer: object, gate: Gate, site: Site) -> None:
        """It also finds what the optimizer's other steps will write."""
        state = self._state
        step = graphs.step(state, optimizer, site, state.latest_backward)
        gate.work += state.describer.work
        state.describer.work = 0
        stack = state.stack()
        sequence = graphs.now()
        blocks = graphs.models_trained_by(state, optimizer)
        state.stepped[id(optimizer)] = blocks, weak_entry(optimizer, state.stepped)
        for leaf in () if _is_observed(state, optimizer) else step.parameters:
            if leaf.has_grad and leaf.allocation is not None:
                home = leaf.allocation.home
                past = Past(site, home, leaf.layout, state.sampler.clock, How.STEP, stack=stack)
                past = past._replace(version=leaf.version, sequence=sequence)
                state.describer.writes.append(leaf.allocation, past)
                leaf.allocation.digest = None
                state.sequence_written = sequence[1]
                blocks.append(leaf.allocation.block)
        _count_as_trained(state, "stepped", (leaf for leaf in step.parameters if leaf.has_grad))
        if state.gpu is not None:
            state.gpu.note_parameters(optimizer, step.parameters)
        state.tell("step", step)


def _parameters_among(state: State, leaves: dict[int, Leaf]) -> list[Leaf]:
    """Any other leaf may be one that a cut has made, and that its cure does away with."""
    slots = (slot for model in state.models.values() for slot in model.parameters.values())
    return [leaves[identity] for identity in leaves.keys() & {slot.identity for slot in slots}]


def _count_as_trained(state: State, how: str, leaves: Iterable[Leaf]) -> None:
    shapes = Counter(leaf.layout.shape for leaf in leaves)
    state.most_trained |= Counter({f"{how} {shape}": count for shape, count in shapes.items()})


def _creates_a_graph(args: Any, kwargs: Any) -> bool:
    return bool(kwargs.get("create_graph", args[2] if len(args) > 2 else False))


def _has_closure(args: Any, kwargs: Any) -> bool:
    return (args[1] if len(args) > 1 else kwargs.get("closure")) is not None


def _stepped_out_of_sight(state: State) -> list[object]:
    """A compiled step runs no hook, so each backward stands in for it."""
    dynamo = sys.modules.get("torch._dynamo.utils")
    if dynamo is None or not dict.get(dynamo.counters, "stats"):
        return []
    living = (reference() for reference in list(state.describer.living.values()))
    return [one for one in living if is_optimizer(one) and id(one) not in state.idle]


def _is_observed(state: State, optimizer: object) -> bool:
    """Then its own statements show what it writes."""
    return state.callees.of(class_attribute(type(optimizer), "step")).observed
