"""Phrases that the formats share."""

from __future__ import annotations

from collections import Counter
from itertools import groupby
from typing import Any

from .._model.layout import format_bytes
from .model import SEVERITIES, Finding, Report, is_estimate


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def times(row: dict[str, Any]) -> str:
    return f"{'~' * is_estimate(row)}{row['count']:,}"


def copied(row: dict[str, Any]) -> str:
    size = row["bytes_copied"]
    return f"{'~' * is_estimate(row)}{format_bytes(size)}" if size else "-"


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


def summary(report: Report) -> str:
    counts = Counter(finding["severity"] for finding in report["findings"])
    found = ", ".join(plural(counts[level], level) for level in SEVERITIES if counts[level])
    rows = report["conversions"]
    sites = len({(row["file"], row["line"], row["column"], row["expression"]) for row in rows})
    parts = [found or "no findings", plural(sites, "conversion site")]
    if total := sum(row["bytes_copied"] for row in rows):
        estimated = any(is_estimate(row) for row in rows if row["bytes_copied"])
        parts.append(f"{'~' * estimated}{format_bytes(total)} copied")
    if report["internal_errors"]:
        parts.append(plural(len(report["internal_errors"]), "internal error"))
    return "; ".join(parts)
