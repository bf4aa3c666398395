"""Something meant to train, or a term of the loss, is cut off from backward."""

from __future__ import annotations

from collections.abc import Iterator

from ..._fixes import edits
from ..._model import syntax
from ..._model.source import Kind, Site
from ..._model.verdicts import Gradient
from ..._report.model import Finding, Location, Stalled
from ..._trace.allocations import Notes
from ..._trace.events import Backward, Crash, Keep, Model, Observation, Operation, Step
from ..._trace.references import Cause, Cut
from ..._trace.values import Sort, Value
from ..base import Rule, at, suspect
from .cut_fixes import fix_for
from .progress import Progress, Stall

MAX_TRACKED = 4096
_WHY = {
    "cut": "the path to the loss ends in {}",
    "unused": "never used for the loss, as far as observed code shows",
    "no-optimizer": "in no optimizer",
    "unknown": "in no optimizer, and no write was seen on a device whose memory is never read",
    "replaced": "replaced in the model, while the optimizer holds the old ones",
    "unchanged": "stepped with a gradient, and never changed",
}


def _cut_at(cut: Cut) -> list[Location | None]:
    switch = at(cut.switch, "cut", "no graph is recorded in this block") if cut.switch else None
    return [switch, at(cut.site, "cut", f"the path ends in {cut.cause}")]


def _few(names: list[str]) -> str:
    shown = ", ".join(f"`{name}`" for name in names[:3])
    return shown + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


