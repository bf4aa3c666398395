"""Something meant to train gets no gradient because of a conversion."""

from __future__ import annotations

from collections.abc import Iterator

from ..._fixes import edits
from ..._model.allocations import Notes
from ..._model.events import Backward, Crash, Keep, Observation, Operation, Step
from ..._model.origins import Cut
from ..._model.source import Kind, Site
from ..._model.values import Sort, Value
from ..._model.verdicts import Gradient
from ..._report.model import Finding, Location
from ..base import Rule, at

MAX_TRACKED = 4096


def _fix(cut: Cut) -> edits.Fix:
    site, source = cut.site, cut.source
    if source.kind in (Kind.DISPLAY, Kind.COMPREHENSION) or cut.from_container:
        torch = edits.module_name(site, "torch")
        return edits.replace(site, f"{torch}.stack({source.code})", needs="torch")
    if site.target is not None and site.target.text == "math":
        return edits.replace(site.target, edits.module_name(site, "torch"), needs="torch")
    if cut.left_torch:
        return edits.Fix(
            f"keep `{source.text}` a tensor all the way, with torch operations and torch.stack"
        )
    return edits.replace(site, edits.operand(source))


class GradCut(Rule):
    name = "grad-cut"
    tensors_only = True

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._converted = Notes[tuple[Site, Value]]()
        self._since_step: dict[Site, tuple[Cut, Site]] = {}
        self._starved: dict[int, tuple[Cut, Site, Site]] = {}  # by parameter
        self._fed: set[int] = set()
        self._unflagged: dict[int, tuple[Site, Value]] = {}
        self._stored: dict[int, tuple[Site, Value, Site]] = {}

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
            if site is keep.value.site and len(self._stored) < MAX_TRACKED:
                self._stored[leaf.layout.edge.number] = site, leaf, keep.site

    def backward(self, backward: Backward) -> None:
        for cut in backward.cuts:
            if cut.explicit and backward.nodes:
                continue
            self._since_step[cut.site] = cut, backward.site
            reached = (
                cut.edge is not None
                and cut.edge.kind == "node"
                and cut.edge.number in backward.nodes
            )
            if not backward.nodes:
                self._report(cut, backward.site, "the loss is a new leaf, so backward ends at once")
            elif cut.added and not reached:
                self._report(cut, backward.site, "this term of the loss is a constant")
        for identity in self._stored.keys() & backward.leaves.keys():
            site, leaf, stored = self._stored.pop(identity)
            if backward.accumulates and (leaf.type == "Parameter" or stored.kind is Kind.BIND):
                self._report_orphan(site, leaf, stored, at(backward.site, "backward"))

    def _report(self, cut: Cut, backward: Site, note: str) -> None:
        story = [at(cut.site, "cut"), at(backward, "backward", note, self.run.stack())]
        self.report(cut.site, f"no gradient reaches `{cut.source.text}`", story, _fix(cut))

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
        for leaf in step.parameters:
            if leaf.has_grad:
                if len(self._fed) < 16 * MAX_TRACKED:
                    self._fed.add(leaf.identity)
                self._starved.pop(leaf.identity, None)
            elif leaf.identity in self._unflagged and not leaf.layout.requires_grad:
                site, value = self._unflagged.pop(leaf.identity)
                story = [
                    at(site, "cut", f"it cleared `requires_grad` on `{value.text}` itself"),
                    at(step.site, "stepped", "the optimizer holds it, and it has no gradient"),
                ]
                fix = edits.replace(site, f"{edits.operand(value.site)}.detach()")
                self.report(site, f"`{value.text}` stopped training", story, fix)
            elif leaf.layout.requires_grad and leaf.identity not in self._fed:
                for cut, backward in self._since_step.values():
                    if leaf.identity in cut.leaves:
                        self._starved[leaf.identity] = cut, backward, step.site
        self._since_step.clear()

    def conclusions(self) -> Iterator[Finding]:
        for cut, backward, step in self._starved.values():
            count = sum(other[0].site is cut.site for other in self._starved.values())
            story = [
                at(cut.site, "cut"),
                at(backward, "backward", "the loss depends on the cut value"),
                at(
                    step,
                    "stepped",
                    f"{count} of its parameters behind the cut never had a gradient",
                ),
            ]
            yield self.finding(
                cut.site, f"no gradient reaches `{cut.source.text}`", story, _fix(cut)
            )

    def crash(self, crash: Crash) -> None:
        operation = crash.operation
        if "does not require grad and does not have a grad_fn" in crash.message:
            for cut in (cut for value in operation.inputs for cut in value.cuts[:1]):
                self._report(cut, operation.site, "it raised: the loss does not require grad")
        elif "can't optimize a non-leaf" in crash.message:
            given = [a for v in operation.inputs if v.sort is not Sort.MODULE for a in v.arrays()]
            if any(array.layout and array.layout.is_leaf is False for array in given):
                for site, leaf, stored in self._stored.values():
                    self._report_orphan(site, leaf, stored, at(operation.site, "raised"))
