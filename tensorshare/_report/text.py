"""The report for a terminal: findings, then one row for each site and outcome, then a summary."""

from __future__ import annotations

import os
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from . import wording
from .model import Finding, Location, Report, is_estimate
from .printable import printable

WIDTH, MAX_ROWS, MAX_PLACE, MIN_CODE = 100, 60, 30, 28
COSTLIEST, NOTABLE_BYTES = 5, 1_000_000
_COLOURS = {"error": "1;31", "warning": "1;33", "hint": "1;36"}
_OBVIOUS = re.compile("^(dtype changed from |same address; )")
Row = dict[str, Any]


def _elided(text: str, width: int) -> str:
    text = printable(text)
    return (
        text if len(text) <= width else f"{text[: width - 1 - width // 3]}…{text[-(width // 3) :]}"
    )


def _wrapped(lead: str, text: str, indent: int | None = None) -> str:
    return textwrap.fill(
        printable(text) or "-",
        WIDTH,
        initial_indent=lead,
        subsequent_indent=" " * (len(lead) if indent is None else indent),
        break_on_hyphens=False,
    )


def _place(place: Any, most: int = MAX_PLACE) -> str:
    text = printable(f"{place['file'].rpartition('-packages/')[2]}:{place['line']}")
    while len(text) > most and os.sep in text.removeprefix("…/"):
        text = "…/" + text.removeprefix("…/").partition(os.sep)[2]
    return text if len(text) <= most else f"…{text[1 - most :]}"


def _step(place: Location, width: int) -> Iterator[str]:
    lead = f"  {_elided(place['role'], 9):<9} "
    code = _elided(place.get("code", ""), 3 * WIDTH)
    yield _wrapped(lead, f"{_place(place, 60):<{width}}  {code}", len(lead) + 4)
    if "note" in place:
        yield _wrapped(" " * len(lead), place["note"])
    for caller in place.get("stack", ()):
        yield _wrapped(" " * len(lead), f"called from {_place(caller, 60)} in {caller['function']}")


def story(finding: Finding, *, colour: bool = False) -> str:
    kind = "suspect" if "doubts" in finding else finding["severity"]
    label = printable(f"{kind}[{finding['rule']}]")
    headline = _wrapped(f"{label}: ", finding["message"], 4)
    if colour:
        headline = f"\x1b[{_COLOURS[finding['severity']]}m{label}\x1b[0m{headline[len(label) :]}"
    width = max(len(_place(place, 60)) for place in finding["locations"])
    steps = [line for place in finding["locations"] for line in _step(place, width)]
    doubts = [("doubt", doubt) for doubt in finding.get("doubts", ())]
    ends = [*wording.whereabouts(finding), *doubts, ("fix", finding["fix"])]
    return "\n".join([headline, *steps, *(_wrapped(f"  {k:<9} ", text) for k, text in ends)])


def _expression(row: Row, above: Row | None, sources: int) -> str:
    text = row["expression"]
    if sources > 1:
        return f"{row['source']['expression']} in {text}"
    if above and (above["file"], above["line"]) == (row["file"], row["line"]):
        inner = above["expression"]
        if inner != text and inner == row["source"]["expression"]:
            return text.replace(inner, "…", 1)
    return text


