"""What a saved JSON report keeps of the source: the lines that it mentions, and a digest.

Such a report is committed, or attached to a bug report, and the rest of a file may hold a key.
"""

from __future__ import annotations

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterator

from .._model.source import Source
from .model import Excerpt, Report, places_in


def digest(text: str) -> str:
    """Of the text as Python reads it, so that neither the encoding nor the line ends matter."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _mentioned(report: Report) -> Iterator[tuple[str, int]]:
    for row in (*report["conversions"], *report.get("mutations", ())):
        yield row["file"], row["line"]
    for place in places_in(report):
        yield place["file"], place["line"]
    for story in (*report["findings"], *report.get("suspects", ()), *report.get("silenced", ())):
        for edit in story.get("edits", ()):
            # An edit that ends at the start of a line, as an added import does, leaves it alone.
            last = edit["end_line"] if edit["end_column"] else edit["end_line"] - 1
            yield from ((edit["file"], line) for line in range(edit["line"], last + 1))


def files_in(report: Report) -> set[str]:
    return {file for file, _ in _mentioned(report)}


def of(report: Report) -> dict[str, Excerpt]:
    """One for each file that the report knows, whole or in part."""
    numbers: defaultdict[str, set[int]] = defaultdict(set)
    for file, number in _mentioned(report):
        numbers[file].add(number)
    found = dict(report.get("files", {}))
    for file, text in report.get("sources", {}).items():
        lines = text.split("\n")
        kept = {str(n): lines[n - 1] for n in sorted(numbers[file]) if 1 <= n <= len(lines)}
        found[file] = Excerpt(digest=digest(text), lines=kept)
    return found


def without_sources(report: Report) -> Report:
    shorter = report.copy()
    shorter["files"] = of(report)
    shorter.pop("sources", None)
    return shorter


def sources_for_display(report: Report, project: str) -> dict[str, str]:
    """Each file whole where it is still on disk as it was, and otherwise its known lines."""
    folder = os.path.join(project, report.get("directory", "."))
    found = {}
    for file, excerpt in report.get("files", {}).items():
        text = _text_on_disk(os.path.join(folder, file))
        if text is None or digest(text) != excerpt["digest"]:
            last = max(map(int, excerpt["lines"]), default=0)
            text = "\n".join(excerpt["lines"].get(str(n), "…") for n in range(1, last + 1))
        found[file] = text
    return found | report.get("sources", {})


def _text_on_disk(path: str) -> str | None:
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            return Source(path, file.read(), path).text
    except (OSError, SyntaxError):
        return None
