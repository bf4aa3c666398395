"""`# tensorshare: ignore[rule]` comments."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from .._model.source import Source
from .._report.model import Finding
from .._rules.registry import RULES, unknown

_COMMENT = re.compile(r"#\s*tensorshare:\s*ignore\b\s*(?:\[([^\]]*)\])?")


@lru_cache(maxsize=256)
def _ignored(source: Source) -> dict[int, list[str]]:
    found = {}
    is_worth_decoding = isinstance(source.content, str) or b"tensorshare:" in source.content
    if is_worth_decoding and _COMMENT.search(source.text):
        for line, comment in source.comments():
            if match := _COMMENT.search(comment):
                found[line] = (match[1] or "").lower().replace(",", " ").split() or list(RULES)
    return found


def mistakes(source: Source) -> Iterator[str]:
    for line, names in _ignored(source).items():
        for name in names:
            if name not in RULES:
                yield f"{source.label}:{line}: {unknown('rule', name, RULES)}"


def is_suppressed(finding: Finding, sources: Mapping[str, Source]) -> bool:
    for place in finding["locations"]:
        ignored = _ignored(sources[place["file"]]) if place["file"] in sources else {}
        first, last = place["statement"]
        if any(finding["rule"] in ignored.get(line, ()) for line in range(first, last + 1)):
            return True
    return False
