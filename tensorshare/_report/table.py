"""The table of conversions for a terminal, and which of its rows are worth reading."""

from __future__ import annotations

import os
import re
from collections import Counter
from typing import Any

from . import wording
from .columns import WIDTH, elided, short_place, wrapped
from .model import Finding
from .printable import printable

MAX_ROWS, SHORT_TABLE, MIN_CODE = 60, 12, 28
LEGEND = (
    "shared, aliased: changing one changes the other. cut: gradients stop. untracked: no gradients."
)
DEVICE_NOTE = "* marks a call that shares on a CPU, and copies between the host and a GPU"
NOTABLE_BYTES = 1_000_000
_OBVIOUS = re.compile("^(dtype changed from |same address; )")
Row = dict[str, Any]


def _site(row: Row) -> tuple[Any, ...]:
    return row["file"], row["line"], row["column"], row["expression"]


def _expression(row: Row, above: Row | None, sources: int) -> str:
    text = row["expression"]
    if sources > 1:
        return f"{row['source']['expression']} in {text}"
    if above and (above["file"], above["line"]) == (row["file"], row["line"]):
        inner = above["expression"]
        if inner != text and inner == row["source"]["expression"]:
            return text.replace(inner, "…", 1)
    return text


def render(rows: list[Row]) -> str:
    from tabulate import tabulate

    sources = Counter(key[0] for key in {(_site(row), row["source"]["expression"]) for row in rows})
    namesakes = Counter(os.path.basename(file) for file in {row["file"] for row in rows})
    cells = [["where", "conversion", "memory", "gradient", "count", "bytes"]]
    for above, row in zip([None, *rows], rows, strict=False):
        name = os.path.basename(row["file"])
        where = short_place(row if namesakes[name] > 1 else {**row, "file": name})
        memory = row["memory"] + "*" * row.get("device_dependent", False)
        verdicts = memory, row["gradient"], wording.times(row), wording.copied(row)
        cells.append([where, printable(_expression(row, above, sources[_site(row)])), *verdicts])
    whys = ["why", *(_OBVIOUS.sub("", printable(row["reason"])) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    room = WIDTH - (sum(widths) - widths[1]) - 2 * len(widths)
    # The code gives way to the reasons, as long as that brings most of them onto its line.
    lengths = sorted(map(len, whys))
    choices = (room - lengths[len(whys) * quarters // 4 - 1] for quarters in (4, 3, 2))
    width = next((w for w in choices if w >= min(MIN_CODE, widths[1])), room - len("why"))
    for line in cells:
        line[1] = elided(line[1], max(width, len("conversion")))
    aligned = ["left"] * 4 + ["right"] * 2
    lines = tabulate(cells, tablefmt="plain", colalign=aligned, disable_numparse=True).split("\n")
    for number, why in enumerate(whys):
        beside = f"{lines[number]}  {why}"
        below = f"{lines[number]}\n{wrapped(' ' * (widths[0] + 2) + '└ ', why)}"
        lines[number] = beside if len(beside) <= WIDTH else below
    return "\n".join([*lines, f"({LEGEND})"])


def _weight(row: Row, told: set[tuple[str, int]]) -> tuple[int, ...]:
    return (
        (row["file"], row["line"]) in told,
        "-packages/" not in row["file"],
        row["gradient"] == "cut",
        row.get("device_dependent", False),
        row["bytes_copied"] >= NOTABLE_BYTES,
        row["source"].get("type") != row["result"].get("type"),
        row["bytes_copied"],
    )


def _outcome(row: Row) -> tuple[Any, ...]:
    return *_site(row), row["source"]["expression"], row["memory"]


def _is_routine(row: Row) -> bool:
    """It neither copies, nor cuts, nor leaves its library, nor hangs on a coincidence."""
    if row["memory"] in ("copied", "unknown") or row["gradient"] in ("cut", "unknown"):
        return False
    if row["reason"].startswith("already") or row.get("device_dependent"):
        return False
    tensors = ("Tensor", "Parameter")
    old, new = row["source"].get("type"), row["result"].get("type")
    return old == new or (old in tensors and new in tensors)


def fold(rows: list[Row], findings: list[Finding]) -> tuple[list[Row], Counter[str]]:
    """The rows to show, still in their order, and how many of each kind were left out."""
    told = {(place["file"], place["line"]) for one in findings for place in one["locations"]}
    in_training = {_outcome(row) for row in rows if row["gradient"] == "flows"}
    folded: Counter[str] = Counter()
    kept = []
    for row in rows:
        is_evaluation = row["gradient"] == "untracked" or row["reason"].endswith("no_grad")
        if (row["file"], row["line"]) in told:
            kept.append(row)
        elif is_evaluation and not row["bytes_copied"] and _outcome(row) in in_training:
            folded["repeating a row with no gradient"] += 1
        elif len(rows) > SHORT_TABLE and _is_routine(row):
            folded[
                "plain views" if row["memory"] != "aliased" else "giving the same object back"
            ] += 1
        else:
            kept.append(row)
    ranked = sorted(range(len(kept)), key=lambda n: _weight(kept[n], told), reverse=True)
    folded.update(kept[number]["memory"] for number in ranked[MAX_ROWS:])
    return [kept[number] for number in sorted(ranked[:MAX_ROWS])], folded
