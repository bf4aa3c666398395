"""Something that the program means to change never does."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from ..._fixes import edits
from ..._model import syntax
from ..._model.source import Site
from ..._trace.events import Crash, Keep, Observation, Operation
from ..._trace.ledger import Ledger, Optimizer
from ..base import Judged, Rule, at, maybe_at
from . import frozen, rebound_names, unheld
from .stalls import names_of

RECURRENCES = 2


class NeverUpdated(Rule):
    name = "never-updated"
    severity = "warning"
    tensors_only = True

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._has_seen_a_loss = False

    def operation(self, operation: Operation) -> None:
        result = operation.result
        if result is not None and result.requires_grad and result.is_summary:
            self._has_seen_a_loss |= not result.is_parameter

    def keep(self, keep: Keep) -> None:
        if not self.has_reported(keep.site) and (told := rebound_names.dropped_update(keep)):
            self.report(keep.site, *told)

    def crash(self, crash: Crash) -> None:
        site = crash.operation.site
        if crash.hidden:
            self.report(site, *unheld.hidden_from_an_optimizer(site, crash.hidden))
        elif "Expected to have finished reduction" in crash.message:
            self._left_out_of_a_reduction(site)

    def _left_out_of_a_reduction(self, site: Site) -> None:
        ledger = self.run.ledger()
        idle = [one for one in ledger.records.values() if one.is_trainable and one.idle_steps]
        if idle:
            story = [at(site, "raised", "DistributedDataParallel waits for every gradient")]
            fix = edits.Fix(
                "use them in the loss, freeze them, or pass find_unused_parameters=True"
            )
            self.report(site, f"the loss did not reach {names_of(ledger, idle)}", story, fix)

    def judged(self) -> Iterator[Judged]:
        ledger = self.run.ledger()
        for optimizer in ledger.optimizers:
            yield from self._dropped(ledger, optimizer)
            yield from self._discarded(optimizer)
            yield from self._without_a_loss(optimizer)
            yield from self._never_stepped(ledger, optimizer)
        yield from unheld.judged(self, ledger)
        yield from frozen.judged(self, ledger)

    def _dropped(self, ledger: Ledger, optimizer: Optimizer) -> Iterator[Judged]:
        """Some are cleared on purpose, as a last layer's are during a warm-up."""
        unused = [record for record in optimizer.records if not record.uses and not record.changed]
        dropped = [record for record in unused if record.dropped >= RECURRENCES]
        step = optimizer.step
        if not dropped or step is None or dropped[0].dropped_from is None:
            return
        backward = dropped[0].dropped_from
        between = [site for site in optimizer.zeroed_at if backward.line <= site.line <= step.line]
        cleared = next(iter(between or optimizer.zeroed_at), None)
        story = [
            at(backward, "backward"),
            maybe_at(cleared, "cleared"),
            at(step, "stepped", f"it finds no gradient for {names_of(ledger, dropped)}"),
        ]
        message = f"the gradients for `{optimizer.name}` are cleared before each step"
        is_movable = between and syntax.runs_once_for(between[0], step)
        fix = _cleared_after(between[0], step) if is_movable else None
        advice = edits.Fix("clear the gradients before backward, or after the step")
        found = self.finding(cleared or step, message, story, fix or advice)
        is_whole = len(unused) == len(optimizer.records)
        yield found, "" if is_whole else "the optimizer's other tensors do train"

    def _discarded(self, optimizer: Optimizer) -> Iterator[Judged]:
        """As in accumulation with a `zero_grad` for each batch. Skipped steps are irregular."""
        for (backward, unused), steps in optimizer.discards.items():
            is_regular = steps > RECURRENCES and 2 * steps > optimizer.steps
            step, records = optimizer.step, optimizer.records
            if not unused or not is_regular or step is None or not optimizer.is_torchs:
                continue
            if backward.name != "backward" or any(record.read_at for record in records):
                continue  # a library or the program may have taken them
            cleared = next(
                (s for s in optimizer.zeroed_at if s.function == backward.function), None
            )
            if cleared is None or cleared.function != step.function:
                continue
            story = [
                at(cleared, "cleared"),
                at(backward, "backward", f"it runs {unused + 1} times for each step"),
                at(step, "stepped", "it gets the last of those gradients alone"),
            ]
            message = f"most gradients for `{optimizer.name}` are cleared before a step uses them"
            advice = edits.Fix("to accumulate, clear the gradients only after each step")
            fix = _cleared_after(cleared, step) or advice
            yield self.finding(cleared, message, story, fix), ""

    def _without_a_loss(self, optimizer: Optimizer) -> Iterator[Judged]:
        """`grad-cut` and `stale-optimizer` tell of those whose loss goes astray."""
        step, records = optimizer.step, optimizer.records
        is_in_a_loop = optimizer.steps > RECURRENCES and optimizer.zeroed_at
        if step is None or not is_in_a_loop or not self._has_seen_a_loss or optimizer.mismatch:
            return
        if any(one.uses or one.reached_from or one.cut or one.changed for one in records):
            return
        if any(record.is_trainable for record in records):
            story = [
                maybe_at(optimizer.made, "made"),
                at(optimizer.zeroed_at[-1], "cleared"),
                at(step, "stepped", f"{optimizer.steps:,} times, and never with a gradient"),
            ]
            message = f"no backward pass reaches what `{optimizer.name}` holds"
            fix = edits.Fix("call backward() on its loss before the step")
            is_certain = _has_no_choice_between(optimizer.zeroed_at[-1], step)
            doubt = "" if is_certain else "its loss may start later in training"
            yield self.finding(step, message, story, fix), doubt

    def _never_stepped(self, ledger: Ledger, optimizer: Optimizer) -> Iterator[Judged]:
        records, made = optimizer.records, optimizer.made
        if optimizer.steps or made is None or any(one.changed or one.is_stepped for one in records):
            return
        wasted = [record for record in records if record.cleared_unused >= RECURRENCES]
        if not wasted or any(record.read_at for record in records):
            return
        backwards = sorted(wasted[0].reached_from, key=lambda site: site.order)
        story = [
            at(made, "made"),
            *(at(site, "cleared") for site in optimizer.zeroed_at),
            *(at(site, "backward", f"it reaches {names_of(ledger, wasted)}") for site in backwards),
        ]
        name = optimizer.name
        fix = _with_a_step(optimizer, backwards)
        found = self.finding(made, f"`{name}` never takes a step", story, fix)
        zeroed_as = {site.target.name for site in optimizer.zeroed_at if site.target}
        names = {name.rpartition(".")[2], *zeroed_as}
        if any(_has_a_step_for(site, names) for site in (made, *backwards)):
            yield found, "the program has a step for it, which did not run or was skipped"
        else:
            yield found, "" if optimizer.zeroed_at else "a library may be meant to step it"


