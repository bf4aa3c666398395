"""Autograd's in-place error, traced to the line that wrote."""

from __future__ import annotations

import math
import re
from collections import deque

from ..._fixes import edits
from ..._model.events import Crash, Observation, Write
from ..._model.source import Kind, Site
from ..base import Rule, at

_VERSIONS = re.compile(r"\[([\d, ]*)\]\].*is at version (\d+); expected version (\d+)", re.S)
_REFUSED = re.compile(r"(leaf Variable|is a view|[Aa] view was created).*in-?place", re.S)


def _out_of_place(site: Site) -> edits.Fix:
    if site.kind is Kind.UPDATE and site.target is not None and site.target.kind is Kind.NAME:
        between = site.source.segment((*site.target.span[2:], *site.arguments[0].span[:2]))
        name, operator = site.target.code, between.partition("=")[0].strip()
        return edits.replace(site, f"{name} = {name} {operator} {edits.operand(site.arguments[0])}")
    if site.name == "step":
        return edits.Fix("call step() only after every backward through these parameters")
    if site.kind is Kind.CALL and site.name.endswith("_") and site.target is not None:
        rest = site.code[len(site.target.code) :].replace(site.name, site.name[:-1], 1)
        assigns = f"{site.target.code} = " if site.span == site.statement else ""
        return edits.replace(site, assigns + site.target.code + rest)
    store = site.target if site.kind is Kind.UPDATE else site
    if store is not None and store.kind is Kind.STORE_ITEM and store.target is not None:
        name = store.target.code
        reads = (s for s in site.gate.sites if s.kind is Kind.SUBSCRIPT and s.target is not None)
        own = next((read for read in reads if read.target.code == name), None)
        if own is not None:
            return edits.copy_at(own, "torch")
        code = f"{name} = {name}.clone(); {site.source.segment(site.statement)}"
        return edits.replace(site, code, span=site.statement)
    if site.kind is Kind.CALL and site.arguments:
        return edits.copy_at(site.arguments[0], "torch")
    return edits.Fix("write to a clone")


class ModifiedBeforeBackward(Rule):
    name = "modified-before-backward"
    tensors_only = True

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._recent: deque[Write] = deque(maxlen=64)

    def write(self, write: Write) -> None:
        self._recent.append(write)

    def crash(self, crash: Crash) -> None:
        site, versions = crash.operation.site, _VERSIONS.search(crash.message)
        if _REFUSED.search(crash.message):
            story = [at(site, "written", crash.message.partition(". ")[0][:160], self.run.stack())]
            fix = _out_of_place(site)
            if "leaf Variable" in crash.message:
                fix = edits.Fix(
                    f"with {edits.module_name(site, 'torch')}.no_grad(): {site.statement_text}"
                )
                fix = edits.replace(site, fix.text, span=site.statement)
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
                self.report(past.site, message, steps, _out_of_place(past.site))
                return
        for write in reversed(self._recent):  # older versions of torch hide what was saved
            whole = write.target.allocation.size if write.target.allocation else 0
            if (
                write.target.version == expected
                and math.prod(shape) * write.layout.itemsize == whole
            ):
                steps = [at(write.site, "written", stack=write.stack), at(site, "backward")]
                self.report(write.site, message, steps, _out_of_place(write.site))
                return
        story = [at(site, "backward", "the write was in a library, or sampling skipped it")]
        self.report(
            site, message, story, edits.Fix("run with --exhaustive or --include to find the write")
        )
