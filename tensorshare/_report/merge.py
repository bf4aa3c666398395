"""Reports of several processes as one, in one pass over them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from .model import FORMAT, Finding, Report, finding_key, in_order, is_estimate

_SHAPES = re.compile(r"\([-\d, .]*\)")


def _site(row: dict[str, Any]) -> tuple[Any, ...]:
    return row["file"], row["line"], row["column"], row["expression"]


def _outcome(row: dict[str, Any]) -> tuple[Any, ...]:
    verdicts = row["memory"], row["gradient"], _SHAPES.sub("", row["reason"])
    return *_site(row), row["source"]["expression"], *verdicts


def _add(rows: dict[Any, dict[str, Any]], key: Any, row: dict[str, Any]) -> None:
    if key not in rows:
        rows[key] = dict(row)
        return
    total = rows[key]
    for figure in {"count", "observed", "bytes_copied"} & total.keys() & row.keys():
        total[figure] += row[figure]
    total["estimated"] = is_estimate(total)


def _natural(text: str) -> list[Any]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", text))]


def merge(reports: Iterable[Report]) -> Report:
    conversions: dict[Any, dict[str, Any]] = {}
    mutations: dict[Any, dict[str, Any]] = {}
    allocations: dict[Any, dict[str, Any]] = {}
    findings: dict[Any, Finding] = {}
    seen_on: dict[Any, tuple[set[int], dict[str, None]]] = {}
    notices: dict[str, None] = {}
    errors: dict[str, None] = {}
    sources: dict[str, str] = {}
    ranks: set[int] = set()
    others: dict[str, Any] = {}
    for report in reports:
        others = {**report, **others}
        for row in report["conversions"]:
            _add(conversions, _outcome(row), row)
        for row in report.get("mutations", ()):
            _add(mutations, (*_site(row), row["argument"]), row)
        for picture in report.get("allocations", ()):
            allocations.setdefault(_site(picture), picture)
        for finding in report["findings"]:
            key = finding_key(finding)
            findings.setdefault(key, finding.copy())
            on_ranks, in_tests = seen_on.setdefault(key, (set(), {}))
            on_ranks.update(finding.get("ranks", ()))
            in_tests.update(dict.fromkeys(finding.get("tests", ())))
        notices.update(dict.fromkeys(report.get("notices", ())))
        errors.update(dict.fromkeys(report["internal_errors"]))
        sources.update(report.get("sources", {}))
        ranks.update(report.get("ranks", ()))
    for key, (on_ranks, in_tests) in seen_on.items():
        if on_ranks:
            findings[key]["ranks"] = sorted(on_ranks)
        if in_tests:
            findings[key]["tests"] = list(in_tests)
    files = {file: _natural(file) for file in {row["file"] for row in conversions.values()}}
    merged: Any = others | {
        "format": FORMAT,
        "conversions": sorted(conversions.values(), key=lambda r: (files[r["file"]], r["line"])),
        "findings": in_order(findings.values()),
        "mutations": list(mutations.values()),
        "allocations": list(allocations.values()),
        "notices": list(notices),
        "internal_errors": list(errors),
        "sources": sources,
    }
    return merged | ({"ranks": sorted(ranks)} if ranks else {})
