"""Phrases that the formats share."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from itertools import groupby
from typing import Any

from .._model.layout import format_bytes
from .model import (
    SEVERITIES,
    Ending,
    Finding,
    Inside,
    Report,
    Stalled,
    Training,
    is_estimate,
    new_findings,
    packages_to_include,
    primary,
)

UNFINISHED = "the run has not ended, or was killed before it could write its report"
_IMPORT = re.compile(r"((?:from \w+ )?import [\w.]+(?: as \w+)?)(?:\n|; )")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def times(row: dict[str, Any]) -> str:
    return f"{'~' * is_estimate(row)}{row['count']:,}"


def copied(row: dict[str, Any]) -> str:
    size = row["bytes_copied"]
    return f"{'~' * is_estimate(row)}{format_bytes(size)}" if size else "-"


def inside_bytes(rows: list[Inside]) -> str:
    is_estimated = any(row["estimated"] for row in rows)
    return f"{'~' * is_estimated}{format_bytes(sum(row['bytes'] for row in rows))}"


def rank_list(ranks: list[int]) -> str:
    groups = ([n for _, n in run] for _, run in groupby(enumerate(ranks), lambda p: p[1] - p[0]))
    spans = (f"{g[0]}-{g[-1]}" if len(g) > 2 else ", ".join(map(str, g)) for g in groups)
    return ", ".join(spans)


def whereabouts(finding: Finding) -> list[tuple[str, str]]:
    """The ranks and tests that it was seen in."""
    found = [("ranks", rank_list(finding["ranks"]))] if finding.get("ranks") else []
    tests = finding.get("tests", [])
    more = [("test", f"and {len(tests) - 5:,} more")] if len(tests) > 5 else []
    return [*found, *(("test", test) for test in tests[:5]), *more]


def imports(finding: Finding) -> list[str]:
    """The lines that its fix adds at the top of the file."""
    added = (_IMPORT.fullmatch(edit["text"]) for edit in finding.get("edits", ()))
    return [statement[1] for statement in added if statement]


def line_in(file: str, line: int, command: str) -> str:
    """The program's own file needs no name."""
    is_the_program = posixpath.basename(file) == re.split(r"[/\\]", command)[-1]
    return f"line {line}" if is_the_program else f"{file.rpartition('-packages/')[2]}:{line}"


def gist(suspect: Finding, command: str) -> str:
    """As "line 2 also changed `backup`"."""
    writes = (one for one in suspect["locations"] if one["role"] in ("written", "changed"))
    write = next(writes, None)
    if write is not None and "gist" in suspect:
        return f"{line_in(write['file'], write['line'], command)} {suspect['gist']}"
    place = primary(suspect)
    return f"{line_in(place['file'], place['line'], command)}: {suspect['message']}"


def label(finding: Finding) -> str:
    kind = "suspect" if "doubts" in finding else finding["severity"]
    return f"{kind}[{finding['rule']}]"


def remarks(finding: Finding) -> list[tuple[str, str]]:
    """What follows the story, up to the fix."""
    found = whereabouts(finding)
    found += [("doubt", doubt) for doubt in finding.get("doubts", ())]
    if finding.get("known"):
        found.append(("known", "it is in the baseline"))
    if "silenced_by" in finding:
        found.append(("silenced", f"by {finding['silenced_by']}"))
    if finding.get("outcome"):
        found.append(("matters" if finding.get("matters") else "tried", finding["outcome"]))
    if finding.get("proven"):
        found.append(("proven", "the program fails without this fix, and passes with it"))
    return found


FATES = {"none": "-"}
FATES_NOTE = (
    "used: a step took that loss's gradient; leaked: it took it, though the loss was for another; "
    "reached: it got there, and no step took it"
)


def training(table: Training) -> str:
    steps = f", {plural(table['steps'], 'step')}" if table["locations"] else ""
    return f"gradients for {table['optimizer']}{steps}"


def stalled(group: Stalled) -> str:
    verdict = "may not have trained" if group["cause"] == "unknown" else "did not train"
    return f"{plural(len(group['names']), 'parameter')} {verdict}: {group['reason']}"


def libraries(report: Report) -> str:
    packages = packages_to_include(report)
    others = len(report["libraries"]) - len(packages)
    listed = ", ".join(packages) + (f" and {others:,} more" if others else "")
    return f"arrays or models were handed to {listed}, whose code was not observed"


def _ended(ending: Ending) -> str:
    place = ending.get("location")
    where = f" at {place['file']}:{place['line']}" if place else ""
    if "exception" in ending:
        return f"raised {ending['exception']}{where}"
    if "signal" in ending:
        return f"was stopped by {ending['signal']}{where}"
    return f"exited with {ending['exit_code']}"


def run(report: Report) -> str:
    """The command, how it ended and what it ran on. Empty where none of that was recorded."""
    ending = report.get("ending")
    what = " ".join(filter(None, (report.get("command"), ending and _ended(ending))))
    versions = ", ".join(f"{name} {number}" for name, number in report.get("versions", {}).items())
    return "; ".join(filter(None, (what, versions)))


def summary(report: Report) -> str:
    if report.get("unfinished"):
        return f"UNFINISHED: {UNFINISHED}; {plural(len(new_findings(report)), 'finding')} so far"
    if "bisection" in report and not report["conversions"]:
        search = report["bisection"]
        untried = f", {plural(search['untried'], 'change')} not tried" if search["untried"] else ""
        return f"{search['verdict']} ({plural(search['runs'], 'run')}{untried})"
    if "trial" in report and not report["conversions"]:
        return f"{report['trial']['verdict']} ({plural(report['trial']['runs'], 'run')})"
    counts = Counter(finding["severity"] for finding in new_findings(report))
    found = ", ".join(plural(counts[level], level) for level in SEVERITIES if counts[level])
    baseline, ending = report.get("baseline"), report.get("ending")
    parts = [found or ("no new findings" if baseline else "no findings")]
    if report.get("suspects"):
        parts.append(plural(len(report["suspects"]), "suspect"))
    if baseline:
        parts.append(f"{baseline['known']:,} in the baseline, {baseline['gone']:,} gone from it")
        if baseline.get("not_run"):
            parts.append(f"{baseline['not_run']:,} in code that did not run")
    if report.get("silenced"):
        parts.append(f"{len(report['silenced']):,} silenced")
    if ending and ending["exit_code"]:
        parts.append(f"the program {_ended(ending)}")
    rows = report["conversions"]
    sites = len({(row["file"], row["line"], row["column"], row["expression"]) for row in rows})
    if "effects" in report:
        functions = len({(row["file"], row["function"]) for row in report["effects"]})
        parts.append(
            f"{plural(len(report['effects']), 'effect')} of {plural(functions, 'function')}"
        )
    else:
        parts.append(plural(sites, "conversion site"))
    if total := sum(row["bytes_copied"] for row in rows):
        estimated = any(is_estimate(row) for row in rows if row["bytes_copied"])
        parts.append(f"{'~' * estimated}{format_bytes(total)} copied")
    if report["internal_errors"]:
        parts.append(plural(len(report["internal_errors"]), "internal error"))
    return "; ".join(parts)
