"""Looks for the smallest change with which a failing program passes.

A copy can break sharing that was meant, so a set of changes may fail where a part of it passes, and
halving alone would mislead. So single changes come first, likeliest first. Sets are tried for two
bugs at once, and one that passes is cut down until each of its changes is needed. A change that
makes the program fail in another way may have let it reach a second bug, so that run is observed
in its turn. If the user's code gives no answer, the libraries that it calls are observed too.

A pass is no cure if it comes from training less, so a program that trains is observed once more
with the change. And no result is believed until it has come again, as `confirming.py` describes.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from .._fixes import patching
from .._report.model import Report, empty
from . import confirming
from .candidates import Candidate, candidates_in, patched, that_fit_together
from .trials import NoVerdict, Outcome, Texts, Trials

FIRST_SINGLES = 10  # before any set is tried
PAIRED = 5  # stories whose best changes are tried two at a time
FOLLOWED = 2  # other failures that are observed, at each depth
MAX_DEPTH = 3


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
        self.stop_training: list[list[Candidate]] = []  # the program passed, by training less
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
        while proof is None and self._trials.include_libraries_of(self.observed):
            wider = self._trials.run("observing the libraries too", {}, observe=True)
            self.observed = wider.report or empty()
            proof = self._explore(Proof([], {}), wider, 1)
        if proof is not None:
            self._confirm(proof)
        return proof

    @property
    def untried(self) -> int:
        """How many single changes are left."""
        judged = itertools.chain(self.ruled_out, self.unconfirmed, *self.stop_training)
        tried = [one.edits for one in judged]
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
        for every in sets:
            changes = self._less_what_stops_training(every)
            while changes and self._passes(changes, base):
                needed = self._cut_down(changes, base)
                proof = Proof([*base.changes, *needed], patched(needed, base.texts))
                if self._trains_as_much(proof):
                    return proof
                self.stop_training.append(needed)
                changes = self._less_what_stops_training(changes)
        return None

    def _less_what_stops_training(self, changes: list[Candidate]) -> list[Candidate]:
        harmful = [one.edits for group in self.stop_training for one in group]
        return [one for one in changes if one.edits not in harmful]

    def _trains_as_much(self, proof: Proof) -> bool:
        """Whether as many tensors of each shape get gradients and steps as without the change."""
        before = Counter(self.observed.get("trained", {}))
        if not before:
            return True
        outcome = self._trials.run("observing what trains with it", proof.texts, observe=True)
        after = Counter((outcome.report or empty()).get("trained", {}))
        return before <= after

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
            if outcome is None or outcome.passed or outcome.symptom in symptoms:
                continue
            if len(symptoms) > FOLLOWED:
                break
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
        shorter = Proof([*base.changes, *later], texts)
        return shorter if self._trains_as_much(shorter) else proof

    def _confirm(self, proof: Proof) -> None:
        self.unconfirmed = proof.changes
        first = self._trials.runs + 1
        for is_changed in confirming.draw_order():
            what = "with the change, again" if is_changed else "as it is, again"
            texts = proof.texts if is_changed else {}
            if self._trials.run(what, texts, expected=is_changed).passed != is_changed:
                self.unconfirmed = []
                change = "one change" if is_changed else "no change"
                raise NoVerdict(f"the program is flaky: with {change}, it both passed and failed")
        runs = f"runs {first} to {self._trials.runs}"
        self._trials.say(
            f"{runs}: with and without the change, in a random order: passes only with it"
        )
