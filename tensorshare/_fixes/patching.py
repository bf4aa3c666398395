"""Applies edits to text, and shows the difference."""

from __future__ import annotations

import difflib
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping

from .._model.source import no_syntax_warnings
from .._report.model import Edit

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_END = re.compile(r"\r\n|\r|\n")


class Conflict(ValueError):
    """The edits overlap, lie outside the text, or leave something that is not Python."""


def lines_of(text: str) -> list[str]:
    """With their ends. `splitlines` would also break at form feeds, which Python does not."""
    return _LINE.findall(text)


def apply(text: str, edits: Iterable[Edit]) -> str:
    """An edit that comes twice, such as an import, is made once. New lines end as the old do."""
    lines = lines_of(text)
    starts = [0, *itertools.accumulate(map(len, lines))]

    def offset(line: int, column: int) -> int:
        if not 1 <= line <= len(starts) or starts[line - 1] + column > len(text):
            raise Conflict(f"line {line} is not in the file")
        return starts[line - 1] + column

    unique = {
        (
            offset(edit["line"], edit["column"]),
            offset(edit["end_line"], edit["end_column"]),
            edit["text"],
        ): None
        for edit in edits
    }
    pieces = []
    done = 0
    for start, end, new in sorted(unique, key=lambda edit: edit[:2]):
        if start < done or end < start:
            raise Conflict("it overlaps another fix")
        line_end = _LINE_END.search(text, start) or _LINE_END.search(text)
        pieces += [text[done:start], new.replace("\n", line_end[0] if line_end else "\n")]
        done = end
    patched = "".join(pieces) + text[done:]
    try:
        with no_syntax_warnings():
            compile(patched.encode(errors="replace").decode(), "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        raise Conflict(f"the result would not be Python: {error}") from None
    return patched


def undo(text: str, edits: Iterable[Edit], old_lines: Mapping[str, str]) -> str | None:
    """What `text` was before these edits, given the lines that they touched. None if it cannot
    have come from them."""
    spans = {(e["line"], e["column"], e["end_line"], e["end_column"], e["text"]) for e in edits}
    # From the top, so that each edit is found where the report says, once those above are undone.
    for line, column, end_line, end_column, new in sorted(spans):
        start = sum(map(len, lines_of(text)[: line - 1])) + column
        if not text.startswith(new, start):
            return None
        rows = [old_lines.get(str(number), "") for number in range(line, end_line + 1)]
        rows[-1] = rows[-1][:end_column]
        text = text[:start] + "\n".join(rows)[column:] + text[start + len(new) :]
    return text


def diff(file: str, old: str, new: str, context: int = 3) -> Iterator[str]:
    """The lines of a unified diff that `git apply` and `patch -p1` take.

    `file` is seen from the project's root. Git's own header tells it so, in any folder.
    """
    file = file.replace(os.sep, "/")
    old_name, new_name = file, file
    if not os.path.isabs(file):
        old_name, new_name = f"a/{file}", f"b/{file}"
        yield f"diff --git {old_name} {new_name}\n"
    end = "\t" if " " in file else ""
    names = old_name + end, new_name + end
    for line in difflib.unified_diff(lines_of(old), lines_of(new), *names, n=context):
        yield line if line.endswith(("\n", "\r")) else f"{line}\n\\ No newline at end of file\n"


def diff_of_bytes(file: str, old: bytes, new: bytes) -> Iterator[str]:
    return diff(file, old.decode(errors="surrogateescape"), new.decode(errors="surrogateescape"))


def edits_between(file: str, old: str, new: str) -> list[Edit]:
    """Of whole lines."""
    before, after = lines_of(old), lines_of(new)
    edits = []
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    for tag, first, last, new_first, new_last in matcher.get_opcodes():
        if tag != "equal":
            is_open = last == len(before) and not old.endswith("\n")
            end = (last, len(before[-1])) if is_open else (last + 1, 0)
            text = "".join(after[new_first:new_last])
            edits.append(
                Edit(
                    file=file,
                    line=first + 1,
                    column=0,
                    end_line=end[0],
                    end_column=end[1],
                    text=text,
                )
            )
    return edits


def old_line(old: str, new: str, line: int) -> int:
    """The line of `old` that a line of `new` is, or took the place of."""
    matcher = difflib.SequenceMatcher(None, lines_of(old), lines_of(new), autojunk=False)
    for tag, first, _, new_first, new_last in matcher.get_opcodes():
        if new_first < line <= new_last:
            return first + (line - new_first if tag == "equal" else 1)
    return line


def without(old: str, middle: str, new: str) -> str | None:
    """`new`, less the change that made `middle` of `old`. None if the two changes meet."""
    try:
        return apply(middle, [*edits_between("", middle, old), *edits_between("", middle, new)])
    except Conflict:
        return None
