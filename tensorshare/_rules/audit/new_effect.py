"""`new-effect`: what this run does, and the run that was saved as its baseline did not.

An effect is known by its function and its subject. A divergence is known by the statements that
take part in it, and is new if one of them took part in none: a dropped copy makes a new fork, and
an operation that has become one in place makes a new write. No sign is asked.

One slip has many consequences, since each caller passes the effect on. So all that is new about
one allocation, or about one statement, is one finding.

That the baseline lacks something is weak evidence where its run only sampled: in the later turns of
a loop, and inside the library under a large suite, whose audit is **partial**. What is seen there
varies with addresses and with the order of the tests. So there it takes an edit to the code
concerned, and without one what is new is only a suspect.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from ..._fixes.edits import Fix
from ..._model.effects import EffectKind
from ..._model.source import Site, Source
from ..._report import effects
from ..._report.known import Known
from ..._report.model import EffectRow, Finding, Location, Statements
from ..._trace.divergences import Divergence, forks
from ..._trace.effects import UNKNOWN_CASE, Sighting
from ..._trace.references import Link, Reference
from ..aliasing import verdicts
from ..base import Judged, Rule, at, maybe_at

MAX_ADDED = 16  # places, besides those of the story
_IF_MEANT = "or, if this is meant, save the baseline again"
_UNEDITED = "this code is as it was, and the baseline, which only sampled it, may have missed this"
_ROLES = {EffectKind.CHANGES: "written", EffectKind.KEEPS: "kept"}

Statement = tuple[Site, str, str]  # with its role, and its text


def _of_fork(step: Reference) -> Iterator[Statement]:
    if step.link is Link.PARAMETER:
        yield step.site, "received", step.site.name
        if step.call is not None and step.call.site is not None:
            yield step.call.site, "passed", step.call.site.statement_text
    elif step.link is not Link.GUESS:
        yield step.site, "shared", step.site.statement_text


def _statements(d: Divergence) -> list[Statement]:
    """Tests and generated files come and go, so theirs do not count."""
    if d.read.is_guess:
        return []
    found = [statement for step in forks((*d.writer, *d.reader)) for statement in _of_fork(step)]
    if not d.write.is_unseen:
        found.append((d.write.site, "written", d.write.site.statement_text))
    return [statement for statement in found if statement[0].source.is_audited]


@dataclass
class _Novelty:
    ties: set[object]  # its allocations and statements
    divergences: list[Divergence] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)


def _joined(novelties: list[_Novelty]) -> list[_Novelty]:
    groups: list[_Novelty] = []
    for novelty in novelties:
        related = [group for group in groups if group.ties & novelty.ties]
        if not related:
            groups.append(novelty)
            continue
        first, *others = related
        for other in (*others, novelty):
            first.ties |= other.ties
            first.divergences += other.divergences
            first.statements += other.statements
            first.sightings += other.sightings
        groups = [group for group in groups if not any(group is other for other in others)]
    return groups


def _sentence(sighting: Sighting) -> str:
    function, effect = sighting.function, sighting.effect
    row = EffectRow(
        file=function.source.label,
        function=function.function,
        effect=effect.kind,
        subject=effect.subject,
        public=True,
        parts=[effect.part],
        holders=[effect.holder],
    )
    return f"`{function.function}` now {effects.sentence(row)}"


def _places_of(sighting: Sighting) -> list[Location | None]:
    site, kind = sighting.effect.site, sighting.effect.kind
    return [at(sighting.function, "new", _sentence(sighting)), maybe_at(site, _ROLES.get(kind, ""))]


class NewEffect(Rule):
    name = "new-effect"
    severity = "warning"
    known: Known | None = None  # the session sets these three under `audit`
    edited: Collection[tuple[Source, str]] = ()  # functions whose code the baseline does not have
    sightings: Collection[Sighting] = ()

    def statements(self) -> Statements:
        """All that take part in a divergence, as a baseline has them."""
        found: Statements = {}
        for d in self.run.divergences():
            for site, role, text in _statements(d):
                own = found.setdefault(site.source.label, {}).setdefault(site.function, [])
                own.append(f"{role}: {text}")
        return found

    def judged(self) -> Iterator[Judged]:
        known = self.known
        if known is None:
            return
        for novelty in _joined([*self._of_divergences(known), *self._of_effects(known)]):
            is_sure = self._is_edited(novelty) or self._shows_in_any_run(novelty, known)
            yield self._told(novelty), "" if is_sure else _UNEDITED

    def _is_edited(self, novelty: _Novelty) -> bool:
        sites = [site for d in novelty.divergences for site, _, _ in _statements(d)]
        sites += [sighting.function for sighting in novelty.sightings]
        return any((site.source, site.function) in self.edited for site in sites)

    def _shows_in_any_run(self, novelty: _Novelty, known: Known) -> bool:
        if known.is_partial:
            return any(sighting.is_outermost for sighting in novelty.sightings)
        if any(sighting.case is not UNKNOWN_CASE for sighting in novelty.sightings):
            return True
        return not all(map(self._is_sampled, novelty.divergences))

    def _is_sampled(self, d: Divergence) -> bool:
        sites = [d.read.site, *(site for site, _, _ in _statements(d))]
        return any(map(self.sampler.has_sampled, sites))

    def _of_divergences(self, known: Known) -> Iterator[_Novelty]:
        for d in self.run.divergences():
            new = [
                (site, role, text)
                for site, role, text in _statements(d)
                if not known.has_statement(site.source.label, site.function, f"{role}: {text}")
            ]
            if new:
                ties = {d.allocation.block, *(site.gate for site, _, _ in new)}
                yield _Novelty(ties, divergences=[d], statements=new)

    def _of_effects(self, known: Known) -> Iterator[_Novelty]:
        for sighting in self.sightings:
            if not known.has_effect(sighting):
                site = sighting.effect.site
                ties = {sighting.function, sighting.effect.block, site and site.gate} - {None}
                yield _Novelty(set(ties), sightings=[sighting])

    def _told(self, novelty: _Novelty) -> Finding:
        found = self._of_story(novelty) if novelty.divergences else self._of_call(novelty)
        added = [at(site, "new", f"this is newly {role}") for site, role, _ in novelty.statements]
        added += [place for one in novelty.sightings for place in _places_of(one) if place]
        places = found["locations"]
        most = len(places) + MAX_ADDED
        for place in added:
            if len(places) < most and not any(_says_as_much(old, place) for old in places):
                places.append(place)
        return found

    def _of_story(self, novelty: _Novelty) -> Finding:
        found, suspects = verdicts.judge(tuple(novelty.divergences), self.sampler.clock)
        story = verdicts.told((found or suspects)[0])
        return Finding(
            rule=self.name,
            severity=self.severity,
            message=f"{story['message']}, which is new since the baseline",
            locations=story["locations"],
            primary=story["primary"],
            fix=f"{story['fix']}; {_IF_MEANT}",
            edits=story["edits"],
        )

    def _of_call(self, novelty: _Novelty) -> Finding:
        """The innermost call ends first, and so is the one at fault."""
        first = novelty.sightings[0]
        cure = "keep the graph" if first.effect.kind is EffectKind.CUTS else "make a copy"
        fix = Fix(f"{cure}; {_IF_MEANT}")
        return self.finding(first.function, _sentence(first), _places_of(first), fix)


def _says_as_much(old: Location, new: Location) -> bool:
    is_there = (old["file"], old["statement"]) == (new["file"], new["statement"])
    return is_there and (" now " not in new.get("note", "") or old.get("note") == new["note"])
