"""Checks each read against the log, and keeps a bounded record of the divergences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..._model.layout import Layout
from ..._model.source import Kind, Site
from ..._trace.allocations import Allocation, How, Past, Stack
from ..._trace.divergences import Divergence, Read, Use, forks, parting, steps_below
from ..._trace.events import Coverage
from ..._trace.references import Call, Link, Reference
from ..._trace.values import Value
from . import log

MAX_KINDS = 600
EXAMPLES = 3  # of each kind: the first two, and the latest
WRITERS = 4  # for one read
Calls = tuple[Call, ...]
# The write, each side's nearest fork, and the read.
Shape = tuple[Site, Site, Site | int, Use, bool]


class Detector:
    def __init__(self, coverage: Coverage, callers: Callable[[], tuple[Stack, Calls]]) -> None:
        self._coverage = coverage
        self._callers = callers
        self._examples: dict[Shape, list[Divergence]] = {}
        self.overflowed = False

    def clear(self) -> None:
        self._examples.clear()

    def divergences(self) -> Sequence[Divergence]:
        return [one for examples in self._examples.values() for one in examples]

    def read(
        self,
        site: Site,
        value: Value,
        use: Use = Use.PLAIN,
        layout: Layout | None = None,
        partner: Reference | None = None,
        copied_at: int = 0,
    ) -> None:
        """A plain read is checked against the writes that its tag has not met yet."""
        allocation, origin = value.allocation, value.origin
        layout = layout or value.layout
        if allocation is None or not allocation.log or origin is None or layout is None:
            return
        tag = origin.tag or origin
        latest = allocation.log[-1].clock
        after = tag.checked if use is Use.PLAIN else 0
        if latest <= after:
            return
        if partner is not None:
            after = _parted_at(origin, partner)
        missed = log.missed(allocation, origin, layout, after)
        if partner is not None and use is Use.PAIRED:
            # A write on the reader's own side of the pair is the partner's to tell of.
            depth = parting(origin, partner).depth
            missed = [past for past in missed if parting(origin, past.origin).depth <= depth]
        is_guess = not missed and partner is None and tag.link is Link.GUESS
        if is_guess and tag.parent is not None:
            missed = log.missed(allocation, tag.parent, layout, after)
        is_whole = tag.layout is None or tag.layout.region == layout.region
        if is_whole and (missed or partner is None):
            tag.checked = latest
        if not missed:
            return
        stack, calls = self._callers()
        asserts = _is_in_an_assertion(site)
        clock = self._coverage.clock
        read = Read(
            site=site,
            origin=origin,
            layout=layout,
            clock=clock,
            use=use,
            text=value.text,
            stack=stack,
            partner=partner,
            in_assertion=asserts,
            copied_at=copied_at,
            latest_write=latest,
            is_guess=is_guess,
            calls=calls,
            places=tuple(one for one in (origin.block.places or {}).values() if one.key % 2),
        )
        by_site = {past.site: past for past in reversed(missed)}
        for past in sorted(by_site.values(), key=lambda past: -past.clock)[:WRITERS]:
            self.record(allocation, past, read)

    def record(self, allocation: Allocation, write: Past, read: Read) -> None:
        writer = write.origin.tag or write.origin
        reader = read.origin.tag or read.origin
        # Entries that one statement kept may have come by several ways, and each needs its cure.
        read_by = reader.way if read.use is Use.COLLECTED else reader.site
        kind = write.site, writer.site, read_by, read.use, read.is_guess
        examples = self._examples.get(kind)
        if examples is None:
            if len(self._examples) >= MAX_KINDS * (1 if read.use is Use.PLAIN else 2):
                self.overflowed = True
                return
            examples = self._examples[kind] = []
        found = Divergence(allocation, write, read)
        tops = _top_forks(found)  # which fixes both ways, before a long lineage can be shortened
        for number, old in enumerate(examples):
            if _top_forks(old) == tops:
                if max(old.write.clock, old.read.clock) < write.clock or read.use is Use.ASSERTED:
                    examples[number] = found
                return
        examples[EXAMPLES - 1 :] = [found]
        for step in found.writer:
            step.site.seen.heard = step.slot

    def refetched(self, allocation: Allocation, write: Past, store: Reference, parts: int) -> None:
        """A statement that updates parts of a store has run more often than there are parts.

        Then it has met its own work again, whether or not sampling saw that.
        """
        if write.how is not How.STORE and self._coverage.executions(write.site) > 2 * parts:
            read = Read(write.site, store, write.layout, write.clock, Use.REFETCHED)
            self.record(allocation, write, read)

    def failed_at(self, lines: set[tuple[str, int]], since: int) -> None:
        """An assertion has failed, in a statement on these lines."""
        for examples in self._examples.values():
            for number, one in enumerate(examples):
                site = one.read.site
                own = range(site.statement[0], site.statement[2] + 1)
                here = any((site.source.label, line) in lines for line in own)
                if here and one.read.in_assertion and one.read.clock >= since:
                    examples[number] = replace(one, failed=True)


def _is_in_an_assertion(site: Site) -> bool:
    while site.parent is not None and site.parent.kind < Kind.BIND:
        site = site.parent
    names = site.name, site.target.name if site.target else "", site.function.rpartition(".")[2]
    return site.is_assertion or any(name.lstrip("_").startswith("assert") for name in names)


def _parted_at(one: Reference, other: Reference) -> int:
    common = parting(one, other)
    firsts = [fork for end in (one, other) for fork in forks(steps_below(common, end))[:1]]
    return min((fork.clock for fork in firsts), default=1 << 62)


def _top_forks(divergence: Divergence) -> tuple[Reference, ...]:
    """The references between which the two sides part."""
    sides = forks(divergence.writer)[:1], forks(divergence.reader)[:1]
    return divergence.common, *sides[0], *sides[1]