class GradCut(Rule):
    name = "grad-cut"
    tensors_only = True

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._converted = Notes[tuple[Site, Value]]()
        self._progress = Progress(run)
        self._spent = -1  # the newest node of the last backward
        self._unflagged: dict[int, tuple[Site, Value]] = {}
        self._stored: dict[int, tuple[Site, Value, Site]] = {}
        self._on_the_way: dict[Site, tuple[Cut, Site]] = {}  # each with the backward of its loss

    def operation(self, operation: Operation) -> None:
        for source, result, _, gradient, _ in operation.conversions:
            edge = source.layout.edge if source.layout else None
            cleared = source.object_id == result.object_id and not result.requires_grad
            if edge and cleared and operation.name == "asarray":
                if len(self._unflagged) < MAX_TRACKED:
                    self._unflagged[edge.number] = operation.site, source
            orphan = (
                source.temporary and source.is_parameter and result.object_id != source.object_id
            )
            if orphan and gradient is Gradient.FLOWS and source.site.kind is Kind.CALL:
                if result.origin is not None and source.origin and source.origin.callee:
                    if not source.origin.callee.observed and result.allocation:
                        self._converted.put(result.allocation, (operation.site, source))

    def keep(self, keep: Keep) -> None:
        allocation, layout = keep.value.allocation, keep.value.layout
        converted = self._converted.pop(allocation)
        if converted and keep.handle and layout and not layout.is_leaf:
            site, leaf = converted
            edge = leaf.layout.edge if leaf.layout else None
            if edge and site is keep.value.site and len(self._stored) < MAX_TRACKED:
                self._stored[edge.number] = site, leaf, keep.site

    def model(self, model: Model) -> None:
        self._progress.model(model)

    def _is_constant_term(self, cut: Cut, backward: Backward) -> bool:
        edge = cut.edge
        if not cut.added or cut.cause is Cause.DISCRETE:
            return False
        if edge is not None and edge.kind == "node":
            if edge.number in backward.nodes or edge.number <= self._spent:
                return False  # it is in the loss anyway, or was in an earlier one
        # A stop-gradient on purpose also acts as a weight or a target, or is another model's.
        return not cut.mixed and (not cut.explicit or not cut.leaves.isdisjoint(backward.leaves))

    def backward(self, backward: Backward) -> None:
        self._progress.backward(backward)
        for cut in backward.cuts:
            if self.offers_alternatives and cut.leaves and cut.cause in (Cause.DETACH, Cause.DATA):
                self._on_the_way[cut.site] = cut, backward.site
            if not backward.nodes:
                self._report(cut, backward.site, "the loss is a new leaf, so backward ends at once")
            elif self._is_constant_term(cut, backward):
                self._report(cut, backward.site, "this term of the loss is a constant")
        if backward.accumulates:
            self._spent = max(backward.nodes, default=self._spent)
        for identity in self._stored.keys() & backward.leaves.keys():
            site, leaf, stored = self._stored.pop(identity)
            if backward.accumulates and (leaf.type == "Parameter" or stored.kind is Kind.BIND):
                self._report_orphan(site, leaf, stored, at(backward.site, "backward"))

    def _report(self, cut: Cut, backward: Site, note: str) -> None:
        story = [*_cut_at(cut), at(backward, "backward", note, self.run.stack())]
        message = f"no gradient reaches `{cut.source.text}`"
        self.report(cut.switch or cut.site, message, story, fix_for(cut))

    def _report_orphan(self, site: Site, leaf: Value, stored: Site, end: Location) -> None:
        note = "the result is no leaf; the leaf that gets the gradient has no name"
        made = leaf.site
        if leaf.type == "Parameter" and made.arguments and site.target is made:
            call = site.code[len(made.code) :]
            inner = made.arguments[0]
            code = made.code.replace(inner.code, edits.operand(inner) + call, 1)
        else:
            code = f"{site.code}.detach().requires_grad_()"
        message = f"`{stored.text}` is a converted copy of the tensor that was meant to train"
        self.report(site, message, [at(site, "converted", note), end], edits.replace(site, code))

    def step(self, step: Step) -> None:
        self._progress.step(step)
        for leaf in step.parameters if self._unflagged else ():
            if leaf.identity in self._unflagged and not (
                leaf.has_grad or leaf.layout.requires_grad
            ):
                site, value = self._unflagged.pop(leaf.identity)
                story = [
                    at(site, "cut", f"it cleared `requires_grad` on `{value.text}` itself"),
                    at(step.site, "stepped", "the optimizer holds it, and it has no gradient"),
                ]
                fix = edits.replace(site, f"{edits.operand(value.site)}.detach()").only_for(value)
                self.report(site, f"`{value.text}` stopped training", story, fix)

    def _groups(self) -> dict[Stall, list[int]]:
        groups: dict[tuple[str, Site | None], tuple[Stall, list[int]]] = {}
        for identity, stall in self._progress.stalls():
            place = (stall.cut.switch if stall.cut else None) or stall.site
            groups.setdefault((stall.cause, place), (stall, []))[1].append(identity)
        return dict(groups.values())

    def conclusions(self) -> Iterator[Finding]:
        return (found for found, is_chosen in self._starved() if not is_chosen)

    def suspects(self) -> list[Finding]:
        doubt = "the program chooses this cut under a condition, as for a warm-up"
        chosen = [suspect(found, doubt) for found, is_chosen in self._starved() if is_chosen]
        return [*chosen, *self._for_trial()]

    def _for_trial(self) -> Iterator[Finding]:
        """A cut of one path among several looks like any target's. Only a rerun can tell."""
        for cut, backward in self._on_the_way.values():
            note = "the loss depends on the cut value"
            story = [*_cut_at(cut), at(backward, "backward", note)]
            message = f"no gradient goes back through `{cut.source.text}`"
            found = self.finding(cut.site, message, story, fix_for(cut))
            yield suspect(found, "its parameters may get their gradient by another path")

    def _starved(self) -> Iterator[tuple[Finding, bool]]:
        """Each with whether its cut is one that the program switches on and off."""
        progress = self._progress
        for stall, identities in self._groups().items():
            record = progress.records.get(identities[0])
            if stall.cut is None or record is None or record.cut is None or record.step is None:
                continue
            if all(map(progress.follows_another, identities)):
                continue
            cut, backward = record.cut
            names = progress.names()
            starved = _few([names[identity] for identity in identities])
            story = [
                *_cut_at(cut),
                at(backward, "backward", "the loss depends on the cut value"),
                at(record.step, "stepped", f"{starved} never had a gradient"),
            ]
            message = f"no gradient reaches {starved}"
            site = cut.switch or cut.site
            is_chosen = cut.explicit and syntax.is_optional_for(site, backward)
            yield self.finding(site, message, story, fix_for(cut)), is_chosen

    def parameters(self) -> list[Stalled]:
        groups = self._groups()
        names = self._progress.names() if groups else {}
        found = []
        for stall, identities in groups.items():
            order = {identity: number for number, identity in enumerate(reversed(names))}
            listed = [names[identity] for identity in sorted(identities, key=order.__getitem__)]
            why = _WHY[stall.cause].format(stall.cut.cause if stall.cut else "")
            places = (
                _cut_at(stall.cut) if stall.cut else [stall.site and at(stall.site, stall.cause)]
            )
            locations = [place for place in places if place]
            found.append(Stalled(cause=stall.cause, reason=why, names=listed, locations=locations))
        return found

    def crash(self, crash: Crash) -> None:
        operation = crash.operation
        if "does not require grad and does not have a grad_fn" in crash.message:
            for cut in [cut for value in operation.inputs for cut in value.cuts[:1]]:
                self._report(cut, operation.site, "it raised: the loss does not require grad")
        elif "can't optimize a non-leaf" in crash.message:
            given = [a for v in operation.inputs if v.sort is not Sort.MODULE for a in v.arrays()]
            if any(array.layout and array.layout.is_leaf is False for array in given):
                for site, leaf, stored in self._stored.values():
                    self._report_orphan(site, leaf, stored, at(operation.site, "raised"))
