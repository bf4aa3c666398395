"""The section of a text report on what calls copied or allocated within themselves."""

from __future__ import annotations

from collections.abc import Iterator

from . import wording
from .columns import elided, short_place, wrapped
from .model import Inside, Report

MAX_LINES, MAX_CAUSES = 10, 2
MINOR_SHARE = 100  # a line with less than one part in this many of the largest is left out


def _told(rows: list[Inside], width: int, every_row: bool) -> Iterator[str]:
    """One line of the program, and the largest of its parts."""
    first = rows[0]
    lead = f"  {wording.inside_bytes(rows):>9}  {short_place(first):<{width}}  "
    yield f"{lead}{elided(first['expression'], 52)}"
    shown = rows if every_row else rows[:MAX_CAUSES]
    for row in shown:
        part = f"{wording.inside_bytes([row])} " if rows[1:] else ""
        cause = f": {row['cause']}" if "cause" in row else ""
        yield wrapped(" " * 13, f"{part}{row['what']}{cause}", 15)
    if "fix" in first:
        yield wrapped(" " * 13, f"fix: {first['fix']}", 15)


def section(report: Report, every_row: bool) -> str:
    if "inside" not in report:
        return ""
    by_line: dict[tuple[str, int], list[Inside]] = {}
    for row in report["inside"]:
        by_line.setdefault((row["file"], row["line"]), []).append(row)
    if not by_line:
        return "inside calls, nothing was copied"
    sizes = {line: sum(row["bytes"] for row in rows) for line, rows in by_line.items()}
    lines = sorted(sizes, key=lambda line: -sizes[line])
    large = [line for line in lines if sizes[line] * MINOR_SHARE >= sizes[lines[0]]]
    shown = lines if every_row else large[:MAX_LINES]
    width = max(len(short_place(by_line[line][0])) for line in shown)
    told = [text for line in shown for text in _told(by_line[line], width, every_row)]
    if rest := [row for line in lines[len(shown) :] for row in by_line[line]]:
        others = wording.plural(len(lines) - len(shown), "other line")
        told.append(f"  {wording.inside_bytes(rest):>9}  on {others}, which --all lists")
    return "\n".join(["inside calls", *told])
