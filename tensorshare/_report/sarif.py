"""SARIF 2.1.0, for code scanning. Findings are its results, and the rest its notifications."""

from __future__ import annotations

import hashlib
import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from .._model.version import VERSION
from . import baseline, wording
from .model import Edit, Finding, Location, Report, RuleText, is_absolute, primary

MAX_DESCRIPTION = 1024  # characters
_LEVELS = {"error": "error", "warning": "warning", "hint": "note"}
_CELL = re.compile(r"\[(cell \d+)\]$")
Json = dict[str, Any]


def _plain(text: str) -> dict[str, str]:
    """SARIF would take the user's `f[0](1)` for a link, and any brace for a placeholder's."""
    if "](" in text:
        text = re.sub(r"[\\\[\]]", r"\\\g<0>", text)
    return {"text": text.replace("{", "{{").replace("}", "}}")}


def _artifact(file: str, directory: str) -> Json:
    if is_absolute(file):
        return {"uri": "file:///" + quote(file.lstrip("/"), safe="/:", errors="surrogateescape")}
    inside = posixpath.normpath(posixpath.join(directory, file))
    return {"uri": quote(inside, errors="surrogateescape"), "uriBaseId": "%SRCROOT%"}


def _region(place: Location) -> Json:
    """GitHub wants both ends. A place that has no end of its own is one character long."""
    start = max(place["line"], 1), place.get("column", 0) + 1
    end = place.get("end_line", 0), place.get("end_column", 0) + 1
    if end <= start:
        end = start[0], start[1] + 1
    return dict(zip(("startLine", "startColumn", "endLine", "endColumn"), start + end, strict=True))


def _physical(place: Location, directory: str) -> Json:
    file = _CELL.sub("", place["file"])
    region = _region(place)
    if file != place["file"]:  # a cell's lines are not its file's, so the message gives them
        region = {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 2}
    return {"artifactLocation": _artifact(file, directory), "region": region}


def _step(place: Location, directory: str) -> Json:
    cell = _CELL.search(place["file"])
    role = f"{place['role']} in {cell[1]}, line {place['line']}" if cell else place["role"]
    told = ": ".join(filter(None, (role, place.get("code"), place.get("note"))))
    return {"physicalLocation": _physical(place, directory), "message": _plain(told)}


def _replacement(edit: Edit) -> Json:
    region = {
        "startLine": edit["line"],
        "startColumn": edit["column"] + 1,
        "endLine": edit["end_line"],
        "endColumn": edit["end_column"] + 1,
    }
    return {"deletedRegion": region, "insertedContent": {"text": edit["text"]}}


def _fixes(finding: Finding, directory: str) -> list[Json]:
    edits = finding.get("edits", [])
    files = dict.fromkeys(edit["file"] for edit in edits)
    if not edits or any(map(_CELL.search, files)):
        return []
    changes = [
        {
            "artifactLocation": _artifact(file, directory),
            "replacements": [_replacement(edit) for edit in edits if edit["file"] == file],
        }
        for file in files
    ]
    return [{"description": _plain(finding["fix"]), "artifactChanges": changes}]


def _result(finding: Finding, directory: str, fingerprint: str) -> Json:
    remarks = [f"{label}: {text}" for label, text in wording.remarks(finding)]
    steps = [_step(place, directory) for place in finding["locations"]]
    result = {
        "ruleId": finding["rule"],
        "level": _LEVELS[finding["severity"]],
        "message": _plain("\n".join([finding["message"], f"fix: {finding['fix']}", *remarks])),
        "locations": [{"physicalLocation": _physical(primary(finding), directory)}],
        "relatedLocations": [{"id": n, **step} for n, step in enumerate(steps, start=1)],
        "codeFlows": [{"threadFlows": [{"locations": [{"location": step} for step in steps]}]}],
        "partialFingerprints": {"tensorshare/v1": fingerprint},
        "fixes": _fixes(finding, directory),
    }
    if "known" in finding:
        result["baselineState"] = "unchanged" if finding["known"] else "new"
    return result


def _results(report: Report, directory: str) -> Iterator[Json]:
    seen: Counter[str] = Counter()
    for finding in report["findings"]:
        identity = json.dumps(baseline.identity(finding, directory))
        digest = hashlib.sha256(identity.encode()).hexdigest()[:16]
        seen[digest] += 1
        yield _result(finding, directory, f"{digest}:{seen[digest]}")


def _notifications(report: Report, directory: str) -> Iterator[Json]:
    def told(level: str, text: str, places: list[Location]) -> Json:
        steps = [_step(place, directory) for place in places]
        return {"level": level, "message": _plain(text), "locations": steps}

    if report.get("unfinished"):
        yield told("error", wording.UNFINISHED, [])
    ending = report.get("ending")
    if ending is not None:
        places = [ending["location"]] if "location" in ending else []
        yield told("error" if ending["exit_code"] else "note", wording.run(report), places)
    yield from (told("note", text, []) for text in report.get("notices", ()))
    yield from (told("error", text, []) for text in report["internal_errors"])
    for group in report.get("parameters", ()):
        text = f"{wording.stalled(group)}: {', '.join(group['names'])}"
        yield told("note", text, group["locations"])
    for one in report.get("silenced", ()):  # as a result, GitHub would open an alert for it
        text = f"silenced by {one.get('silenced_by')}: {wording.label(one)}: {one['message']}"
        yield told("note", text, [primary(one)])


def _invocation(report: Report, directory: str) -> Json:
    """Success is the tool's own: it followed the program to its end, whatever that was."""
    was_stopped = report.get("unfinished", False) or "signal" in report.get("ending", {})
    invocation: Json = {
        "executionSuccessful": not (was_stopped or report["internal_errors"]),
        "toolExecutionNotifications": list(_notifications(report, directory)),
    }
    if "command" in report:
        invocation["commandLine"] = report["command"]
    if "ending" in report:
        ending = report["ending"]
        invocation["exitCode"] = ending["exit_code"]
        if "signal" in ending:
            invocation["exitSignalName"] = ending["signal"]
    return invocation


def _description(text: str) -> dict[str, str]:
    """As many whole paragraphs as GitHub takes. The rule's `help` has all of its page."""
    paragraphs = _plain(text)["text"].split("\n\n")
    while len(paragraphs) > 1 and len("\n\n".join(paragraphs)) > MAX_DESCRIPTION:
        paragraphs.pop()
    return {"text": "\n\n".join(paragraphs)[:MAX_DESCRIPTION]}


def _rule(name: str, text: RuleText | None) -> Json:
    text = text or RuleText(name, name, name)
    return {
        "id": name,
        "shortDescription": _description(text.summary),
        "fullDescription": _description(text.description),
        "help": {**_plain(text.page), "markdown": _plain(text.page)["text"]},
    }


def render(report: Report, rules: Mapping[str, RuleText]) -> str:
    directory = report.get("directory", ".")
    names = dict.fromkeys(finding["rule"] for finding in report["findings"])
    driver = {
        "name": "tensorshare",
        "version": VERSION,
        "rules": [_rule(name, rules.get(name)) for name in names],
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [_invocation(report, directory)],
        "columnKind": "unicodeCodePoints",
        "results": list(_results(report, directory)),
        "properties": {"summary": wording.summary(report), "versions": report.get("versions", {})},
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"
