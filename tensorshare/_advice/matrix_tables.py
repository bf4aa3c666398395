"""The matrix as a grid, as a list of cells, or as JSON."""

from __future__ import annotations

import dataclasses
import json
import textwrap
from itertools import groupby

from tabulate import tabulate

from .matrix import Cell, Survey
from .running import format_seconds

WIDTH = 100
_MEMORY = {"aliased": "=", "shared": "S", "disjoint": "D", "copied": "C", "unknown": "?"}
_GRADIENT = {"flows": "+", "cut": "-", "untracked": "", "unknown": "?"}
_DTYPES = {None: "", "float": "", "float32": "", "float64": "d", "int64": "i", "uint8": "u"}
_SHORT = {
    "transposed": "T",
    "reversed": "rev",
    "readonly": "ro",
    "float64": "f64",
    "nonleaf": "node",
}
_LEGEND = (
    "= aliased, S shared, C copied, ? unknown, · raised; gradient: + flows, - cut; "
    "r read-only result; ! the call changed its source; the result is float32, or else "
    "d float64, i int64, u uint8, o other; * in the Array API standard. "
    "--api and --source give reasons and errors."
)


def _symbol(cell: Cell) -> str:
    if cell.memory is None or cell.gradient is None:
        return "·"
    marks = "r" * (cell.writable is False) + "!" * cell.changed_source
    return f"{_MEMORY[cell.memory]}{_GRADIENT[cell.gradient]}{marks}{_DTYPES.get(cell.dtype, 'o')}"


def _call(cell: Cell, markdown: bool) -> str:
    code = f"`{cell.api}`" if markdown else cell.api
    return code + (" \\*" if markdown else " *") * cell.standard


def _notes(survey: Survey, *more: str) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in survey.versions.items())
    lines = [*more, *survey.notes, f"measured now, with {versions}"]
    return "\n".join(textwrap.fill(line, WIDTH) for line in lines)


def grid(survey: Survey, *, markdown: bool) -> str:
    names = [source.name for source in survey.sources]
    rows = [list(cells) for _, cells in groupby(survey.cells, lambda cell: cell.api)]
    body = [[_call(row[0], markdown), *map(_symbol, row)] for row in rows]
    if markdown:
        return f"{tabulate(body, ['call', *names], 'github')}\n\n{_notes(survey, _LEGEND)}"
    headings = ["call", *(_SHORT.get(name, name) for name in names)]
    for row in body:
        row[0] = row[0].replace("=torch.", "=").replace("tf.experimental.", "")
    tables = []
    for start in range(1, len(names) + 1, 11):
        part = [[row[0], *row[start : start + 11]] for row in (headings, *body)]
        part = [row for row in part if start == 1 or set(row[1:]) != {"·"}]
        widths = [max(map(len, column)) for column in zip(*part, strict=True)]
        tables.append("\n".join(" ".join(map(str.ljust, row, widths)).rstrip() for row in part))
    about = "; ".join(
        f"{_SHORT[s.name]} ({s.name}): {s.about}" if s.name in _SHORT else f"{s.name}: {s.about}"
        for s in survey.sources
    )
    return "\n\n".join([*tables, _notes(survey, _LEGEND, about)])


def _details(cell: Cell) -> list[str]:
    if cell.error is not None:
        return [cell.source, "raised", "", "", cell.error]
    extras = ["read-only"] * (cell.writable is False) + ["changed its source"] * cell.changed_source
    verdicts = [str(cell.memory), str(cell.gradient), cell.dtype or ""]
    return [cell.source, *verdicts, "; ".join([str(cell.reason), *extras])]


def _timing(cell: Cell) -> str:
    if cell.seconds is None or cell.spread is None:
        return ""
    return f"{format_seconds(cell.seconds)} ± {cell.spread / cell.seconds:.0%}"


def listing(survey: Survey, *, markdown: bool) -> str:
    timed = any(cell.seconds is not None for cell in survey.cells)
    headers = ["source", "memory", "gradient", "dtype", *["time"] * timed, "why"]
    sections = []
    for _, group in groupby(survey.cells, lambda cell: cell.api):
        cells = list(group)
        rows = [[*_details(c)[:4], *[_timing(c)] * timed, _details(c)[4]] for c in cells]
        if markdown:
            rows = [[text.replace("|", "\\|").replace("<", "\\<") for text in row] for row in rows]
            table = "\n" + tabulate(rows, headers, "github")
        else:
            room = [None] * (len(headers) - 1) + [38 if timed else 54]
            table = tabulate(rows, headers, maxcolwidths=room, disable_numparse=True)
        sections.append(f"{_call(cells[0], markdown)}\n{table}")
    standard = ["* in the Array API standard"] * any(cell.standard for cell in survey.cells)
    return "\n\n".join([*sections, _notes(survey, *("\\" * markdown + s for s in standard))])


def as_json(survey: Survey) -> str:
    content = {
        "versions": survey.versions,
        "sources": {source.name: source.about for source in survey.sources},
        "cells": [dataclasses.asdict(cell) for cell in survey.cells],
        "notes": survey.notes,
    }
    return json.dumps(content, indent=1)
