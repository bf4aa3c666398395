"""Hears of every backward pass, optimizer step and new parameter, whichever library causes it.

Steps and parameters come through torch's public global hooks. Backward has none, so the function
through which `backward` and `autograd.grad` both enter the engine is wrapped, as are
`load_state_dict` and an optimizer's `zero_grad`. Each event is put down to the innermost line of
observed code, such as `trainer.fit(model)`. All of them go into the ledger. A sample, chosen as for
a statement, is also inspected: its graph is walked, and the rules are told.
"""

from __future__ import annotations

import functools
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from threading import get_ident
from types import FrameType
from typing import Any, cast

import torch
from torch.nn.modules.module import register_module_parameter_registration_hook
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
from .._trace.events import FREED_GRAPH, Backward, Freeing
from .._trace.parameters import Leaf
from .autograd import graphs, models
from .context.locating import running_site
from .context.state import State
from .hooks import call_after, from_a_hook
from .observer import Observer
from .shadow.slots import slot_of
from .training import reuse, sharing
from .training.keeper import Keeper
from .training.passes import Running

_is_compiling = torch.compiler.is_compiling
_ENGINE_PARAMETERS = ("grad_tensors", "keep_graph", "create_graph", "inputs")  # after the outputs
_graph_task = torch._C._current_graph_task_id


@dataclass(slots=True)
class Pending:
    """What is left to do when a backward pass ends."""

    running: Running | None
    inspected: Backward | None
    freeing: Freeing | None


@dataclass(slots=True)
class Stepping:
    """An optimizer's step that is under way, unless it has raised."""

    frame: int  # the id of that of torch's wrapper
    optimizer: int
    site: Site