def _table(rows: list[Row]) -> str:
    from tabulate import tabulate

    def site(row: Row) -> tuple[Any, ...]:
        return row["file"], row["line"], row["column"], row["expression"]

    sources = Counter(key[0] for key in {(site(row), row["source"]["expression"]) for row in rows})
    namesakes = Counter(os.path.basename(file) for file in {row["file"] for row in rows})
    cells = [["where", "conversion", "memory", "gradient", "count", "bytes"]]
    for above, row in zip([None, *rows], rows, strict=False):
        name = os.path.basename(row["file"])
        where = _place(row if namesakes[name] > 1 else {**row, "file": name})
        verdicts = row["memory"], row["gradient"], wording.times(row), wording.copied(row)
        cells.append([where, printable(_expression(row, above, sources[site(row)])), *verdicts])
    whys = ["why", *(_OBVIOUS.sub("", printable(row["reason"])) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    room = WIDTH - (sum(widths) - widths[1]) - 2 * len(widths)
    # The code gives way to the reasons, as long as that brings most of them onto its line.
    lengths = sorted(map(len, whys))
    choices = (room - lengths[len(whys) * quarters // 4 - 1] for quarters in (4, 3, 2))
    width = next((w for w in choices if w >= min(MIN_CODE, widths[1])), room - len("why"))
    for line in cells:
        line[1] = _elided(line[1], max(width, len("conversion")))
    aligned = ["left"] * 4 + ["right"] * 2
    lines = tabulate(cells, tablefmt="plain", colalign=aligned, disable_numparse=True).split("\n")
    for number, why in enumerate(whys):
        beside = f"{lines[number]}  {why}"
        below = f"{lines[number]}\n{_wrapped(' ' * (widths[0] + 2) + '└ ', why)}"
        lines[number] = beside if len(beside) <= WIDTH else below
    return "\n".join(lines)


def _kept(rows: list[Row], findings: list[Finding]) -> list[Row]:
    """Of too many rows, those that are likeliest to matter, still in their order."""
    in_stories = {(p["file"], p["line"]) for finding in findings for p in finding["locations"]}

    def weight(number: int) -> tuple[Any, ...]:
        row = rows[number]
        crosses = row["source"].get("type") != row["result"].get("type")
        return (
            (row["file"], row["line"]) in in_stories,
            "-packages/" not in row["file"],
            row["gradient"] == "cut",
            row["bytes_copied"] >= NOTABLE_BYTES,
            crosses,
            row["bytes_copied"],
        )

    return [rows[n] for n in sorted(sorted(range(len(rows)), key=weight, reverse=True)[:MAX_ROWS])]


def _listing(title: str, lines: Iterable[tuple[str, str]]) -> str:
    listed = [_wrapped(f"  {lead}  ", text) for lead, text in lines]
    return "\n".join([title, *listed]) if listed else ""


def _costliest(rows: list[Row]) -> str:
    large = [row for row in rows if row["bytes_copied"] >= NOTABLE_BYTES]
    large.sort(key=lambda row: -row["bytes_copied"])
    lines = (
        (f"{wording.copied(row):>9}  {_place(row)}", _elided(row["expression"], 52))
        for row in large[:COSTLIEST]
    )
    return _listing("costliest copies", lines)


def _mutations(rows: list[Row]) -> str:
    def told(row: Row) -> tuple[str, str]:
        often = f" ({wording.times(row)} times)" if row["count"] > 1 else ""
        return _place(row), f"{_elided(row['expression'], 120)} changed `{row['argument']}`{often}"

    return _listing("library calls that changed an argument", map(told, rows))


def render(
    report: Report, *, colour: bool = False, every_row: bool = False, suspects: bool = False
) -> str:
    rows, mutations = report["conversions"], report.get("mutations", [])
    shown = rows if every_row or len(rows) <= MAX_ROWS else _kept(rows, report["findings"])
    notes = list(report.get("notices", ()))
    if len(shown) < len(rows):
        kept = set(map(id, shown))
        folded = Counter(row["memory"] for row in rows if id(row) not in kept)
        kinds = ", ".join(f"{count:,} {memory}" for memory, count in folded.most_common())
        notes.append(f"folded {wording.plural(folded.total(), 'row')} ({kinds}); --all shows them")
    doubtful = report.get("suspects", [])
    if doubtful and not suspects:
        count = wording.plural(len(doubtful), "suspect")
        notes.append(f"{count}, with too little evidence for a finding; --suspects lists them")
    if any(map(is_estimate, (*shown, *mutations))):
        notes.append("~ marks an estimate from a sample; --exhaustive inspects every execution")
    last = [
        *(_wrapped("note: ", note) for note in notes),
        *(_wrapped("internal error: ", error) for error in report["internal_errors"]),
        _wrapped("tensorshare: ", wording.summary(report)),
    ]
    sections = [
        *(story(finding, colour=colour) for finding in report["findings"]),
        *(story(suspect, colour=colour) for suspect in doubtful if suspects),
        _mutations(mutations),
        _costliest(rows),
        _table(shown) if shown else "",
        "\n".join(last),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"
