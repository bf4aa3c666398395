"""An audit's table for a terminal."""

from __future__ import annotations

from itertools import groupby

from . import effects
from .columns import WIDTH, elided, short_place, wrapped
from .model import EffectRow, Report
from .printable import printable
from .wording import plural

MAX_ROWS = 30  # of one section
MAX_FILES, MAX_NAMES = 8, 6  # of the functions that never ran
_NAME_WIDTH, _PLACE_WIDTH = 34, 24


def heading_of(row: EffectRow) -> str:
    if effects.is_leading(row):
        return "public, and only sometimes: the likeliest bugs"
    if not row["public"]:
        return "private"
    return "public, and declared" if effects.declaration(row) else "public, in every call"


def told(row: EffectRow) -> str:
    declared = effects.declaration(row)
    return effects.sentence(row) + (f" (declared by {declared})" if declared else "")


def _table(rows: list[EffectRow]) -> str:
    from tabulate import tabulate

    cells = [
        [elided(row["function"], _NAME_WIDTH), short_place(row, _PLACE_WIDTH), told(row)]
        for row in rows
    ]
    cells = [list(map(printable, row)) for row in cells]
    room = WIDTH - 6 - sum(max(len(row[column]) for row in cells) for column in (0, 1))
    widths = [None, None, room]
    text = tabulate(cells, tablefmt="plain", maxcolwidths=widths, disable_numparse=True)
    return "\n".join(f"  {line}" for line in text.split("\n"))


def _not_run(files: dict[str, list[str]], every_row: bool) -> str:
    lines = [f"{plural(sum(map(len, files.values())), 'public function')} never ran"]
    for file, names in list(files.items())[: None if every_row else MAX_FILES]:
        listed = ", ".join(names if every_row else names[:MAX_NAMES])
        if not every_row and len(names) > MAX_NAMES:
            listed += f" and {len(names) - MAX_NAMES:,} more"
        lines.append(wrapped("  ", f"{file.rpartition('-packages/')[2]}: {listed}", 6))
    if not every_row and len(files) > MAX_FILES:
        lines.append(
            f"  and those of {plural(len(files) - MAX_FILES, 'more file')}; --all lists them"
        )
    return "\n".join(lines)


def sections(report: Report, every_row: bool) -> list[str]:
    """Against a baseline only what is new is of interest, and that is among the findings."""
    if "effects" not in report or ("baseline" in report and not every_row):
        return []
    found = []
    for heading, group in groupby(effects.likeliest_first(report["effects"]), heading_of):
        rows = list(group)
        shown = rows if every_row else rows[:MAX_ROWS]
        more = [f"  and {len(rows) - len(shown):,} more; --all lists them"] * (rows != shown)
        found.append("\n".join([heading, _table(shown), *more]))
    if any("unless" in row for row in report["effects"]):
        found.append(
            '("when" is what told the calls of this run apart, and need not be the cause.)'
        )
    files = {file: names for file, names in report.get("not_run", {}).items() if names}
    return [*found, _not_run(files, every_row)] if files else found
