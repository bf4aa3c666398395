"""Autograd's in-place error, traced to the line that wrote."""

from __future__ import annotations

import math
import re
from collections import deque

from ..._fixes import edits, writes
from ..._model import syntax
from ..._model.source import Kind, Site
from ..._trace.allocations import Allocation, Past
from ..._trace.events import Crash, Observation, Operation, Step, Write
from ..._trace.values import Sort
from ..base import Rule, at

_VERSIONS = re.compile(r"\[([\d, ]*)\]\].*is at version (\d+); expected version (\d+)", re.S)
_REFUSED = re.compile(r"(leaf Variable|is a view|[Aa] view was created).*in-?place", re.S)


def _out_of_place(site: Site, target: Site | None) -> edits.Fix:
    if site.name == "step":
        return edits.Fix("call step() only after every backward through these parameters")
    store = site.target if site.kind is Kind.UPDATE else site
    if store is not None and store.kind is Kind.STORE_ITEM and target is not None:
        # What the right side read of the target is saved anew by each run of the statement.
        reads = (read for read in site.gate.sites if read.kind is Kind.SUBSCRIPT and read.target)
        own = next(
            (read for read in reads if read.target and read.target.code == target.code), None
        )
        if own is not None:
            return edits.copy_at(own, "torch")
    return (target and writes.out_of_place(site, target, "torch")) or edits.Fix("write to a clone")


def _fix_for(past: Past) -> edits.Fix:
    layouts = (step.layout for step in past.origin.lineage() if step.layout is not None)
    if past.site.name != "step" and any(one.requires_grad and one.is_leaf for one in layouts):
        return edits.Fix("update this parameter only after every backward through it")
    if past.site.name == "step":
        return _out_of_place(past.site, None)
    writer = past.origin.tag or past.origin
    return _out_of_place(past.site, past.target)._replace(parts_at=writer.site)


def _refused_target(operation: Operation) -> Site | None:
    given = (
        (*operation.keywords.values(), *operation.inputs)
        if "out" in operation.keywords
        else operation.inputs
    )
    if operation.site.kind is Kind.UPDATE and operation.site.target is not None:
        place = operation.site.target
        return place.target if place.kind is Kind.STORE_ITEM else place
    return next((value.site for value in given if value.sort is Sort.ARRAY), None)


class ModifiedBeforeBackward(Rule):
    name = "modified-before-backward"
    tensors_only = True

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._recent: deque[Allocation] = deque(maxlen=256)

    def write(self, write: Write) -> None:
        if write.target.allocation is not None:
            self._recent.append(write.target.allocation)

    def step(self, step: Step) -> None:
        self._recent.extend(leaf.allocation for leaf in step.parameters if leaf.allocation)

    def crash(self, crash: Crash) -> None:
        site, versions = crash.operation.site, _VERSIONS.search(crash.message)
        if _REFUSED.search(crash.message):
            story = [at(site, "written", crash.message.partition(". ")[0][:160], self.run.stack())]
            fix = _out_of_place(site, _refused_target(crash.operation))
            if "leaf Variable" in crash.message:
                code = f"with {edits.module_name(site, 'torch')}.no_grad(): {site.statement_text}"
                fix = edits.Fix("put this write in a `with torch.no_grad():` block")
                if syntax.is_alone_on_its_lines(site):
                    fix = edits.replace(site, code, span=site.statement)
            self.report(site, "autograd refused this write in place", story, fix)
        if versions is None:
            return
        shape = tuple(map(int, re.findall(r"\d+", versions[1])))
        now, expected = int(versions[2]), int(versions[3])
        message = "a tensor saved for backward was changed in place"
        for saved in crash.backward.saved if crash.backward else ():
            if saved.layout.shape == shape and saved.version == now:
                first = (past for past in saved.writes if past.version == expected)
                past = next(first, saved.writes[0])
                born = saved.allocation.born
                is_made_here = born.kind is Kind.CALL and born.name != "step"
                steps = [
                    at(born, "made", f"saved by {saved.node}") if is_made_here else None,
                    at(past.site, "written", stack=past.stack),
                    at(site, "backward", f"it found version {now}, and had saved {expected}"),
                ]
                self.report(past.site, message, steps, _fix_for(past))
                return
        guilty = self._by_its_versions(math.prod(shape), expected, now)
        if guilty is not None:
            steps = [at(guilty.site, "written", stack=guilty.stack), at(site, "backward")]
            self.report(guilty.site, message, steps, _fix_for(guilty))
            return
        story = [at(site, "backward", "the write was in a library, or sampling skipped it")]
        self.report(
            site, message, story, edits.Fix("run with --exhaustive or --include to find the write")
        )

    def _by_its_versions(self, size: int, expected: int, now: int) -> Past | None:
        """Older versions of torch hide what was saved. It is in the tightest allocation that
        could hold it, of those that were last written from `expected` up to `now`."""
        fitting = []
        for allocation in reversed(self._recent):
            log = [past for past in allocation.log if past.version is not None]
            first = next((past for past in log if past.version == expected), None)
            if first is not None and (log[-1].version or 0) < now:
                spare = allocation.size - size * first.layout.itemsize
                fitting += [(spare, first)] if spare >= 0 else []
        return min(fitting, key=lambda pair: pair[0])[1] if fitting else None
