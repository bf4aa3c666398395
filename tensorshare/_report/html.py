"""One self-contained page. The report goes in as JSON, and the script builds the page from it."""

from __future__ import annotations

import base64
import hashlib
import json
from pathlib import Path
from string import Template
from typing import Any

from . import wording
from .model import Report

_ASSETS = Path(__file__).parent / "assets"
_SHOWN = ("file", "line", "expression", "memory", "gradient", "reason", "count", "bytes_copied")


def _row(row: dict[str, Any]) -> dict[str, Any]:
    texts = {"times": wording.times(row), "copied": wording.copied(row)}
    return {**{key: row[key] for key in _SHOWN}, "source": row["source"]["expression"], **texts}


def render(report: Report) -> str:
    content = {
        "summary": wording.summary(report),
        "findings": [{**f, "seen": wording.whereabouts(f)} for f in report["findings"]],
        "conversions": [_row(row) for row in report["conversions"]],
        "mutations": [{**row, "times": wording.times(row)} for row in report.get("mutations", ())],
        "allocations": report.get("allocations", []),
        "sources": report.get("sources", {}),
        "notes": [
            *report.get("notices", ()),
            *(f"internal error: {error}" for error in report["internal_errors"]),
        ],
    }
    page, style, script = (
        (_ASSETS / f"report.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")
    return Template(page).substitute(style=style, script=script, digest=digest, data=data)
