"""What an experiment came to, as a report and in the program's own words."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from .._bisect.candidates import Candidate, choices_of, patched
from .._bisect.telling import carried_over
from .._bisect.trials import SUCCESS
from .._fixes import patching
from .._model.outputs import TOKEN, Source
from .._report.columns import elided
from .._report.model import Finding, Report, Trial, by_verdict
from .._report.wording import line_in, plural
from .differences import ADDED, WHOLE, Differences, Position
from .experiment import ENDING, Experiment, Verdict
from .noise import Noise

MAX_QUOTED = 60  # characters of one line of output
CONTEXT_WORDS = 4
_VERDICTS = {
    True: ("matters", "matter"),
    False: ("changes nothing", "change nothing"),
    None: ("has no verdict", "have no verdict"),
}
_COPIES = re.compile(r"copy|clone")


def _around(line: str, word: int, ignored: list[int]) -> str:
    """A short, steady line whole. Of another, the steady words that lead up to this one."""
    words = list(TOKEN.finditer(line))
    if not words or (len(line) <= MAX_QUOTED and not ignored):
        return line
    last = min(word, len(words) - 1)
    first = max([0, last - CONTEXT_WORDS, *(one + 1 for one in ignored if one < last)])
    return elided(line[words[first].start() : words[last].end()], MAX_QUOTED)


def _of_output(position: Position, new: str, noise: Noise) -> str:
    if position.word == ADDED:
        return f"it also prints `{elided(new, MAX_QUOTED)}`"
    old = noise.reference.lines[position.key.test][position.line]
    if position.word == WHOLE:
        return f"it no longer prints `{elided(old, MAX_QUOTED)}`"
    ignored = [one.word for one in noise.positions if one[:2] == position[:2] and one != position]
    before, after = (_around(line, position.word, ignored) for line in (old, new))
    return f"`{before}` becomes `{after}`"


def _more(count: int, noun: str) -> str:
    return f" (and {plural(count - 1, f'more {noun}')})" if count > 1 else ""


def _clauses(differences: Differences, noise: Noise) -> Iterator[str]:
    """One for each source. Of the output it quotes the last line, where results mostly stand."""
    for source in Source:
        own = [position for position in differences if position.key.source is source]
        if not own:
            continue
        key = own[0].key
        old, new = noise.reference.values.get(key, ""), differences[own[0]]
        if source is Source.ENDING:
            yield f"it {new}, and without that it {old}"
        elif source is Source.TEST:
            change = f"goes from {old or 'not run'} to {new or 'not run'}"
            yield f"{key.test} {change}{_more(len(own), 'test')}"
        elif source is Source.OUTPUT:
            lines = {position[:2]: position for position in reversed(own)}
            last = lines[own[-1][:2]]
            yield _of_output(last, differences[last], noise) + _more(len(lines), "line")
        elif source is Source.WEIGHTS:
            yield "the final weights differ"
        else:
            yield f"{key.name} ends with other values{_more(len(own), 'variable')}"


def _name_of(change: Candidate, command: str) -> str:
    what = "a copy" if _COPIES.search(change.fix) else "the fix"
    return f"{what} at {line_in(change.file, change.edits[0]['line'], command)}"


def _with_verdict(
    story: Finding, verdict: Verdict, experiment: Experiment, command: str, context: int
) -> Finding:
    changes = verdict.changes
    names = " and ".join(_name_of(change, command) for change in changes)
    if not verdict.is_repeatable:
        return {**story, "outcome": f"with {names}, the results differ in some runs only"}
    if not verdict.differences:
        where = " on this device" if story["rule"] == "device-dependent" else ""
        return {**story, "matters": False, "outcome": f"{names} changes nothing{where}"}
    clauses = "; ".join(_clauses(verdict.differences, experiment.noise))
    directory = experiment.observed.get("directory", ".")
    diff = ""
    for file, text in patched(changes, {}).items():
        from_the_root = os.path.normpath(os.path.join(directory, file))
        diff += "".join(patching.diff(from_the_root, changes[0].sources[file], text, context))
    edits = {repr(edit): edit for change in changes for edit in change.edits}
    return {
        **story,
        "fix": "; and ".join(change.fix for change in changes),
        "edits": list(edits.values()),
        "matters": True,
        "outcome": f"with {names}, {clauses}",
        "diff": diff,
    }


def _summary(stories: list[Finding]) -> str:
    if not stories:
        return "the run has no finding and no suspect to try"
    verdicts = [story.get("matters") for story in stories]
    counts = ((verdicts.count(verdict), words) for verdict, words in _VERDICTS.items())
    return ", ".join(f"{count:,} {words[count > 1]}" for count, words in counts if count)


def report_of(experiment: Experiment, command: str, stop: str, runs: int, context: int) -> Report:
    """`stop` says why it ended early, if it did. `context` is as for `bisect`."""
    observed = experiment.observed

    def judged(story: Finding) -> Finding:
        verdict = experiment.verdict_on(story)
        if verdict is not None:
            told = _with_verdict(story, verdict, experiment, command, context)
        else:
            why = "no verdict" if choices_of(story, observed) else "it has no fix that can be tried"
            told = {**story, "outcome": why}
        told.pop("alternatives", None)
        return told

    report = carried_over(observed)
    report["findings"] = by_verdict(map(judged, observed["findings"]))
    report["suspects"] = by_verdict(map(judged, observed.get("suspects", ())))
    report["silenced"] = [one.copy() for one in observed.get("silenced", ())]
    for story in report["silenced"]:
        story.pop("alternatives", None)
    report["sources"] = observed.get("sources", {})
    verdict = stop or _summary([*report["findings"], *report["suspects"]])
    report["trial"] = Trial(verdict=verdict, runs=runs)
    report["notices"] = [*report.get("notices", ()), *_notices(experiment)]
    return report


def _notices(experiment: Experiment) -> Iterator[str]:
    noise = experiment.noise
    ending = noise.reference.values.get(ENDING, SUCCESS)
    if ending != SUCCESS:
        yield f"as it is, the program {ending}; `tensorshare bisect` looks for a cure"
    if noise.positions:
        example = next(_clauses(noise.positions, noise))
        count = plural(len(noise.positions), "value")
        yield f"ignored {count} that differed between unchanged runs, where {example}"
