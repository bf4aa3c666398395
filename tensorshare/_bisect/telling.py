"""What a search came to, as a report."""

from __future__ import annotations

import os

from .._fixes import patching
from .._report.model import Bisection, Edit, Finding, Location, Report, empty
from .candidates import SHARING_RULES, Candidate
from .search import Proof, Search

_CARRIED_OVER = ("directory", "versions", "notices", "internal_errors")


def _as_on_disk(place: Location, change: Candidate, originals: dict[str, str]) -> Location:
    """A second bug was seen in text that had the first one's change in it."""
    original, seen = originals.get(place["file"]), change.sources.get(place["file"])
    if original is None or seen is None or original == seen:
        return place
    line = patching.old_line(original, seen, place["line"])
    end_line = line + place.get("end_line", place["line"]) - place["line"]
    return {**place, "line": line, "end_line": end_line, "statement": [line, line]}


def _edits(proof: Proof, originals: dict[str, str]) -> list[Edit]:
    """They give exactly the texts that were run."""
    if all(change.sources[change.file] == originals[change.file] for change in proof.changes):
        unique = {repr(edit): edit for change in proof.changes for edit in change.edits}
        return list(unique.values())
    pairs = proof.texts.items()
    return [
        edit for file, text in pairs for edit in patching.edits_between(file, originals[file], text)
    ]


def _finding(proof: Proof, originals: dict[str, str]) -> Finding:
    """One for all its changes, since none of them is proved alone."""
    first = proof.changes[0].story
    stories = {id(change.story): change for change in proof.changes}.values()
    places = [
        _as_on_disk(p, change, originals) for change in stories for p in change.story["locations"]
    ]
    finding: Finding = {
        "rule": first["rule"],
        "severity": "error",
        "message": "; and ".join(change.story["message"] for change in stories),
        "locations": places,
        "primary": first.get("primary", 0),
        "fix": "; and ".join(change.fix for change in proof.changes),
        "edits": _edits(proof, originals),
        "proven": True,
    }
    if "tests" in first:
        finding["tests"] = first["tests"]
    return finding


def carried_over(observed: Report) -> Report:
    """What the observed run says of itself."""
    report = empty()
    report.update({key: value for key, value in observed.items() if key in _CARRIED_OVER})  # type: ignore[typeddict-item]
    return report


def report_of(search: Search, proof: Proof | None, verdict: str, runs: int, context: int) -> Report:
    """`context` is the number of unchanged lines around each change in the diff."""
    report = carried_over(search.observed)
    bisection = Bisection(
        verdict=verdict,
        runs=runs,
        ruled_out=[str(one) for one in search.ruled_out],
        untried=0 if proof else search.untried,
        diff="",
    )
    report["bisection"] = bisection
    notices = report.setdefault("notices", [])
    for changes in search.stop_training:
        listed = "; and ".join(map(str, changes))
        notices.append(f"this makes it pass, but is no cure, as a tensor stops training: {listed}")
    if proof is None:
        notices += [
            f"it passed with this, which is not confirmed: {one}" for one in search.unconfirmed
        ]
        others = [f for f in search.observed["findings"] if f["rule"] not in SHARING_RULES]
        for rule in dict.fromkeys(one["rule"] for one in others if one["severity"] != "hint"):
            notices.append(f"`tensorshare explain` has a finding of another kind: {rule}")
        return report
    originals = search.originals
    finding = _finding(proof, originals)
    report["findings"] = [finding]
    named = [*proof.texts, *(place["file"] for place in finding["locations"])]
    report["sources"] = {file: originals[file] for file in named if file in originals}
    for file, text in proof.texts.items():
        from_the_root = os.path.normpath(os.path.join(report.get("directory", "."), file))
        bisection["diff"] += "".join(patching.diff(from_the_root, originals[file], text, context))
    return report
