"""Something meant to train, or a term of the loss, is cut off from backward."""

from __future__ import annotations

from collections.abc import Iterator

from ..._fixes import edits
from ..._model import syntax
from ..._model.layout import Edge
from ..._model.source import Kind, Site
from ..._model.verdicts import Gradient
from ..._report.model import Finding, Location, Stalled
from ..._trace.allocations import Notes
from ..._trace.events import Backward, Crash, Keep, Observation, Operation, Step, Term
from ..._trace.ledger import Ledger
from ..._trace.references import Cause, Cut
from ..._trace.values import Sort, Value
from ..base import Judged, Rule, at, suspect
from . import stalls
from .autograd_errors import NO_GRAPH, NOT_A_LEAF, NOT_AN_INPUT, AutogradErrors
from .cut_fixes import fix_for
from .stalls import cut_at

MAX_TRACKED = 4096
MAX_SCORED = 256


class GradCut(Rule):
    name = "grad-cut"
    tensors_only = True

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._converted = Notes[tuple[Site, Value]]()
        self._errors = AutogradErrors()
        self._spent = -1  # the newest node of the last backward
        self._unflagged: dict[int, tuple[Site, Value]] = {}
        self._stored: dict[int, tuple[Site, Value, Site]] = {}
        self._on_the_way: dict[Site, tuple[Cut, Site]] = {}  # each with the backward of its loss
        self._in_one_term: dict[Site, tuple[Cut, Site, Term]] = {}
        self._scored: tuple[Edge | None, ...] = ()  # of distributions that gave a log-probability
        self._samples: dict[Site, tuple[Cut, Site]] = {}  # that a layer has gone on with

    def gradient_read(self, tensor: Value) -> None:
        self._errors.gradient_read(tensor)

    def operation(self, operation: Operation) -> None:
        self._errors.operation(operation)
        if operation.name == "log_prob" and operation.receiver is not None:
            self._scored = (*self._scored[1 - MAX_SCORED :], operation.receiver.held)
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
        self._errors.keep(keep)
        allocation, layout = keep.value.allocation, keep.value.layout
        converted = self._converted.pop(allocation)
        if converted and keep.handle and layout and not layout.is_leaf:
            site, leaf = converted
            edge = leaf.layout.edge if leaf.layout else None
            if edge and site is keep.value.site and len(self._stored) < MAX_TRACKED:
                self._stored[edge.number] = site, leaf, keep.site

    def _is_constant_term(self, cut: Cut, backward: Backward) -> bool:
        edge = cut.edge
        if not cut.added or cut.cause is Cause.DISCRETE:
            return False
        if cut.is_a_librarys:
            return not cut.weighs and self._is_fresh(cut)
        is_in_the_loss = edge is not None and edge.kind == "node" and edge.number in backward.nodes
        if is_in_the_loss or not self._is_fresh(cut):
            return False
        # A stop-gradient on purpose also acts as a weight or a target, or is another model's.
        return not cut.mixed and (not cut.explicit or not cut.leaves.isdisjoint(backward.leaves))

    def _is_fresh(self, cut: Cut) -> bool:
        """What it cut off was in no earlier loss."""
        return cut.edge is None or cut.edge.kind != "node" or cut.edge.number > self._spent

    def _note_partial_cuts(self, backward: Backward) -> None:
        """Those of tensors that the loss also reaches by another way."""
        for term in backward.terms:
            for cut in term.cuts:
                is_partial = not cut.leaves.isdisjoint(backward.leaves)
                if not is_partial or not self._is_fresh(cut) or cut.cause is Cause.DISCRETE:
                    continue
                if cut.leaves.isdisjoint(term.leaves):
                    self._in_one_term[cut.site] = cut, backward.site, term
        for cut in backward.cuts:
            is_partial = not cut.leaves.isdisjoint(backward.leaves)
            if cut.cause is Cause.SAMPLE and cut.mixed and is_partial and self._is_fresh(cut):
                is_data = cut.is_data or cut.weighs or cut.edge in self._scored
                known, _ = self._samples.get(cut.site, (cut, None))
                self._samples[cut.site] = (
                    cut._replace(is_data=is_data or known.is_data),
                    backward.site,
                )

    def backward(self, backward: Backward) -> None:
        if backward.accumulates:
            self._note_partial_cuts(backward)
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
        story = [*cut_at(cut), at(backward, "backward", note, self.run.stack())]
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

    def judged(self) -> Iterator[Judged]:
        ledger = self.run.ledger()
        yield from self._starved(ledger)
        yield from self._idle_terms(ledger)
        yield from self._unscored_samples()

    def suspects(self) -> list[Finding]:
        return [*super().suspects(), *self._for_trial()]

    def _told(self, cut: Cut, backward: Site, note: str) -> Finding:
        story = [*cut_at(cut), at(backward, "backward", note)]
        message = f"no gradient goes back through `{cut.source.text}`"
        return self.finding(cut.switch or cut.site, message, story, fix_for(cut))

    def _for_trial(self) -> Iterator[Finding]:
        """A cut of one path among several looks like any target's. Only a rerun can tell."""
        for cut, backward in self._on_the_way.values():
            found = self._told(cut, backward, "the loss depends on the cut value")
            yield suspect(found, "its parameters may get their gradient by another path")

    def _idle_terms(self, ledger: Ledger) -> Iterator[Judged]:
        """A term that still has a graph is a constant too, if no step uses what that reaches."""
        for cut, backward, term in self._in_one_term.values():
            reached = list(filter(None, map(ledger.records.get, term.leaves)))
            behind = list(filter(None, map(ledger.records.get, cut.leaves)))
            is_trained = any(site is backward for one in behind for _, site in one.used_from)
            is_used = any(site is backward for one in reached for _, site in one.used_from)
            has_own_loss = all(one.uses for one in reached) or not cut.explicit
            if is_trained and not is_used and has_own_loss and not cut.weighs:
                note = "one term of this loss reaches nothing that is stepped with it"
                yield self._told(cut, backward, note), ""

    def _unscored_samples(self) -> Iterator[Judged]:
        """A sample trains its distribution either through `rsample` or through its `log_prob`."""
        for cut, backward in self._samples.values():
            if not cut.is_data:
                note = "the loss depends on the sample, and has no log-probability"
                yield {**self._told(cut, backward, note), "severity": "warning"}, ""

    def _starved(self, ledger: Ledger) -> Iterator[Judged]:
        for stall, identities in stalls.grouped(ledger).items():
            records = list(filter(None, map(ledger.records.get, identities)))
            step = stalls.latest_step(records[0]) if records else None
            if stall.cut is None or step is None or records[0].cut is None:
                continue
            if all(stalls.follows_another(ledger, record) for record in records):
                continue
            cut, backward = records[0].cut
            starved = stalls.names_of(ledger, records)
            story = [
                *cut_at(cut),
                at(backward, "backward", "the loss depends on the cut value"),
                at(step, "stepped", f"{starved} never had a gradient"),
            ]
            site = cut.switch or cut.site
            found = self.finding(site, f"no gradient reaches {starved}", story, fix_for(cut))
            is_chosen = cut.explicit and syntax.is_optional_for(site, backward)
            doubt = "the program chooses this cut under a condition, as for a warm-up"
            yield found, doubt if is_chosen else ""

    def parameters(self) -> list[Stalled]:
        return stalls.listed(self.run.ledger())

    def crash(self, crash: Crash) -> None:
        operation, known = crash.operation, self.count
        explanation = self._errors.of_a_rebinding(crash, self.run.ledger())
        has_no_path = NO_GRAPH in crash.message or NOT_AN_INPUT in crash.message
        is_left_off = crash.grad_mode_set_at is not None and not crash.is_grad_enabled
        if explanation is None and has_no_path and not is_left_off:
            for cut in [cut for value in operation.inputs for cut in value.cuts[:1]]:
                self._report(cut, operation.site, "it raised: the path ends before its goal")
        elif NOT_A_LEAF in crash.message:
            given = [a for v in operation.inputs if v.sort is not Sort.MODULE for a in v.arrays()]
            if any(array.layout and array.layout.is_leaf is False for array in given):
                for site, leaf, stored in self._stored.values():
                    self._report_orphan(site, leaf, stored, at(operation.site, "raised"))
        if explanation is None and self.count == known:
            explanation = self._errors.otherwise(crash)
        if explanation is not None:
            self.report(*explanation)
