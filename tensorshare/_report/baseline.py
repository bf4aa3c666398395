"""Which findings a saved report has already, wherever their lines and their checkout now are.

A finding's identity is its rule, its file as seen from the project's root, its function and the
text of its statement. Each saved finding excuses one new one, so a pasted copy of a bug is new.
"""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from typing import NamedTuple

from .model import (
    COLLECTION,
    NEW_EFFECT,
    Finding,
    Location,
    Report,
    is_absolute,
    primary,
    was_cut_short,
)

_CELL = re.compile(r"\[cell \d+\]$")
_ONE_HAZARD = {"stale-snapshot": "write-through"}  # seen from its two ends


class Identity(NamedTuple):
    rule: str
    file: str
    code: str
    function: str | None


def from_the_root(file: str, directory: str) -> str:
    file = _CELL.sub("", file)
    if "-packages/" in file:
        return file.rpartition("-packages/")[2]
    if is_absolute(file):
        return posixpath.basename(file)
    return posixpath.normpath(posixpath.join(directory, file))


def without_layout(code: str) -> str:
    return "".join(code.split()).replace("'", '"')


def _identity_at(rule: str, place: Location, directory: str) -> Identity:
    file = from_the_root(place["file"], directory)
    return Identity(rule, file, without_layout(place.get("code", "")), place.get("function"))


def identity(finding: Finding, directory: str) -> Identity:
    return _identity_at(finding["rule"], primary(finding), directory)


def _loosely(one: Identity) -> Identity:
    """The first release recorded no function, and could blame another line of the same story."""
    return one._replace(rule=_ONE_HAZARD.get(one.rule, one.rule), function=None)


def compare(report: Report, baseline: Report) -> None:
    """Mark the report's known findings, and count those of the baseline that have gone."""
    # An audit that has found an effect new holds that effect, and needs no finding to excuse it.
    findings = [finding for finding in baseline["findings"] if finding["rule"] != NEW_EFFECT]
    saved = [identity(finding, baseline.get("directory", ".")) for finding in findings]
    left = Counter(one if one.function is not None else _loosely(one) for one in saved)
    directory = report.get("directory", ".")
    for finding in report["findings"]:
        story = (_identity_at(finding["rule"], place, directory) for place in finding["locations"])
        forms = identity(finding, directory), *map(_loosely, story)
        match = next((form for form in forms if left[form]), None)
        finding["known"] = match is not None
        if match is not None:
            left[match] -= 1
    report["baseline"] = {"known": len(saved) - left.total(), "gone": left.total()}
    unseen = Counter(
        one if one.function is not None else _loosely(one)
        for one, finding in zip(saved, findings, strict=True)
        if not _could_recur(finding, report)
    )
    if not_run := (left & unseen).total():
        report["baseline"]["gone"] -= not_run
    if not_run := not_run + _effects_not_run(report, baseline):
        report["baseline"]["not_run"] = not_run


def _effects_not_run(report: Report, baseline: Report) -> int:
    """Those of functions that are still there, and that this run has not called."""
    idle = {
        (from_the_root(file, report.get("directory", ".")), function)
        for file, functions in report.get("not_run", {}).items()
        for function in functions
    }
    rows = baseline.get("effects", ()) if idle else ()
    start = baseline.get("directory", ".")
    return sum((from_the_root(row["file"], start), row["function"]) in idle for row in rows)


def _could_recur(saved: Finding, report: Report) -> bool:
    """Whether this run went where a saved finding was met."""
    if was_cut_short(report):
        return False
    tests = set(saved.get("tests", ())) - {COLLECTION}
    return "tests" not in report or tests <= set(report["tests"])
