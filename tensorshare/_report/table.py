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

MAX_ROWS, MIN_CODE = 10, 28
MEMORY_LEGEND = "shared, aliased: changing one changes the other."
GRADIENT_LEGEND = "cut: gradients stop. untracked: no gradients."
DEVICE_NOTE = "* marks a call that shares on a CPU, and copies between the host and a GPU"
NOTABLE_BYTES = 1_000_000
_TENSORS = ("Tensor", "Parameter")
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


def _filed_under(row: Row) -> Row:
    """A library's row stands under the user's line that most often led there."""
    return row.get("called_from", [row])[0]


def _why(row: Row) -> str:
    reason = _OBVIOUS.sub("", printable(row["reason"]))
    return f"in {short_place(row, 44)}: {reason}" if "called_from" in row else reason


def _in_the_users_order(rows: list[Row]) -> list[Row]:
    files = list(dict.fromkeys(_filed_under(row)["file"] for row in rows))
    rank = {file: number for number, file in enumerate(files)}
    return sorted(rows, key=lambda r: (rank[_filed_under(r)["file"]], _filed_under(r)["line"]))


def render(rows: list[Row]) -> str:
    from tabulate import tabulate

    rows = _in_the_users_order(rows)
    places = list(map(_filed_under, rows))
    sources = Counter(key[0] for key in {(_site(row), row["source"]["expression"]) for row in rows})
    namesakes = Counter(os.path.basename(file) for file in {place["file"] for place in places})
    cells = [["where", "conversion", "memory", "gradient", "count", "bytes"]]
    for above, row, place in zip([None, *rows], rows, places, strict=False):
        name = os.path.basename(place["file"])
        where = short_place(place if namesakes[name] > 1 else {**place, "file": name})
        memory = row["memory"] + "*" * row.get("device_dependent", False)
        verdicts = memory, row["gradient"], wording.times(row), wording.copied(row)
        cells.append([where, printable(_expression(row, above, sources[_site(row)])), *verdicts])
    legend = f"{MEMORY_LEGEND} {GRADIENT_LEGEND}"
    if all(row["gradient"] == "untracked" for row in rows):
        legend = MEMORY_LEGEND
        for line in cells:
            del line[3]
    whys = ["why", *map(_why, rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    room = WIDTH - (sum(widths) - widths[1]) - 2 * len(widths)
    # The code gives way to the reasons, as long as that brings most of them onto its line.
    lengths = sorted(map(len, whys))
    choices = (room - lengths[len(whys) * quarters // 4 - 1] for quarters in (4, 3, 2))
    width = next((w for w in choices if w >= min(MIN_CODE, widths[1])), room - len("why"))
    for line in cells:
        line[1] = elided(line[1], max(width, len("conversion")))
    aligned = ["left"] * (len(widths) - 2) + ["right"] * 2
    lines = tabulate(cells, tablefmt="plain", colalign=aligned, disable_numparse=True).split("\n")
    for number, why in enumerate(whys):
        beside = f"{lines[number]}  {why}"
        below = f"{lines[number]}\n{wrapped(' ' * (widths[0] + 2) + '└ ', why)}"
        lines[number] = beside if len(beside) <= WIDTH else below
    return "\n".join([*lines, f"({legend})"])


def _weight(row: Row, told: set[tuple[str, int]]) -> tuple[int, ...]:
    is_large = row["bytes_copied"] >= NOTABLE_BYTES
    return (
        (row["file"], row["line"]) in told,
        row["bytes_copied"] if is_large else 0,
        "-packages/" not in row["file"],
        row["gradient"] == "cut",
        row.get("device_dependent", False),
        row["bytes_copied"],
    )


def _outcome(row: Row) -> tuple[Any, ...]:
    return *_site(row), row["source"]["expression"], row["memory"]


def _is_of_a_literal(row: Row) -> bool:
    """A list that is written out can only be copied."""
    source = row["source"]
    is_written_out = source.get("type") in ("list", "tuple") and source["expression"][:1] in "[("
    return is_written_out and row["bytes_copied"] < NOTABLE_BYTES


def _could_be_acted_on(row: Row) -> bool:
    """It copies much, cuts a gradient, cannot be judged, or shares a tensor with an array."""
    if row["bytes_copied"] >= NOTABLE_BYTES:
        return True
    if "-packages/" in row["file"]:
        return False
    if row["memory"] == "unknown":
        return True
    old, new = (row[side].get("type") in _TENSORS for side in ("source", "result"))
    return row["gradient"] == "cut" or (row["memory"] == "shared" and old != new)


def fold(rows: list[Row], findings: list[Finding], room: int) -> list[Row]:
    """The rows to show, still in their order. A table that fits is shown whole."""
    told = {(place["file"], place["line"]) for one in findings for place in one["locations"]}
    in_training = {_outcome(row) for row in rows if row["gradient"] == "flows"}

    def repeats_another(row: Row) -> bool:
        is_evaluation = row["gradient"] == "untracked" or row["reason"].endswith("no_grad")
        return is_evaluation and not row["bytes_copied"] and _outcome(row) in in_training

    def is_told(row: Row) -> bool:
        return (row["file"], row["line"]) in told

    kept = [row for row in rows if not _is_of_a_literal(row)]
    kept = [row for row in kept if is_told(row) or not repeats_another(row)]
    if len(kept) > room:
        kept = [row for row in kept if is_told(row) or _could_be_acted_on(row)]
    ranked = sorted(range(len(kept)), key=lambda n: _weight(kept[n], told), reverse=True)
    return [kept[number] for number in sorted(ranked[:room])]
