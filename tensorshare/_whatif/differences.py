"""Where the results of one run differ from those of another, down to a word of its output."""

from __future__ import annotations

import difflib
import math
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from .._model.outputs import TOKEN, Key, Results, Source

MAX_MATCHED = 2000  # lines or words that are matched up by content; more are paired in order
ROUNDING = 1e-6  # a copy can be added up in another order
WHOLE, ADDED = -1, -2  # in place of a word's number: a line that is gone, and lines before it
_PLACE = re.compile(r'(\.py:|\.py", line |\]>:|\]>", line )\d+')
_CARETS = re.compile(r"[\s^~]+")
_DIGITS = re.compile(r"\d+")


class Position(NamedTuple):
    key: Key
    line: int = 0
    word: int = 0


Differences = dict[Position, str]  # with what the other run has there


def lines_of(text: str, code: Collection[str]) -> list[str]:
    """What stays on a terminal. A patch changes the line numbers and the `code` that a traceback
    or a warning quotes, and neither is a result."""
    shown = (line.rstrip("\r").rpartition("\r")[2].strip() for line in text.split("\n"))
    kept = (line for line in shown if line and line not in code and not _CARETS.fullmatch(line))
    return [_PLACE.sub(r"\1", line) for line in kept]


class Run(NamedTuple):
    values: dict[Key, str]
    lines: dict[str, list[str]]

    @classmethod
    def of(cls, results: Results, code: Collection[str]) -> Run:
        lines = {test: lines_of(text, code) for test, text in results.texts.items()}
        return cls(results.values, lines)


def between(old: Run, new: Run) -> Differences:
    found: Differences = {}
    for key in old.values | new.values:
        if old.values.get(key) != new.values.get(key):
            found[Position(key)] = new.values.get(key, "")
    for test in old.lines | new.lines:
        key = Key(Source.OUTPUT, test)
        for line, word, text in _of_lines(old.lines.get(test, []), new.lines.get(test, [])):
            found[Position(key, line, word)] = text
    return found


def _of_lines(old: list[str], new: list[str]) -> Iterator[tuple[int, int, str]]:
    for number, lines in _paired(old, new):
        if number < 0:
            yield ~number, ADDED, lines[0]
        elif not lines:
            yield number, WHOLE, ""
        elif lines[0] != old[number]:
            words = TOKEN.findall(old[number])
            for word, others in _paired(words, TOKEN.findall(lines[0])):
                if word < 0 or len(others) != 1 or not _is_alike(words[word], others[0]):
                    yield number, min(max(word, ~word), len(words) - 1), lines[0]


def _paired(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, Sequence[str]]]:
    """Each old item's number with its new form, or with none if it is gone. Items that were added
    come with the complement of the number that they stand before."""
    blocks = [(0, len(old), 0, len(new))]
    if len(old) != len(new) and max(len(old), len(new)) <= MAX_MATCHED:
        old_forms, new_forms = ([_DIGITS.sub("0", item) for item in side] for side in (old, new))
        matcher = difflib.SequenceMatcher(None, old_forms, new_forms)
        blocks = [code[1:] for code in matcher.get_opcodes()]
    for start, end, new_start, new_end in blocks:
        others = new[new_start:new_end]
        for offset in range(end - start):
            yield start + offset, others[offset : offset + 1]
        if len(others) > end - start:
            yield ~end, others[end - start :]


def _is_alike(one: str, other: str) -> bool:
    if one == other or "." not in one:
        return one == other
    try:
        return math.isclose(float(one), float(other), rel_tol=ROUNDING)
    except ValueError:
        return False
