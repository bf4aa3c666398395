"""Reports of several processes as one, in one pass over them."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, cast

from . import effects
from .model import (
    FORMAT,
    AuditedFunction,
    EffectRow,
    Ending,
    Excerpt,
    Finding,
    Inside,
    Library,
    Location,
    Report,
    Stalled,
    Training,
    Watched,
    by_interest,
    finding_key,
    in_order,
    is_estimate,
    likeliest_first,
)

Row = dict[str, Any]
MAX_TRAINING_TABLES = 100
_SHAPES = re.compile(r"\([-\d, .]*\)")


def _site(row: Row) -> tuple[object, ...]:
    return row["file"], row["line"], row["column"], row["expression"]


def _outcome(row: Row) -> tuple[object, ...]:
    verdicts = row["memory"], row["gradient"], _SHAPES.sub("", row["reason"])
    return *_site(row), row["source"]["expression"], *verdicts


def _callers(callers: list[Row]) -> list[Row]:
    seen: Counter[tuple[str, int]] = Counter()
    for caller in callers:
        seen[caller["file"], caller["line"]] += caller["observed"]
    return [{"file": file, "line": line, "observed": n} for (file, line), n in seen.most_common()]


def _add(rows: dict[object, Row], key: object, row: Row) -> None:
    if key not in rows:
        rows[key] = dict(row)
        return
    total = rows[key]
    for figure in {"count", "observed", "bytes_copied"} & total.keys() & row.keys():
        total[figure] += row[figure]
    if "called_from" in row:
        total["called_from"] = _callers([*total.get("called_from", ()), *row["called_from"]])
    total["estimated"] = is_estimate(total) or is_estimate(row)


def _natural(text: str) -> list[int | str]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", text))]


class _Stories:
    """Findings or suspects. One that comes again only adds its ranks and tests."""

    def __init__(self) -> None:
        self._first: dict[object, Finding] = {}
        self._ranks: defaultdict[object, set[int]] = defaultdict(set)
        self._tests: defaultdict[object, dict[str, None]] = defaultdict(dict)

    def add(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            key = finding_key(finding)
            self._ranks[key].update(finding.get("ranks", ()))
            self._tests[key].update(dict.fromkeys(finding.get("tests", ())))
            known = self._first.setdefault(key, finding)
            if finding.get("weight", 0) > known.get("weight", 0):
                self._first[key] = finding
                known, finding = finding, known
            if known is not finding and "alternatives" in known:
                others = finding.get("alternatives", ())
                known["alternatives"] += [one for one in others if one not in known["alternatives"]]

    def result(self) -> list[Finding]:
        findings = []
        for key, first in self._first.items():
            findings.append(first.copy())
            if self._ranks[key]:
                findings[-1]["ranks"] = sorted(self._ranks[key])
            if self._tests[key]:
                findings[-1]["tests"] = list(self._tests[key])
        return findings


class _Audit:
    """What several processes have seen of some functions, or the tables of several audits."""

    def __init__(self) -> None:
        self._functions: dict[tuple[str, str], AuditedFunction] = {}
        self._effects: dict[object, EffectRow] = {}
        self._statements: set[tuple[str, str, str]] = set()
        self._not_run: dict[str, list[str]] = {}
        self._code: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, report: Report) -> None:
        for function in report.get("audited", ()):
            key = function["file"], function["function"]
            known = self._functions.get(key)
            self._functions[key] = effects.joined(known, function) if known else function
        for row in report.get("effects", ()):
            earlier = self._effects.get(effects.key_of(row))
            self._effects[effects.key_of(row)] = effects.widened(earlier, row) if earlier else row
        for file, functions in report.get("divergences", {}).items():
            for name, statements in functions.items():
                self._statements.update((file, name, statement) for statement in statements)
        for file, names in report.get("not_run", {}).items():
            self._not_run[file] = [one for one in self._not_run.get(file, names) if one in names]
        for file, digests in report.get("code", {}).items():
            self._code[file].update(digests.split())

    def fill(self, merged: Report) -> None:
        if "audited" in merged:
            merged["audited"] = list(self._functions.values())
        if "effects" in merged:
            merged["effects"] = sorted(self._effects.values(), key=effects.key_of)
            merged["not_run"] = dict(sorted(self._not_run.items()))
        if "code" in merged:
            merged["code"] = {
                file: " ".join(sorted(self._code[file])) for file in sorted(self._code)
            }
        if "divergences" in merged:
            merged["divergences"] = {}
            for file, name, statement in sorted(self._statements):
                merged["divergences"].setdefault(file, {}).setdefault(name, []).append(statement)


def _step(place: Location) -> tuple[str, int, str]:
    return place["file"], place["line"], place["role"]


def _joined(one: Watched, other: Watched) -> Watched:
    """A line that ran in one process need not have run in the others."""
    if not one["locations"] or not other["locations"]:
        return one if one["locations"] else other
    places = {_step(place): place.copy() for place in one["locations"]}
    for place in other["locations"]:
        known = places.setdefault(_step(place), place)
        if known is not place and "count" in known:
            known["count"] += place.get("count", 0)
    return {**one, "locations": list(places.values())}


class Merger:
    """Takes one report at a time, so that its memory does not grow with their number."""

    def __init__(self) -> None:
        self._conversions: dict[object, Row] = {}
        self._mutations: dict[object, Row] = {}
        self._allocations: dict[object, Row] = {}
        self._inside: dict[object, Inside] = {}
        self._libraries: dict[str, Library] = {}
        self._findings = _Stories()
        self._suspects = _Stories()
        self._silenced = _Stories()
        self._parameters: dict[object, Stalled] = {}
        self._training: dict[object, Training] = {}
        self._watches: dict[tuple[str, int], Watched] = {}
        self._ending: Ending | None = None
        self._commands: dict[str, None] = {}
        self._notices: dict[str, None] = {}
        self._errors: dict[str, None] = {}
        self._sources: dict[str, str] = {}
        self._files: dict[str, Excerpt] = {}
        self._tests: dict[str, None] = {}
        self._is_unfinished = False
        self._maps_left_out = 0
        self._trained: Counter[str] = Counter()
        self._ranks: set[int] = set()
        self._audit = _Audit()
        self._others: dict[str, object] = {}  # keys that need no merging: the first one stands

    def add(self, report: Report) -> None:
        self._others = {**report, **self._others}
        for row in report["conversions"]:
            _add(self._conversions, _outcome(row), row)
        for row in report.get("mutations", ()):
            _add(self._mutations, (*_site(row), row["argument"]), row)
        for picture in report.get("allocations", ()):
            shared_at = [
                (view["file"], view["line"], view["expression"]) for view in picture["views"]
            ]
            place = *_site(picture), *shared_at[:2]
            if "harmed" not in self._allocations.setdefault(place, picture) and "harmed" in picture:
                self._allocations[place] = picture
        for made in report.get("inside", ()):
            source = made["file"], made["line"], made["expression"], made["what"], made.get("cause")
            total = self._inside.setdefault(source, {**made, "bytes": 0})
            total["bytes"] += made["bytes"]
            total["estimated"] |= made["estimated"]
        for library in report.get("libraries", ()):
            first = self._libraries.get(library["package"], library)
            self._libraries[library["package"]] = by_interest([first, library])[0]
        self._audit.add(report)
        self._findings.add(report["findings"])
        self._suspects.add(report.get("suspects", ()))
        self._silenced.add(report.get("silenced", ()))
        for group in report.get("parameters", ()):
            key = group["cause"], *map(_step, group["locations"])
            names = self._parameters.get(key, group)["names"] + group["names"]
            self._parameters[key] = {**group, "names": list(dict.fromkeys(names))}
        for table in report.get("training", ()):
            if len(self._training) < MAX_TRAINING_TABLES:
                places = map(_step, (*table["locations"], *table["losses"]))
                self._training.setdefault((table["optimizer"], *places), table)
        for watch in report.get("watches", ()):
            known = self._watches.get((watch["file"], watch["line"]))
            self._watches[watch["file"], watch["line"]] = _joined(known, watch) if known else watch
        if "ending" in report and not (self._ending and self._ending["exit_code"]):
            self._ending = report["ending"]  # the first that failed stands for all
        if "command" in report:
            self._commands[report["command"]] = None
        self._notices.update(dict.fromkeys(report.get("notices", ())))
        self._errors.update(dict.fromkeys(report["internal_errors"]))
        self._sources.update(report.get("sources", {}))
        self._ranks.update(report.get("ranks", ()))
        self._tests.update(dict.fromkeys(report.get("tests", ())))
        self._is_unfinished |= report.get("unfinished", False)
        self._maps_left_out = max(self._maps_left_out, report.get("maps_left_out", 0))
        self._trained |= Counter(report.get("trained", {}))
        for file, excerpt in report.get("files", {}).items():
            earlier = self._files.get(file)
            is_same = earlier is not None and earlier["digest"] == excerpt["digest"]
            lines = earlier["lines"] if earlier is not None and is_same else {}
            self._files[file] = Excerpt(digest=excerpt["digest"], lines=lines | excerpt["lines"])

    def result(self) -> Report:
        rows = self._conversions.values()
        files = {file: _natural(file) for file in {row["file"] for row in rows}}
        merged = cast(Report, self._others.copy())
        merged["format"] = FORMAT
        merged["conversions"] = sorted(rows, key=lambda row: (files[row["file"]], row["line"]))
        merged["findings"] = in_order(self._findings.result())
        merged["mutations"] = list(self._mutations.values())
        merged["allocations"] = list(self._allocations.values())
        merged["notices"] = list(self._notices)
        merged["internal_errors"] = list(self._errors)
        merged["sources"] = dict(self._sources)
        if self._files:
            merged["files"] = dict(self._files)
        if "inside" in merged:
            merged["inside"] = sorted(self._inside.values(), key=lambda made: -made["bytes"])
        if self._libraries:
            merged["libraries"] = by_interest(self._libraries.values())
        if "tests" in merged:
            merged["tests"] = list(self._tests)
        if self._is_unfinished:
            merged["unfinished"] = True
        if self._maps_left_out:
            merged["maps_left_out"] = self._maps_left_out
        if self._trained:
            merged["trained"] = dict(self._trained)
        if "suspects" in merged:
            found = set(map(finding_key, merged["findings"]))
            doubtful = (one for one in self._suspects.result() if finding_key(one) not in found)
            merged["suspects"] = likeliest_first(doubtful)
        if "silenced" in merged:
            merged["silenced"] = in_order(self._silenced.result())
        if "parameters" in merged:
            merged["parameters"] = list(self._parameters.values())
        if "training" in merged:
            merged["training"] = list(self._training.values())
        if "watches" in merged:
            merged["watches"] = list(self._watches.values())
        if self._ending is not None:
            merged["ending"] = self._ending
        if self._commands:
            merged["command"] = ", ".join(self._commands)
        if "baseline" in merged:
            known = sum(finding.get("known", False) for finding in merged["findings"])
            merged["baseline"] = {**merged["baseline"], "known": known}
        if self._ranks:
            merged["ranks"] = sorted(self._ranks)
        self._audit.fill(merged)
        return merged


def merge(reports: Iterable[Report]) -> Report:
    merger = Merger()
    for report in reports:
        merger.add(report)
    return merger.result()
