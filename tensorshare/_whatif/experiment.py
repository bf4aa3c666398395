"""Tries the fix of each finding and suspect, and sees whether the results change.

Most fixes change nothing, so all that fit together are tried in one run, and only a group that
changes something is halved. If neither half does, the changes matter together, and those that are
not needed for that are dropped one by one.

A difference counts once it has come in three runs with the change, and in no run without it. One of
those is made in between, and one at the very end, since a clock in the output moves on slowly.
"""

from __future__ import annotations

from typing import NamedTuple

from .._bisect.candidates import Candidate, choices_of, patched, that_fit_together
from .._bisect.trials import SUCCESS, NoVerdict, Outcome, Texts, Trials
from .._fixes import patching
from .._model.outputs import Key, Source, has_figures
from .._report.model import Finding, Report, empty
from .._report.wording import plural
from .differences import Differences, Run, between
from .noise import ENDS_DIFFERENTLY, Noise

REPEATS = 2  # of a run whose results differ
MAX_CHOICES = 3  # fixes of one story, of which the first that does not break the program counts
ENDING = Key(Source.ENDING)
_TOO_MUCH = "too much differs between unchanged runs to tell"


class Verdict(NamedTuple):
    changes: list[Candidate]  # several, if they matter only together
    differences: Differences
    is_repeatable: bool = True


