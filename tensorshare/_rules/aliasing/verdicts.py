"""Sorts the divergences of a run into findings and ranked suspects, one for each bug."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from ..._fixes import edits
from ..._fixes.edits import Fix
from ..._fixes.reviewing import reviewed
from ..._model.source import Site
from ..._report.model import Alternative, Finding
from ..._trace.divergences import Divergence, forks
from ..._trace.references import Reference
from ..base import finding
from ..devices.crossings import crossing_in
from . import remedies, sides, signs, stories
from .signs import STALE_SNAPSHOT, WRITE_THROUGH, Reading, Scope

_HOW_TO_DECLARE = (
    'if that is meant, end the function\'s name with `_`, or write "in place" in its docstring'
)
MAX_CURED = 12  # that add their own edits to those of a story


class Judged(NamedTuple):
    divergence: Divergence
    reading: Reading
    cured: list[Judged]  # the other divergences that it would end

    @property
    def rule(self) -> str:
        sign = self.reading.unanswered or next(iter(self.reading.harm), None)
        d = self.divergence
        if not forks(sides.before_the_change(d)) and forks(d.writer):
            return WRITE_THROUGH
        if self.reading.unanswered is None and sides.was_kept_to_be_read(d):
            return STALE_SNAPSHOT
        return sign.rule if sign and forks(d.writer) else STALE_SNAPSHOT

    @property
    def fault(self) -> Reference | None:
        return next(iter(remedies.ranked_forks(self.divergence, self.rule == WRITE_THROUGH)), None)

    @property
    def is_contradicted(self) -> bool:
        sign = self.reading.unanswered
        return sign is not None and (sign.scope > Scope.WRITE or self.divergence.failed)

    @property
    def rank(self) -> tuple[bool, bool, bool, int, int]:
        d, reading = self.divergence, self.reading
        is_finding = reading.unanswered is not None
        return is_finding, d.failed, self.is_contradicted, reading.weight, -d.write.clock


def _covers(cure: Judged, other: Judged) -> bool:
    """A suspect does not stand for another that has a lasting keep of its own."""
    if cure.reading.unanswered is not None:
        return True
    told = {step.site for step in (*cure.divergence.writer, *cure.divergence.reader)}
    return all(step.site in told for step in sides.lasting_keeps(other.divergence))


@lru_cache(maxsize=1)
def judge(divergences: tuple[Divergence, ...], clock: int) -> tuple[list[Judged], list[Judged]]:
    """The findings, and the suspects. Those that one copy would cure are one bug.

    The signs also look at what came later, so an answer holds only until the `clock` moves on.
    """
    judged = [Judged(one, signs.read(one), []) for one in divergences]
    judged.sort(key=lambda one: one.rank, reverse=True)
    found: list[Judged] = []
    suspects: list[Judged] = []
    cures: dict[Site, Judged] = {}
    harmed: dict[object, Judged] = {}
    for one in judged:
        d, fault = one.divergence, one.fault
        is_finding = one.reading.unanswered is not None
        between = {step.site for step in forks((*d.writer, *d.reader))}
        same = [cure for site, cure in cures.items() if site in between and _covers(cure, one)]
        if is_finding and not same:
            same = [harmed[key] for key in (d.allocation, d.write.site) if key in harmed][:1]
        if same:
            same[0].cured.append(one)
            continue
        cures.setdefault(fault.site if fault else d.read.site, one)
        if is_finding:
            harmed[d.allocation] = one
            if one.rule == WRITE_THROUGH:
                harmed[d.write.site] = one
        (found if is_finding else suspects).append(one)
    return found, suspects


def _alternatives(judged: Judged) -> list[Alternative]:
    found: dict[str, Alternative] = {}
    for one in (judged, *judged.cured[:MAX_CURED]):
        for fix in remedies.alternatives(one.divergence, one.rule == WRITE_THROUGH):
            if fix is not None and fix.edits:
                found.setdefault(repr(fix.edits), Alternative(fix=fix.text, edits=list(fix.edits)))
    return list(found.values())


def _own_fix(judged: Judged, every: list[Judged]) -> tuple[Reference | None, Fix]:
    """The fork at fault in one of a bug's divergences, and its cure."""
    d = judged.divergence
    blames_writer = judged.rule == WRITE_THROUGH
    one_write = all(other.divergence.write.site is d.write.site for other in every)
    fault, fix = remedies.fix_for(d, blames_writer, one_write)
    return fault, reviewed(fix)


def _whole_fix(judged: Judged) -> tuple[Reference | None, Fix]:
    """One array may be kept by several ways, as from `reset()` and from `step()`. That is one
    bug, but a copy on one way leaves the others as they were, so each gets its own."""
    every = [judged, *judged.cured]
    fault, fix = _own_fix(judged, every)
    if fault is None or not fix.edits or judged.rule != STALE_SNAPSHOT:
        return fault, fix
    copied = {fault.site}
    for other in judged.cured[:MAX_CURED]:
        is_harmed = other.reading.unanswered is not None and other.rule == STALE_SNAPSHOT
        if not is_harmed or any(step.site in copied for step in remedies.in_time(other.divergence)):
            continue
        fork, further = _own_fix(other, every)
        both = edits.joined(fix, further)
        if fork is not None and both is not None:
            copied.add(fork.site)
            fix = both
    return fault, fix


def _severity(judged: Judged) -> str:
    """An error needs the program to contradict the sharing. A write alone may be meant."""
    if judged.reading.unanswered is None:
        return "hint"
    return "error" if judged.is_contradicted else "warning"


def told(judged: Judged, with_alternatives: bool = False) -> Finding:
    d, reading, rule = judged.divergence, judged.reading, judged.rule
    blames_writer = rule == WRITE_THROUGH
    sign = reading.unanswered
    related = [one.divergence for one in (judged, *judged.cured)]
    fault, fix = _whole_fix(judged)
    says = sign.says if sign else ""
    severity = _severity(judged)
    if severity == "warning" and sides.open_parameters(d):
        says += f"; {_HOW_TO_DECLARE}"
    transfer = next(filter(None, map(crossing_in, related)), None)
    if sign and transfer and not transfer.is_doubtful:
        says += f"; a GPU hides this, since `{transfer.site.text}` copies there"
    places = stories.story(d, fault, blames_writer, says)
    site = d.write.site if blames_writer or fault is None else stories.place_of(fault)
    message = stories.message(d, fault, blames_writer)
    result = finding(rule, severity, site, message, places, fix)
    result["signs"] = [sign.name for sign in reading.harm]
    if with_alternatives:
        result["alternatives"] = _alternatives(judged)
    if sign is None:
        reasons = [f"{sign.name}: {sign.says}" for sign in reading.intent]
        result["doubts"] = reasons if reading.harm else ["no sign of harm", *reasons]
        result["doubts"] += ["the reader may have come from the writer, unseen"] * d.read.is_guess
        result["gist"] = stories.gist(d)
        result["weight"] = reading.weight + 100 * d.failed - 100 * d.read.is_guess
    return result
