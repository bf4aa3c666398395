"""For `accidental-tie`: memory that loading has left in common, and ties that a saver refuses."""

from __future__ import annotations

from collections.abc import Iterator

from ..._fixes import edits
from ..._model.source import Site
from ..._report.model import Finding
from ..._trace.allocations import How
from ..._trace.events import Crash, SharedLayer
from ..._trace.ledger import Ledger, Record
from ..base import Judged, Rule, Story, at, maybe_at
from ..gradients.stalls import few, latest_step


def optimizer_state(rule: Rule, ledger: Ledger) -> Iterator[Judged]:
    """`Optimizer.load_state_dict` copies no tensor that has the right dtype and device."""
    for optimizer in ledger.optimizers:
        shared, load, step = optimizer.shares_state, optimizer.loaded_at, optimizer.step
        if shared is None or load is None or step is None:
            continue
        other, steps_then = shared
        if other.steps <= steps_then or other.step is None:
            continue  # it has only taken over from one that is done
        story = [
            at(load, "shared", "it copies no tensor that is already on the right device"),
            at(step, "stepped"),
            at(other.step, "stepped", "this updates the same running averages"),
        ]
        message = f"`{optimizer.name}` and `{other.name}` have one state between them"
        given = next(iter(load.arguments), None)
        fix = edits.replace(given, edits.deep_copy(given, given.code)) if given else None
        advice = edits.Fix("load a copy.deepcopy of the state")
        yield rule.finding(load, message, story, fix or advice), ""


def stepped_twice(rule: Rule, ledger: Ledger) -> Iterator[tuple[Finding, Site]]:
    """Two parameters are both trained, and have one piece of memory, as `Parameter(t)` leaves."""
    for (first, second), tie in ledger.models.every_tie():
        records = [ledger.records.get(weight.identity) for weight in tie.weights]
        steps = [latest_step(record) for record in records if record and record.uses]
        if tie.is_one_object or tie.parted or len(steps) < 2:
            continue
        story = [at(tie.made, "tied"), maybe_at(steps[0], "stepped", "each update changes both")]
        fix = edits.Fix("give each a clone of its own; to tie them, store one Parameter twice")
        message = f"`{first}` and `{second}` are two parameters in the same memory"
        yield rule.finding(tie.made, message, story, fix, "warning"), tie.made


def layer_of_a_copy(rule: Rule, ledger: Ledger, shared: SharedLayer) -> Iterator[Judged]:
    """A layer that is frozen may well be shared, and so may one of two towers that both train."""
    if any(record.uses for record in filter(None, map(ledger.records.get, shared.others))):
        return
    records = filter(None, map(ledger.records.get, shared.paths))
    trained = [record for record in records if record.uses]
    step = latest_step(trained[0]) if trained else None
    if step is not None:
        names = few([shared.paths[record.identity] for record in trained])
        story = [
            *(at(site, "made") for site in shared.born[:1]),
            at(shared.site, "combined", f"the source's {names} are the copy's own"),
            at(step, "stepped", "this changes both models at once"),
            *(at(site, "changed") for site in _other_writes(trained[0])),
        ]
        fix = edits.Fix("give the copy layers of its own, as copy.deepcopy of the model does")
        message = f"the copy shares {names} with the model that it is loaded from"
        yield rule.finding(shared.site, message, story, fix, "warning"), ""


def _other_writes(record: Record) -> list[Site]:
    """As those of an update that was meant for the copy alone."""
    log = record.leaf.allocation.log if record.leaf.allocation else ()
    return list(dict.fromkeys(past.site for past in log if past.how is How.UPDATE))


def refused_by_safetensors(
    ledger: Ledger, crash: Crash
) -> tuple[Site, str, Story, edits.Fix] | None:
    for (first, second), tie in ledger.models.every_tie():
        if tie.parted is None and f"{first}'" in crash.message and f"{second}'" in crash.message:
            raised = at(crash.operation.site, "raised", "safetensors stores no tensor twice")
            fix = edits.Fix("save with safetensors.torch.save_model, or clone one of the two")
            message = f"`{first}` and `{second}` are tied, since line {tie.made.line}"
            return tie.made, message, [at(tie.made, "tied"), raised], fix
    return None
