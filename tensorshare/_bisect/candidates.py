"""The changes worth trying, from an observed run, likeliest first."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from .._fixes import patching
from .._report.model import Alternative, Edit, Finding, Report
from .._system.paths import is_named_as_a_test
from .trials import Texts

# The other rules are about speed, memory, another device or a misused call.
SHARING_RULES = (
    "write-through",
    "stale-snapshot",
    "lost-write",
    "overlapping-write",
    "readonly-write",
    "dangling-buffer",
    "reinterpreted-bytes",
    "silent-grad-corruption",
    "modified-before-backward",
    "accidental-tie",
    "discarded-result",
    "grad-cut",
    "reused-graph",
    "stale-gradient",
    "never-updated",
)


@dataclass(frozen=True, eq=False)
class Candidate:
    story: Finding
    fix: str
    edits: list[Edit]
    choice: int  # its place among the story's own candidates
    sources: Texts  # what the edits apply to

    @property
    def file(self) -> str:
        return self.edits[0]["file"]

    @property
    def files(self) -> set[str]:
        return {edit["file"] for edit in self.edits}

    @property
    def is_in_a_test(self) -> bool:
        return is_named_as_a_test(self.file)

    def __str__(self) -> str:
        return f"{self.file}:{self.edits[0]['line']}  {self.fix}"


def patched(candidates: Iterable[Candidate], base: Texts) -> dict[str, str]:
    """The files that differ from those on disk. Raises Conflict."""
    candidates = list(candidates)
    texts = dict(base)
    edits = [edit for one in candidates for edit in one.edits]
    sources = {edit["file"]: one.sources[edit["file"]] for one in candidates for edit in one.edits}
    for file, source in sources.items():
        texts[file] = patching.apply(source, [edit for edit in edits if edit["file"] == file])
    return texts


def that_fit_together(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Of two that conflict, the earlier stays."""
    kept: list[Candidate] = []
    for candidate in candidates:
        try:
            patched([*(one for one in kept if one.files & candidate.files), candidate], {})
        except patching.Conflict:
            continue
        kept.append(candidate)
    return kept


def choices_of(story: Finding, report: Report) -> list[Candidate]:
    """Its own fix, and then the others that could end the same sharing."""
    own = Alternative(fix=story["fix"], edits=story.get("edits", []))
    others = (one for one in story.get("alternatives", ()) if one["edits"] != own["edits"])
    return [one for one in _that_apply(story, [own, *others], report) if that_fit_together([one])]


def _that_apply(story: Finding, options: list[Alternative], report: Report) -> list[Candidate]:
    sources = report.get("sources", {})
    every = [Candidate(story, one["fix"], one["edits"], 0, sources) for one in options]
    return [one for one in every if one.edits and one.files <= sources.keys()]


def candidates_in(report: Report) -> list[Candidate]:
    """A story's second choice comes after the next story's first, and tests come last."""
    sources = report.get("sources", {})
    stories = [*report["findings"], *report.get("silenced", ()), *report.get("suspects", ())]
    ranked: dict[str, tuple[float, Candidate]] = {}
    for number, story in enumerate(s for s in stories if s["rule"] in SHARING_RULES):
        own = Alternative(fix=story["fix"], edits=story.get("edits", []))
        every = _that_apply(story, story.get("alternatives") or [own], report)
        every = [one for one in every if not one.file.endswith("]")]
        every.sort(key=lambda one: one.is_in_a_test)
        for choice, one in enumerate(every):
            rank = (number + 1) * (choice + 1.5)
            candidate = Candidate(story, one.fix, one.edits, choice, sources)
            if rank < ranked.get(repr(one.edits), (rank + 1,))[0]:
                ranked[repr(one.edits)] = rank, candidate
    ordered = sorted(ranked.values(), key=lambda pair: (pair[1].is_in_a_test, pair[0]))
    return [candidate for _, candidate in ordered]