class TrainingHooks:
    def __init__(self, state: State, observer: Observer, notice: Callable[[str], None]) -> None:
        self._state = state
        self._run = functools.partial(from_a_hook, state, observer)
        self._exclusively = observer.exclusively
        self._notice = notice
        self._gates: dict[tuple[str, Site], Gate] = {}
        self._may_unpack = True
        self._running: Running | None = None
        self._steps: defaultdict[int, list[Stepping]] = defaultdict(list)  # by thread

    def _new_keeper(self, state: State) -> Keeper:
        self._keeper = Keeper(state)
        return self._keeper

    def install(self) -> None:
        self._state.keep_ledger_with(self._new_keeper)
        wrappers = self._watch_backward(), self._watch_loading()
        call_after(torch.optim.Optimizer, "zero_grad", self._after_clearing)
        register_optimizer_step_pre_hook(self._before_step)
        register_optimizer_step_post_hook(self._after_step)
        register_module_parameter_registration_hook(self._registered)
        entrances = (
            *(self._before_backward, self._after_backward, self._backward_raised),
            *(self._before_step, self._after_step, self._registered, self._before_loading),
        )
        after_import("torch._dynamo.eval_frame", lambda module: skip(module, entrances))
        after_import("torch._dynamo.eval_frame", lambda module: skip(module, wrappers, alone=True))
        if not autograd.HAS_RAW_SAVED:
            self._watch_for_unpack_hooks()

    def _watch_backward(self) -> Callable[..., object]:
        run_backward = torch.autograd._engine_run_backward

        @functools.wraps(run_backward)
        def watched_backward(outputs: Any, *args: Any, **kwargs: Any) -> Any:
            pending = self._before_backward(outputs, args, kwargs)
            try:
                result = run_backward(outputs, *args, **kwargs)
            except BaseException as error:  # a bare raise leaves this frame out of the traceback
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                self._backward_raised(pending, outputs, error)
                raise
            if pending is not None:
                self._after_backward(pending)
            return result

        torch.autograd._engine_run_backward = watched_backward
        return watched_backward

    def _watch_loading(self) -> Callable[..., object]:
        load = torch.nn.Module.load_state_dict

        @functools.wraps(load)
        def watched_loading(model: Any, *args: Any, **kwargs: Any) -> Any:
            self._before_loading(model, args[0] if args else kwargs.get("state_dict"))
            try:
                return load(model, *args, **kwargs)
            except BaseException as error:
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                raise

        torch.nn.Module.load_state_dict = watched_loading
        return watched_loading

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

    def _site(self) -> Site | None:
        frame = self._state.frame
        return None if frame is None else running_site(frame)

    def _inspects(self, kind: str, site: Site, wanted: bool) -> Gate | None:
        """Each line that leads here has a gate of its own, which is given if it is to inspect."""
        gate = self._gates.get((kind, site))
        if gate is None:
            own = cast(Gate, site.gate)
            gate = self._gates[kind, site] = Gate(own.unit, own.address, own.row)
            gate.build()
        sampler = self._state.sampler
        if gate.tap.count():
            sampler.begin(gate)
            gate.has_arrays = True
        elif not wanted:
            return None
        sampler.tick()
        self._state.describer.fence = sampler.clock - 1
        return gate

    def _registered(self, module: object, name: str, tensor: object) -> None:
        if not _is_compiling():
            self._exclusively(self._keeper.registered, module, name, tensor, sys._getframe(1))

    def _before_loading(self, model: object, given: object) -> None:
        if not _is_compiling():
            self._run(lambda: self._keeper.loading(model, given, self._site()))

    def _after_clearing(self, optimizer: object, _: None) -> None:
        self._keeper.cleared(optimizer)

    def _before_backward(self, outputs: Any, args: Any, kwargs: Any) -> Pending | None:
        if _is_compiling():
            return None
        if len(args) < len(_ENGINE_PARAMETERS):
            args += tuple(map(kwargs.get, _ENGINE_PARAMETERS[len(args) :]))
        _, retains, creates, inputs = args[:4]
        fills = bool(kwargs.get("accumulate_grad"))
        pending = self._run(self._begin_pass, outputs, inputs, fills, retains, creates)
        if creates and not all(map(graphs.is_on_the_host, outputs)):
            self._state.device_graph_at = autograd.next_sequence()
        return pending

    def _begin_pass(
        self, outputs: Any, inputs: Any, fills: bool, retains: bool, creates: bool
    ) -> Pending | None:
        """`fills` says that it adds to `.grad`, and `creates` that it makes a graph of its own."""
        state, keeper, site = self._state, self._keeper, self._site()
        state.backwards += 1
        is_news = state.graph_seen
        state.graph_seen = False
        state.latest_backward = None
        if site is None:
            state.backward_skipped_at = state.sampler.clock
            return None
        is_outermost = _graph_task() < 0  # a reentrant checkpoint runs a pass within the pass
        running = None
        if fills and is_outermost:
            steps = self._steps_under_way()
            running = self._running = keeper.passes.begin(site, steps[-1].optimizer if steps else 0)
        gate = self._inspects("backward", site, is_news)
        inspected = None
        if gate is not None:
            inspected = self._inspect_pass(gate, site, outputs, fills and not creates, fills)
            keeper.passes.differentiated(() if fills else inputs or (), site)
        if inspected is None:
            state.backward_skipped_at = state.sampler.clock
        freeing = None
        if is_outermost and not retains:
            freeing = Freeing(site, autograd.next_sequence(), state.sampler.clock)
        return Pending(running, inspected, freeing)

    def _inspect_pass(
        self, gate: Gate, site: Site, outputs: Any, accumulates: bool, fills: bool
    ) -> Backward | None:
        state = self._state
        roots = [root for root in outputs if graphs.is_tensor(root)]
        models.refresh(state, site)
        try:
            backward, leaves = graphs.backward(state, roots, site, accumulates, self._may_unpack)
        except autograd.TooDeep:
            self._notice(
                f"the autograd graph at {site.source.label}:{site.line} has over "
                f"{autograd.MAX_NODES:,} nodes, so the rules on gradients did not run on it"
            )
            return None
        finally:
            gate.work += state.describer.work
            state.describer.work = 0
        state.unfinished = backward
        if fills and self._running is not None:
            self._keeper.passes.inspect(self._running, backward, leaves)
        return backward

    def _after_backward(self, pending: Pending) -> None:
        running, inspected, freeing = pending.running, pending.inspected, pending.freeing
        if freeing is not None:
            self._state.freeing.append(freeing)
        if running is not None:
            self._running = None
            if running.held or running.spared or running.loose_records:
                self._exclusively(self._keeper.passes.end, running)
        if inspected is not None:
            self._run(self._tell, inspected)

    def _backward_raised(self, pending: Pending | None, outputs: Any, error: BaseException) -> None:
        if pending is not None and pending.running is not None:
            self._running = None
        if type(error) is RuntimeError and FREED_GRAPH in str(error):
            self._exclusively(reuse.note, self._state, list(filter(graphs.is_tensor, outputs)))

    def _tell(self, backward: Backward) -> None:
        state = self._state
        state.unfinished = None
        self._keeper.steps.note_cuts(backward)
        state.training.models.note_backward(backward.site, backward.leaves)
        state.tell("backward", backward)
        if backward.accumulates:
            state.latest_backward = backward
            _count_as_trained(state, "reached", _parameters_among(state, backward.leaves))
            for optimizer in _stepped_out_of_sight(state):
                step = graphs.step(state, optimizer, backward.site, backward)
                self._keeper.steps.stand_in(optimizer, step)
                state.tell("step", step)

    def _steps_under_way(self) -> list[Stepping]:
        """No hook says that a step has raised, so each is looked for on the stack."""
        steps = self._steps[get_ident()]
        if not steps:
            return steps
        frames = set()
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            if frame.f_code.co_name == "wrapper":
                frames.add(id(frame))
            frame = frame.f_back
        steps[:] = [step for step in steps if step.frame in frames]
        return steps

    def _before_step(self, optimizer: object, args: Any, kwargs: Any) -> None:
        if not _is_compiling():
            frame = id(sys._getframe(1))
            self._run(self._begin_step, optimizer, frame, _has_closure(args, kwargs))

    def _begin_step(self, optimizer: object, frame: int, has_closure: bool) -> None:
        site = self._site()
        if site is None:
            return
        steps = self._steps_under_way()
        if steps and steps[-1].frame == frame:  # one that raised has left its frame's id to this
            steps.pop()
        is_nested = bool(steps)
        if self._state.meter is not None and not is_nested:
            self._state.meter.step(site, self._state.frame)
        steps.append(Stepping(frame, id(optimizer), site))
        is_routine = self._keeper.steps.begin(optimizer, site, is_nested, has_closure)
        if not has_closure:
            is_news = not is_routine and self._keeper.steps.use_gradients(
                optimizer, site, not is_nested
            )
            self._step(optimizer, site, is_news, True)

    def _end_step_with_closure(self, optimizer: object, site: Site, is_nested: bool) -> None:
        """Its gradients were made inside it."""
        steps = self._keeper.steps
        is_routine = steps.after_closure(optimizer, site)
        is_news = not is_routine and steps.use_gradients(optimizer, site, not is_nested)
        self._step(optimizer, site, is_news, False)

    def _after_step(self, optimizer: object, args: Any, kwargs: Any) -> None:
        steps = None if _is_compiling() else self._steps.get(get_ident())
        if not steps or steps[-1].optimizer != id(optimizer):
            return
        site = steps.pop().site
        if _has_closure(args, kwargs):
            self._run(self._end_step_with_closure, optimizer, site, bool(steps))
        if self._keeper.gradients.watches:
            self._exclusively(self._keeper.steps.end, optimizer, site)

    def _step(self, optimizer: object, site: Site, is_news: bool, is_ahead: bool) -> None:
        state = self._state
        if is_news and id(optimizer) in state.stepped:
            state.graph_seen = True
        is_news |= state.latest_backward is not None or id(optimizer) not in state.stepped
        is_news |= id(optimizer) in state.shown_state
        gate = self._inspects("step", site, is_news)
        if gate is not None:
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
        is_observed = _is_observed(state, optimizer)
        for leaf in () if is_observed else step.parameters:
            if leaf.has_grad and leaf.allocation is not None:
                home = leaf.allocation.home
                past = Past(site, home, leaf.layout, state.sampler.clock, How.STEP, stack=stack)
                past = past._replace(version=leaf.version, sequence=sequence)
                state.describer.writes.append(leaf.allocation, past)
                leaf.allocation.digest = None
                state.sequence_written = sequence[1]
                blocks.append(leaf.allocation.block)
        state.shown_state.discard(id(optimizer))
        if not is_observed:
            blocks += graphs.blocks_of(state, (kept for _, kept in sharing.state_of(optimizer)))
        _count_as_trained(state, "stepped", (leaf for leaf in step.parameters if leaf.has_grad))
        if state.gpu is not None:
            state.gpu.note_parameters(optimizer, step.parameters)
        self._keeper.steps.inspect(optimizer, step)
        state.tell("step", step)


