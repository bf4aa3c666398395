"""Sorts the divergences of a run into findings and ranked suspects, one for each bug."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..._model.allocations import Allocation
from ..._model.divergences import Divergence, forks
from ..._model.origins import Origin
from ..._model.source import Site
from ..._report.model import Finding
from ..base import finding
from . import remedies, signs, stories
from .signs import STALE_SNAPSHOT, WRITE_THROUGH, Reading

MAX_SUSPECTS = 50


class Judged(NamedTuple):
    divergence: Divergence
    reading: Reading
    sizes: dict[Allocation, int]  # the bytes read, of each allocation that the same copy would save

    @property
    def rule(self) -> str:
        sign = self.reading.unanswered or next(iter(self.reading.harm), None)
        d = self.divergence
        kept_before = any(step.clock <= d.write.clock for step in forks(d.reader))
        if not kept_before and forks(d.writer):
            return WRITE_THROUGH
        return sign.rule if sign and forks(d.writer) else STALE_SNAPSHOT

    @property
    def fault(self) -> Origin | None:
        return next(iter(remedies.ranked_forks(self.divergence, self.rule == WRITE_THROUGH)), None)

    @property
    def rank(self) -> tuple[bool, bool, int, int]:
        d = self.divergence
        return self.reading.unanswered is not None, d.failed, self.reading.weight, -d.write.clock


def judge(divergences: Sequence[Divergence]) -> tuple[list[Judged], list[Judged]]:
    """The findings, and the suspects. Those that one copy would cure are one bug."""
    judged = [Judged(one, signs.read(one), {}) for one in divergences]
    judged.sort(key=lambda one: one.rank, reverse=True)
    found: list[Judged] = []
    suspects: list[Judged] = []
    cures: dict[Site, Judged] = {}
    harmed: set[object] = set()
    for one in judged:
        d, fault = one.divergence, one.fault
        is_finding = one.reading.unanswered is not None
        between = {step.site for step in forks((*d.writer, *d.reader))}
        cured = between & cures.keys()
        for site in cured:
            cures[site].sizes.setdefault(d.allocation, d.read.layout.bytes)
        if cured or (is_finding and harmed & {d.allocation, d.write.site}):
            continue
        one.sizes[d.allocation] = d.read.layout.bytes
        cures.setdefault(fault.site if fault else d.read.site, one)
        if is_finding:
            harmed.update(
                (d.allocation, d.write.site) if one.rule == WRITE_THROUGH else [d.allocation]
            )
        (found if is_finding else suspects).append(one)
    return found, suspects[:MAX_SUSPECTS]


def told(judged: Judged) -> Finding:
    d, reading, rule = judged.divergence, judged.reading, judged.rule
    blames_writer = rule == WRITE_THROUGH
    fault, fix = remedies.fix_for(d, blames_writer)
    sign = reading.unanswered
    places = stories.story(d, fault, blames_writer, sign.says if sign else "", judged.sizes)
    site = d.write.site if blames_writer or fault is None else fault.site
    message = stories.message(d, fault, blames_writer)
    result = finding(rule, "error" if sign else "hint", site, message, places, fix)
    result["signs"] = [sign.name for sign in reading.harm]
    if sign is None:
        reasons = [f"{sign.name}: {sign.says}" for sign in reading.intent]
        result["doubts"] = reasons if reading.harm else ["no sign of harm", *reasons]
        result["weight"] = reading.weight + 100 * d.failed
    return result
