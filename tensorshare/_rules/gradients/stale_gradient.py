"""A step uses a gradient that an earlier step has used, or that another loss left behind."""

from __future__ import annotations

from collections.abc import Iterator

from ..._fixes import edits
from ..._model import syntax
from ..._model.source import Role, Site
from ..._report.model import Location
from ..._trace.ledger import Carry, Ledger, Optimizer, Record
from ..base import Judged, Rule, Story, at
from .stalls import latest_step, names_of

RECURRENCES = 2  # once is what a trial pass before the loop does


class StaleGradient(Rule):
    name = "stale-gradient"
    severity = "warning"

    def judged(self) -> Iterator[Judged]:
        ledger = self.run.ledger()
        # One missing call can leave several kinds of gradient behind. The plainest tells of it.
        carries = sorted(ledger.carries.values(), key=lambda one: (not one.is_own, -one.times))
        for carry in carries:
            site = carry.use.site
            message, story = (_used_again if carry.is_own else _leaked)(ledger, carry)
            yield self.finding(site, message, story, _fix(carry)), _doubt(carry)
        yield from self._drifting(ledger)

    def _drifting(self, ledger: Ledger) -> Iterator[Judged]:
        """An optimizer passes over a tensor only if its gradient is None."""
        by_step: dict[Site, list[Record]] = {}
        for record in ledger.records.values():
            step = latest_step(record)
            if record.drifts and record.freeze is not None and step is not None:
                by_step.setdefault(step, []).append(record)
        for step, records in by_step.items():
            calls = records[0].freeze.calls if records[0].freeze else ()
            story = [
                *(at(call, "frozen", "its `.grad` stays") for call in calls[:1]),
                at(step, "stepped", "momentum and weight decay act on a gradient of zero too"),
            ]
            message = f"the steps go on changing {names_of(ledger, records)}, after the freeze"
            fix = edits.Fix("set `.grad` to None for each tensor that is frozen")
            is_unread = records[0].fingerprint is None
            doubt = "a device's memory is never read, so they may stand still" if is_unread else ""
            yield self.finding(step, message, story, fix), doubt


def _doubt(carry: Carry) -> str:
    if carry.doubt:
        return carry.doubt
    if carry.times < RECURRENCES:
        return "it happened only once"
    is_an_inputs = not carry.is_own and carry.served.optimizer is None
    if is_an_inputs and all(site.function == carry.left_by.function for site in carry.added_by):
        return "one pass may be meant to give the gradients of both the input and the weights"
    return ""


def _times(carry: Carry) -> str:
    return f"at least {carry.times:,} times" if carry.times > 1 else ""


def _used_again(ledger: Ledger, carry: Carry) -> tuple[str, Story]:
    names, use, served = names_of(ledger, carry.records), carry.use, carry.served
    added = [
        at(site, "backward", "it adds to the old gradient") for site in _unique(carry.added_by)
    ]
    if use.optimizer is None:
        story = [*added, at(use.site, "stepped", "nothing clears the gradient afterwards")]
        return f"the gradient of {names} is never cleared, so each update repeats the last", story
    stepped = at(use.site, "stepped", _times(carry))
    if served.optimizer is not use.optimizer and served.optimizer is not None:
        first = at(served.site, "stepped", f"`{served.optimizer.name}` holds them too")
        made = [at(one.made, "made") for one in (served.optimizer, use.optimizer) if one.made]
        message = f"two optimizers step {names} with one gradient"
        return message, [*made, at(carry.left_by, "backward"), first, *added, stepped]
    message = f"`{use.optimizer.name}` steps again with gradients that it has used, for {names}"
    earlier = at(served.site, "stepped") if served.site is not use.site else None
    return message, [earlier, *_zeroings(ledger, use.optimizer), *added, stepped]


def _leaked(ledger: Ledger, carry: Carry) -> tuple[str, Story]:
    use, other = carry.use, carry.served.optimizer
    assert use.optimizer is not None
    name = use.optimizer.name
    reach = f"it also reaches {names_of(ledger, carry.records)}"
    purpose = f"that of `{other.name}`" if other else "one for an input"
    story = [
        *_zeroings(ledger, use.optimizer),
        at(carry.left_by, "backward", reach),
        at(carry.served.site, "stepped" if other else "read", "this is what that pass was for"),
        *(at(site, "backward", "it adds to what was left") for site in _unique(carry.added_by)),
        at(use.site, "stepped", _times(carry)),
    ]
    return f"`{name}` steps with what another loss left behind: {purpose}", story


def _unique(sites: tuple[Site, ...]) -> list[Site]:
    return list(dict.fromkeys(sites))


def _zeroings(ledger: Ledger, optimizer: Optimizer) -> list[Location]:
    """Its own calls of `zero_grad`, or else those that may have been meant for it."""
    if optimizer.zeroed_at:
        note = "this does not run between the old gradient and the new"
        return [at(site, "cleared", note) for site in optimizer.zeroed_at]
    others = (other for other in ledger.optimizers if len(other.zeroed_at) > 1)
    return [
        at(site, "cleared", f"this is for `{other.name}`, and none is for `{optimizer.name}`")
        for other in others
        for site in other.zeroed_at
    ]


def _fix(carry: Carry) -> edits.Fix:
    """A clearing goes ahead of the step's own passes, where each runs once for each step."""
    optimizer, step = carry.use.optimizer, carry.use.site
    if optimizer is None:
        return edits.Fix("set `.grad` to None after each update")
    if carry.is_own and carry.served.optimizer is not optimizer and not carry.added_by:
        return edits.Fix("give each parameter to one optimizer only")
    if not carry.added_by:
        return edits.Fix("step only after a backward pass that is meant for this optimizer")
    first = carry.added_by[0]
    advice = edits.Fix(
        f"call `{optimizer.name}.zero_grad()` before the backward passes of each step"
    )
    expression = optimizer.expression
    if expression is None or first.source is not step.source:
        return advice
    code = f"{edits.operand(expression)}.zero_grad()"
    is_each_once = len(set(carry.added_by)) == len(carry.added_by)  # unlike in accumulation
    if is_each_once and syntax.runs_once_for(first, step):
        added = edits.insert_before(first, syntax.statement_of(first), code)
        return edits.Fix(f"{code}  # before line {first.line}", added)
    is_read_later = any(record.read_at for record in carry.records)
    if carry.is_own and not is_read_later and step.role is Role.DISCARDED and not step.arguments:
        return edits.replace(step, f"{step.code}; {code}")
    return advice
