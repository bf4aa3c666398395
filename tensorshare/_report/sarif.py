"""SARIF 2.1.0, for code scanning. Only findings go in it."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from . import wording
from .model import Finding, Location, Report, primary

_LEVELS = {"error": "error", "warning": "warning", "hint": "note"}
_CELL = re.compile(r"\[(cell \d+)\]$")


def _message(text: str) -> dict[str, str]:
    """SARIF would take the user's `f[0](1)` for a link, and `{0}` for a placeholder."""
    if "](" in text:
        text = re.sub(r"[\\\[\]]", r"\\\g<0>", text)
    return {"text": re.sub(r"\{\d+\}", r"{\g<0>}", text)}


def _physical(place: Location, directory: str) -> dict[str, Any]:
    file = _CELL.sub("", place["file"])
    if posixpath.isabs(file):
        artifact = {"uri": PurePosixPath(file).as_uri()}
    else:
        inside = posixpath.normpath(posixpath.join(directory, file))
        artifact = {"uri": quote(inside, errors="surrogateescape"), "uriBaseId": "%SRCROOT%"}
    region = {"startLine": max(place["line"], 1), "startColumn": place.get("column", 0) + 1}
    # A cell's lines are not the lines of the notebook's file, so the message gives them.
    in_cell = file != place["file"]
    return {"artifactLocation": artifact, "region": {"startLine": 1} if in_cell else region}


def _related(number: int, place: Location, directory: str) -> dict[str, Any]:
    cell = _CELL.search(place["file"])
    role = f"{place['role']} in {cell[1]}, line {place['line']}" if cell else place["role"]
    told = ": ".join(filter(None, (role, place.get("code"), place.get("note"))))
    return {
        "id": number,
        "physicalLocation": _physical(place, directory),
        "message": _message(told),
    }


def _result(finding: Finding, directory: str) -> dict[str, Any]:
    seen = [f"{label}: {text}" for label, text in wording.whereabouts(finding)]
    return {
        "ruleId": finding["rule"],
        "level": _LEVELS[finding["severity"]],
        "message": _message("\n".join([finding["message"], f"fix: {finding['fix']}", *seen])),
        "locations": [{"physicalLocation": _physical(primary(finding), directory)}],
        "relatedLocations": [
            _related(number, place, directory)
            for number, place in enumerate(finding["locations"], start=1)
        ],
    }


def render(report: Report, summaries: Mapping[str, str]) -> str:
    rules = [
        {
            "id": name,
            "shortDescription": {"text": summaries.get(name, name)},
            "help": {"text": f"`tensorshare rule {name}` explains it."},
        }
        for name in dict.fromkeys(finding["rule"] for finding in report["findings"])
    ]
    told = [("note", text) for text in report.get("notices", ())]
    told += [("error", text) for text in report["internal_errors"]]
    invocation = {
        "executionSuccessful": not report["internal_errors"],
        "toolExecutionNotifications": [{"level": k, "message": _message(t)} for k, t in told],
    }
    run = {
        "tool": {
            "driver": {
                "name": "tensorshare",
                "version": version("tensorshare-debug"),
                "rules": rules,
            }
        },
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": [_result(f, report.get("directory", ".")) for f in report["findings"]],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=1) + "\n"