def _has_a_step_for(near: Site, names: set[str]) -> bool:
    """As `optimizer.step()` or `scaler.step(optimizer)`, anywhere in the file."""
    nodes = ast.walk(syntax.tree_of(near.source).root)
    calls = (node for node in nodes if isinstance(node, ast.Call))
    steps = (call for call in calls if "step" in syntax.name_of(call.func))
    return any(names & syntax.words_in(call) for call in steps)


def _has_no_choice_between(cleared: Site, step: Site) -> bool:
    """They are in one block, with no condition that could switch a loss on."""
    if not syntax.runs_once_for(cleared, step):
        return False
    nodes = ast.walk(syntax.around(step)[-1])
    choices = (node for node in nodes if isinstance(node, ast.If | ast.IfExp))
    return not any(cleared.line < choice.lineno < step.line for choice in choices)


def _with_a_step(optimizer: Optimizer, backwards: list[Site]) -> edits.Fix:
    """After the first backward pass that follows its own `zero_grad`."""
    cleared = optimizer.zeroed_at[-1] if optimizer.zeroed_at else None
    own = (site for site in backwards if cleared and syntax.runs_once_for(cleared, site))
    backward = next(own, None)
    is_its_own = cleared and cleared.target and optimizer.kind in cleared.target.seen.kinds
    if backward and cleared and cleared.target and is_its_own and backward.is_a_statement:
        return edits.replace(backward, f"{backward.code}; {cleared.target.code}.step()")
    return edits.Fix(f"call `{optimizer.name}.step()` after the backward pass")


def _cleared_after(cleared: Site, step: Site) -> edits.Fix | None:
    """The call moves to after the step, which is right with accumulation too."""
    if not (cleared.is_a_statement and step.is_a_statement) or cleared.function != step.function:
        return None
    removed = edits.replace(cleared, "pass")
    moved = edits.replace(step, f"{step.code}; {cleared.code}")
    text = f"{moved.text}  # and not at line {cleared.line}"
    return edits.Fix(text, (*removed.edits, *moved.edits))
