"""One self-contained page. The report goes in as JSON, and the script builds the page from it."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any

from . import effects, effects_text, wording
from .model import EffectRow, Finding, Report, RuleText, new_findings

_ASSETS = Path(__file__).parent / "assets"
_TOLD = ("rule", "severity", "message", "locations", "fix", "diff")
_SHOWN = ("file", "line", "expression", "memory", "gradient", "reason", "count", "bytes_copied")


def _row(row: dict[str, Any]) -> dict[str, Any]:
    texts = {"times": wording.times(row), "copied": wording.copied(row)}
    if row.get("device_dependent"):
        texts["reason"] = f"{row['reason']}; it shares on a CPU, and copies to or from a GPU"
    shown = {key: value for key, value in row.items() if key in (*_SHOWN, "called_from")}
    return {**shown, "source": row["source"]["expression"], **texts}


def _story(finding: Finding) -> dict[str, Any]:
    return {
        **{key: value for key, value in finding.items() if key in _TOLD},
        "label": wording.label(finding),
        "remarks": wording.remarks(finding),
        "imports": wording.imports(finding),
    }


def _effect(row: EffectRow) -> dict[str, Any]:
    return {
        **{key: value for key, value in row.items() if key in ("file", "line", "function")},
        "group": effects_text.heading_of(row),
        "is_leading": effects.is_leading(row),
        "told": effects_text.told(row),
    }


def _libraries(report: Report) -> list[str]:
    if not report.get("libraries"):
        return []
    command = f"; to look inside: {report['look_inside']}" if "look_inside" in report else ""
    return [wording.libraries(report) + command]


def render(report: Report, rules: Mapping[str, RuleText]) -> str:
    findings = new_findings(report)
    set_aside = [one for one in report["findings"] if one.get("known")] + report.get("silenced", [])
    suspects = report.get("suspects", [])
    used = {story["rule"] for story in (*findings, *set_aside, *suspects)}
    content = {
        "summary": wording.summary(report),
        "run": wording.run(report),
        "unfinished": wording.UNFINISHED if report.get("unfinished") else "",
        "ending": report.get("ending"),
        "bisection": report.get("bisection"),
        "findings": list(map(_story, findings)),
        "suspects": list(map(_story, suspects)),
        "silenced": list(map(_story, set_aside)),
        "watches": report.get("watches", []),
        "parameters": [{**g, "title": wording.stalled(g)} for g in report.get("parameters", ())],
        "training": [{**t, "title": wording.training(t)} for t in report.get("training", ())],
        "effects": list(map(_effect, effects.likeliest_first(report.get("effects", ())))),
        "not_run": [
            {"file": file, "names": names}
            for file, names in report.get("not_run", {}).items()
            if names
        ],
        "is_an_audit": "effects" in report,
        "has_tables": bool(report["conversions"]) or not report.keys() & {"effects", "trial"},
        "retry": report.get("retry", ""),
        "rules": {name: text.description for name, text in rules.items() if name in used},
        "conversions": [_row(row) for row in report["conversions"]],
        "mutations": [{**row, "times": wording.times(row)} for row in report.get("mutations", ())],
        "inside": [
            {**row, "size": wording.inside_bytes([row])} for row in report.get("inside", ())
        ],
        "allocations": report.get("allocations", []),
        "maps_left_out": report.get("maps_left_out", 0),
        "sources": report.get("sources", {}),
        "notes": [
            *report.get("notices", ()),
            *_libraries(report),
            *(f"internal error: {error}" for error in report["internal_errors"]),
        ],
    }
    page, style, script = (
        (_ASSETS / f"report.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    return Template(page).substitute(style=style, script=script, digest=digest, data=data)