class Experiment:
    def __init__(self, trials: Trials) -> None:
        self._trials = trials
        self._choices: dict[str, list[Candidate]] = {}  # by the edits of the first
        self._code: set[str] = set()
        self._verdicts: dict[str, Verdict] = {}
        self.observed: Report = empty()
        self.noise = Noise(Run({}, {}))

    @property
    def stories(self) -> list[Finding]:
        return [*self.observed["findings"], *self.observed.get("suspects", ())]

    @property
    def untried(self) -> int:
        return len(self._choices) - len(self._verdicts)

    def verdict_on(self, story: Finding) -> Verdict | None:
        """As it stands after all the unchanged runs so far."""
        choices = choices_of(story, self.observed)
        verdict = self._verdicts.get(repr(choices[0].edits)) if choices else None
        return verdict and verdict._replace(differences=self.noise.without(verdict.differences))

    def run(self) -> None:
        """Raises NoVerdict, OutOfRuns and KeyboardInterrupt."""
        self._try_stories_of("observing the program")
        while not self._has_an_answer() and self._trials.include_libraries_of(self.observed):
            self._try_stories_of("observing the libraries too")

    def _has_an_answer(self) -> bool:
        verdicts = filter(None, map(self.verdict_on, self.stories))
        return any(verdict.differences for verdict in verdicts)

    def _try_stories_of(self, what: str) -> None:
        """Those of a new observed run that have not been tried."""
        observed = self._trials.run(what, {}, observe=True)
        self.observed = observed.report or empty()
        self._tell(what, f"{observed.ending}, {self._counted()}")
        for story in self.stories:
            if choices := choices_of(story, self.observed)[:MAX_CHOICES]:
                self._choices.setdefault(repr(choices[0].edits), choices)
        left = [choices[0] for key, choices in self._choices.items() if key not in self._verdicts]
        if not left:
            return
        self._note_code()
        self._take_reference(observed)
        self._run_unchanged()
        while left:
            group = that_fit_together(left)
            left = [change for change in left if change not in group]
            self._judge(group)
        self._run_unchanged()

    def _counted(self) -> str:
        findings, suspects = self.observed["findings"], self.observed.get("suspects", [])
        return f"{plural(len(findings), 'finding')} and {plural(len(suspects), 'suspect')}"

    def _tell(self, what: str, how: str) -> None:
        self._trials.say(f"run {self._trials.runs}: {what}: {how}")

    def _note_code(self) -> None:
        """The lines that a change removes or adds."""
        for change in (change for choices in self._choices.values() for change in choices):
            for file, text in patched([change], {}).items():
                both = map(patching.lines_of, (change.sources[file], text))
                old, new = ({line.strip() for line in lines} for lines in both)
                self._code |= old ^ new

    def _run(self, what: str, texts: Texts) -> tuple[Outcome, Run]:
        outcome = self._trials.run(what, texts)
        assert outcome.results is not None
        return outcome, Run.of(outcome.results, self._code)

    def _take_reference(self, observed: Outcome) -> None:
        outcome, run = self._run("as it is", {})
        self._tell("as it is", outcome.ending)
        printed = (line for lines in run.lines.values() for line in lines)
        if list(run.values) == [ENDING] and not any(map(has_figures, printed)):
            self._trials.note_variables()
            what = "it prints no figures, so its final arrays are noted"
            outcome, run = self._run(what, {})
            self._tell(what, outcome.ending)
        if outcome.has_hung:
            raise NoVerdict("the program does not end within the time limit")
        if outcome.ending != observed.ending and not observed.has_hung:
            raise NoVerdict(f"{_TOO_MUCH}: {ENDS_DIFFERENTLY}")
        self.noise = Noise(run)

    def _run_unchanged(self) -> None:
        self.noise.hear(self._run("as it is, again", {})[1])
        count = len(self.noise.positions)
        self._tell("as it is, again", f"ignoring {plural(count, 'value')}" if count else "the same")
        if doubt := self.noise.doubt():
            self._verdicts.clear()
            raise NoVerdict(f"{_TOO_MUCH}: {doubt}")

    def _try(self, changes: list[Candidate], again: bool = False) -> Differences:
        what = str(changes[0]) if len(changes) == 1 else f"{len(changes)} changes together"
        what = f"again {what}" if again else what
        run = self._run(what, patched(changes, {}))[1]
        found = self.noise.without(between(self.noise.reference, run))
        self._tell(what, "the results differ" if found else "changes nothing")
        return found

    def _judge(self, group: list[Candidate]) -> bool:
        """Whether any of them matters."""
        found = self._try(group)
        if not found:
            self._verdicts |= {repr(change.edits): Verdict([change], {}) for change in group}
            return False
        if len(group) == 1:
            verdict = self._confirmed(*self._least_harmful(group[0], found))
        else:
            middle = len(group) // 2
            if any([self._judge(group[:middle]), self._judge(group[middle:])]):
                return True
            if not self.noise.without(found):
                return False
            verdict = self._confirmed(*self._cut_down(group, found))
        judged = group if len(group) == 1 else verdict.changes
        self._verdicts |= {repr(change.edits): verdict for change in judged}
        return bool(verdict.differences)

    def _breaks(self, found: Differences) -> bool:
        ended = self.noise.reference.values[ENDING]
        return ended == SUCCESS and any(position.key == ENDING for position in found)

    def _least_harmful(
        self, change: Candidate, found: Differences
    ) -> tuple[list[Candidate], Differences]:
        """A program that fails with a fix may only show that the fix is a poor one."""
        others = self._choices[repr(change.edits)][1:] if self._breaks(found) else []
        for other in others:
            differences = self._try([other])
            if not self._breaks(differences):
                return [other], differences
        return [change], found

    def _cut_down(
        self, group: list[Candidate], found: Differences
    ) -> tuple[list[Candidate], Differences]:
        for change in group[::-1]:
            rest = [other for other in group if other is not change]
            if len(rest) > 1 and (differences := self._try(rest)):
                group, found = rest, differences
        return group, found

    def _confirmed(self, changes: list[Candidate], found: Differences) -> Verdict:
        """A copy takes time, so a time counts only if it is the same in each of these runs."""
        if found:
            self._run_unchanged()
        met = dict(found)
        for _ in range(REPEATS):
            found = self.noise.without(found)
            again = self._try(changes, again=True) if found else {}
            met |= again
            found = {
                position: text
                for position, text in found.items()
                if position in again
                if again[position] == text or not self.noise.is_incidental(position)
            }
        is_only_noise = all(map(self.noise.is_incidental, self.noise.without(met)))
        return Verdict(changes, found, is_repeatable=bool(found) or is_only_noise)
