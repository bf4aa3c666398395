"""Opens a saved JSON report, or says by name why it is not one."""

from __future__ import annotations

import functools
import json
import os
from pathlib import Path
from typing import Any

from .model import FORMAT, Report

MAX_BYTES = 1 << 30
# How a report said that it was unfinished, before there was a key for that.
_UNFINISHED_NOTICES = ("the run has not ended", "written early")
SCHEMA = Path(__file__).parent.parent / "report.schema.json"


@functools.cache
def _validator() -> Any:
    import fastjsonschema

    return fastjsonschema.compile(json.loads(SCHEMA.read_bytes()))


def _number(text: str) -> int | float:
    """JSON has one kind of number, so another tool may well have written 2 as `2.0`."""
    number = float(text)
    return int(number) if number.is_integer() else number


def load(path: str) -> Report:
    try:
        if os.path.getsize(path) > MAX_BYTES:
            raise ValueError(f"{path} is over 1 GiB, the limit for a report")
        content = Path(path).read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    try:
        report = json.loads(content, parse_float=_number)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is truncated or is not JSON: {error}") from None
    version = report.get("format") if isinstance(report, dict) else None
    if type(version) is int and version > FORMAT:
        raise ValueError(
            f"{path} is in format {version}, and this tensorshare reads format {FORMAT}"
        )
    try:
        _validator()(report)
    except ValueError as error:
        cause = str(error).replace("data", "it", 1)
        raise ValueError(f"{path} is not a tensorshare report: {cause}") from None
    for finding in (*report["findings"], *report.get("suspects", ()), *report.get("silenced", ())):
        if finding.get("primary", 0) >= len(finding["locations"]):
            raise ValueError(f"{path} is damaged: a finding's primary location does not exist")
    if any(notice.startswith(_UNFINISHED_NOTICES) for notice in report.get("notices", ())):
        report["unfinished"] = True
    return report
