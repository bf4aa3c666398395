"""Format 1 of the report. `schema.json` says the same to other tools."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NotRequired, TypedDict

FORMAT = 1
SEVERITIES = ("error", "warning", "hint")


class Caller(TypedDict):
    file: str
    line: int
    function: str


class Location(TypedDict):
    file: str
    line: int
    role: str
    column: NotRequired[int]
    code: NotRequired[str]
    statement: NotRequired[list[int]]  # its first and last line
    note: NotRequired[str]
    stack: NotRequired[list[Caller]]


class Edit(TypedDict):
    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    text: str


class Finding(TypedDict):
    rule: str
    severity: str
    message: str
    fix: str
    locations: list[Location]
    primary: NotRequired[int]  # index of the location that stands for the finding
    edits: NotRequired[list[Edit]]
    ranks: NotRequired[list[int]]
    tests: NotRequired[list[str]]


class Report(TypedDict):
    format: int
    conversions: list[dict[str, Any]]
    findings: list[Finding]
    internal_errors: list[str]
    mutations: NotRequired[list[dict[str, Any]]]
    allocations: NotRequired[list[dict[str, Any]]]
    notices: NotRequired[list[str]]
    sources: NotRequired[dict[str, str]]
    directory: NotRequired[str]  # what `file` is relative to, seen from the project's root
    ranks: NotRequired[list[int]]


def empty() -> Report:
    return {"format": FORMAT, "conversions": [], "findings": [], "internal_errors": []}


def primary(finding: Finding) -> Location:
    return finding["locations"][finding.get("primary", 0)]


def finding_key(finding: Finding) -> tuple[Any, ...]:
    place = primary(finding)
    return finding["rule"], place["file"], place["line"], place.get("column", 0)


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Gravest first, and otherwise as they came."""
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding["severity"]))


def at_least(findings: list[Finding], severity: str) -> list[Finding]:
    wanted = SEVERITIES[: SEVERITIES.index(severity) + 1]
    return [finding for finding in findings if finding["severity"] in wanted]


def is_estimate(row: dict[str, Any]) -> bool:
    return bool(row["observed"] < row["count"])