def _parameters_among(state: State, leaves: dict[int, Leaf]) -> list[Leaf]:
    """Any other leaf may be one that a cut has made, and that its cure does away with."""
    weights = (weight for model in state.models.values() for weight in model.parameters.values())
    return [leaves[identity] for identity in leaves.keys() & {one.identity for one in weights}]


def _count_as_trained(state: State, how: str, leaves: Iterable[Leaf]) -> None:
    shapes = Counter(leaf.layout.shape for leaf in leaves)
    state.most_trained |= Counter({f"{how} {shape}": count for shape, count in shapes.items()})


def _has_closure(args: Any, kwargs: Any) -> bool:
    return (args[1] if len(args) > 1 else kwargs.get("closure")) is not None


def _stepped_out_of_sight(state: State) -> list[object]:
    """A compiled step runs no hook, so each backward stands in for it."""
    dynamo = sys.modules.get("torch._dynamo.utils")
    if dynamo is None or not dict.get(dynamo.counters, "stats"):
        return []
    living = (reference() for reference in list(state.describer.living.values()))
    return [one for one in living if is_optimizer(one) and id(one) not in state.stepped]


def _is_observed(state: State, optimizer: object) -> bool:
    """Then its own statements show what it writes."""
    return state.callees.of(class_attribute(type(optimizer), "step")).observed
