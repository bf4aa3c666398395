"""Whether a file is a report of ours, in any format, and so may be replaced."""

from __future__ import annotations

import json
import os
import re

from .loading import MAX_BYTES

_HEAD_BYTES = 4096
_HTML = re.compile(rb"<!doctype html>.*<title>tensorshare report</title>", re.S)
# A log that has a report at its end starts in some other way.
_TEXT_START = re.compile(
    rb"(error|warning|hint|suspect)\[[\w-]+\]: |[\d,]+ parameters? (did|may) not|where +conversion"
    rb"|(note|run|internal error|tensorshare): |watch |library calls|costliest copies|ruled out"
    rb"|public, |private\n|[\d,]+ public functions? never|suspects? \(this"
    rb"|matters: |no verdict\n|no change in the results\n"
)
_TEXT_END = re.compile(rb"^tensorshare: .*(\n {4,}.*)*\s*\Z", re.M)


def is_replaceable(path: str) -> bool:
    """It is empty, or a report. Raises OSError."""
    if os.path.getsize(path) > MAX_BYTES:
        return False
    with open(path, "rb") as file:
        head = file.read(_HEAD_BYTES)
        if not head or _HTML.match(head):
            return True
        if _TEXT_START.match(head):
            return _TEXT_END.search(head + file.read()) is not None
        return b"{" in head[:16] and _is_json_report(head + file.read())


def _is_json_report(content: bytes) -> bool:
    try:
        found = json.loads(content)
    except (ValueError, RecursionError):
        return False
    match found:
        case {"format": int(), "conversions": list(), "findings": list()}:
            return True
        case {"runs": [{"tool": {"driver": {"name": "tensorshare"}}}]}:
            return True
    return False
