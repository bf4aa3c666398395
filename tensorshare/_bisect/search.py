"""Looks for the smallest change with which a failing program passes.

A copy can break sharing that was meant, so a set of changes may fail where a part of it passes, and
halving alone would mislead. So single changes come first, likeliest first. Sets are tried for two
bugs at once, and one that passes is cut down until each of its changes is needed. A change that
makes the program fail in another way may have let it reach a second bug, so that run is observed
in its turn. No result is believed until it has come again, alternating with the unchanged program.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from .._fixes import patching
from .._report.model import Report, empty
from .candidates import Candidate, candidates_in, patched, that_fit_together
from .trials import Outcome, Texts, Trials

FIRST_SINGLES = 10  # before any set is tried
PAIRED = 5  # stories whose best changes are tried two at a time
FOLLOWED = 2  # other failures that are observed, at each depth
MAX_DEPTH = 3
# A program that passes by chance, at any rate p, must fail twice, and then fail and pass in turn
# this many times. The odds of that are (1 - p) ** 6 * p ** 4, which is at most 1 in 837.
REPEATS = 4


class NoVerdict(Exception):
    """The program passes as it is, or not always alike, so no change can be proved."""


class Proof(NamedTuple):
    changes: list[Candidate]
    texts: Texts


class Search:
    def __init__(self, trials: Trials) -> None:
        self._trials = trials
        self._outcomes: dict[frozenset[tuple[str, str]], Outcome] = {}
        self.observed: Report = empty()
        self.originals: dict[str, str] = {}
        self.ruled_out: list[Candidate] = []
        self.candidates: list[Candidate] = []
        self.unconfirmed: list[Candidate] = []
        self.failure: Outcome | None = None

    def run(self) -> Proof | None:
        """Raises NoVerdict, OutOfRuns and KeyboardInterrupt."""
        first = self._trials.run("observing the program", {}, observe=True)
        self.observed = first.report or empty()
        self.failure = self._outcomes[frozenset()] = self._trials.run("as it is", {})
        if first.passed and self.failure.passed:
            raise NoVerdict("the program passes already, so there is nothing to explain")
        if first.passed or self.failure.passed:
            raise NoVerdict("the program is flaky: with no change, it both passed and failed")
        proof = self._explore(Proof([], {}), first, 1)
        if proof is not None:
            self._confirm(proof)
        return proof

    @property
    def untried(self) -> int:
        """How many single changes are left."""
        tried = [one.edits for one in (*self.ruled_out, *self.unconfirmed)]
        return sum(one.edits not in tried for one in self.candidates)

    def _try(self, changes: list[Candidate], base: Proof) -> Outcome | None:
        """None for changes that do not fit together."""
        try:
            texts = patched(changes, base.texts)
        except patching.Conflict:
            return None
        key = frozenset(texts.items())
        if key not in self._outcomes:
            what = str(changes[0]) if len(changes) == 1 else f"{len(changes)} changes together"
            self._outcomes[key] = self._trials.run(f"also {what}" if base.changes else what, texts)
            if len(changes) == 1 and not base.changes and not self._outcomes[key].passed:
                self.ruled_out += changes
        return self._outcomes[key]

    def _passes(self, changes: list[Candidate], base: Proof) -> bool:
        outcome = self._try(changes, base)
        return outcome is not None and outcome.passed

    def _candidates(self, outcome: Outcome, base: Proof) -> list[Candidate]:
        report = outcome.report or empty()
        sources = report.get("sources", {})
        self.originals |= {file: text for file, text in sources.items() if file not in base.texts}
        found = candidates_in(report)
        if not base.changes:
            known = [one.edits for one in self.candidates]
            self.candidates += [one for one in found if one.edits not in known]
        return found

    def _explore(self, base: Proof, observed: Outcome, depth: int) -> Proof | None:
        """`base` holds the changes so far, with which the program still fails."""
        found = self._candidates(observed, base)
        own = [one for one in found if not one.is_in_a_test]
        proof = self._first_to_pass(self._early_sets(own), base)
        proof = proof or self._behind_another_failure(own[:FIRST_SINGLES], base, depth)
        if proof is None and depth == 1:
            closer = self._trials.run("observing every execution", {}, observe=True, thorough=True)
            if closer.passed:
                raise NoVerdict("the program is flaky: with no change, it both failed and passed")
            found += self._candidates(closer, base)
            own = [one for one in found if not one.is_in_a_test]
            tests = [one for one in found if one.is_in_a_test]
            proof = self._first_to_pass(self._later_sets(own), base)
            proof = proof or self._first_to_pass(self._early_sets(tests), base)
            proof = proof or self._behind_another_failure(tests[:FIRST_SINGLES], base, depth)
            proof = proof or self._first_to_pass(self._later_sets(tests), base)
        return proof

    def _early_sets(self, found: list[Candidate]) -> Iterator[list[Candidate]]:
        yield from ([one] for one in found[:FIRST_SINGLES])
        best = [one for one in found if one.choice == 0]
        yield that_fit_together(one for one in best if "doubts" not in one.story)
        yield that_fit_together(best)

    def _later_sets(self, found: list[Candidate]) -> Iterator[list[Candidate]]:
        yield from ([one] for one in found)
        best = [one for one in found if one.choice == 0]
        yield from map(list, itertools.combinations(best[:PAIRED], 2))
        yield that_fit_together(found)

    def _first_to_pass(self, sets: Iterator[list[Candidate]], base: Proof) -> Proof | None:
        for changes in sets:
            if changes and self._passes(changes, base):
                needed = self._cut_down(changes, base)
                return Proof([*base.changes, *needed], patched(needed, base.texts))
        return None

    def _cut_down(self, changes: list[Candidate], base: Proof) -> list[Candidate]:
        """Leave out ever smaller runs of them, the least likely first."""
        size = len(changes) // 2
        while size:
            end = len(changes)
            while end > 0:
                rest = changes[: max(end - size, 0)] + changes[end:]
                if rest and self._passes(rest, base):
                    changes = rest
                end -= size
            size //= 2
        return changes

    def _behind_another_failure(
        self, tried: list[Candidate], base: Proof, depth: int
    ) -> Proof | None:
        symptoms = {self._outcomes[frozenset(base.texts.items())].symptom}
        for candidate in tried if depth < MAX_DEPTH else ():
            outcome = self._try([candidate], base)
            if outcome is None or outcome.symptom in symptoms or len(symptoms) > FOLLOWED:
                continue
            symptoms.add(outcome.symptom)
            further = Proof([*base.changes, candidate], patched([candidate], base.texts))
            observed = self._trials.run(
                f"observing it with {candidate}", further.texts, observe=True
            )
            proof = self._explore(further, observed, depth + 1)
            if proof is not None:
                return self._without_the_first(proof, further, base)
        return None

    def _without_the_first(self, proof: Proof, further: Proof, base: Proof) -> Proof:
        """The change that led here may have done nothing but alter the failure."""
        first = further.changes[-1]
        later = proof.changes[len(further.changes) :]
        if any(one.file == first.file for one in later):
            old, middle, new = (
                first.sources[first.file],
                further.texts[first.file],
                proof.texts[first.file],
            )
            text = patching.without(old, middle, new)
        else:
            text = first.sources[first.file]
        if text is None:
            return proof
        texts = {**proof.texts, first.file: text}
        if not self._trials.run(f"without {first}", texts).passed:
            return proof
        return Proof([*base.changes, *later], texts)

    def _confirm(self, proof: Proof) -> None:
        self.unconfirmed = proof.changes
        for _ in range(REPEATS):
            if self._trials.run("as it is, again", {}).passed:
                self.unconfirmed = []
                raise NoVerdict("the program is flaky: with no change, it both failed and passed")
            if not self._trials.run("with the change, again", proof.texts).passed:
                self.unconfirmed = []
                raise NoVerdict("the program is flaky: with one change, it both passed and failed")
