"""Works out what `tensorshare fix` does to each file, and what it must leave alone."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from .._model.source import Source, encoding_of
from .._report import excerpts
from .._report.model import Edit, Excerpt, Finding, Report, primary
from .._system.paths import is_within, portable
from . import patching


def describe(finding: Finding) -> str:
    place = primary(finding)
    return f"{finding['rule']} at {place['file']}:{place['line']}"


class Refusal(Exception):
    """Why a file is left as it is."""


@dataclass
class Patch:
    """One file, as some reports saw it, with their fixes."""

    path: str
    excerpt: Excerpt | None
    wanted: list[tuple[Finding, list[Edit]]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # those whose fixes fit together
    has_skipped: bool = False

    def has_its_fixes(self, project: str) -> bool:
        """Raises Refusal for a file that is neither as the report saw it, nor fixed."""
        return self._read(project)[1] is None

    def contents(self, project: str, say: Callable[[str], None]) -> tuple[bytes, bytes]:
        """The file now, and with the fixes. The two are equal if it has them already."""
        content, text = self._read(project)
        if text is None:
            return content, content
        try:
            encoding = encoding_of(content)
            edits = self._that_fit(text, say)
            patched = patching.apply(content.decode(encoding, "surrogateescape"), edits)
            return content, patched.encode(encoding, "surrogateescape")
        except ValueError as error:
            raise Refusal(str(error)) from None

    def _read(self, project: str) -> tuple[bytes, str | None]:
        """Its bytes, and its text if the fixes are still to be made."""
        self._check_its_place(project)
        if self.excerpt is None:
            raise Refusal("the report does not know its text")
        try:
            with open(self.path, "rb") as file:
                content = file.read()
            text = Source(self.path, content, "").text
        except (OSError, SyntaxError, ValueError) as error:
            raise Refusal(str(error)) from None
        if excerpts.digest(text) == self.excerpt["digest"]:
            return content, text
        if not self._undoes_to_the_original(text, self.excerpt):
            raise Refusal("it has changed since the report")
        return content, None

    def _check_its_place(self, project: str) -> None:
        if self.path.endswith("]"):
            raise Refusal("it is a notebook's cell")
        if not os.path.lexists(self.path):
            raise Refusal("it does not exist")
        path = os.path.realpath(self.path)
        if not is_within(path, os.path.realpath(project)) or "-packages/" in portable(path):
            raise Refusal("it lies outside the project")

    def _undoes_to_the_original(self, text: str, excerpt: Excerpt) -> bool:
        edits = [edit for _, own in self.wanted for edit in own]
        original = patching.undo(text, edits, excerpt["lines"])
        return original is not None and excerpts.digest(original) == excerpt["digest"]

    def _that_fit(self, text: str, say: Callable[[str], None]) -> list[Edit]:
        """Of two fixes that overlap, the earlier stays."""
        kept: list[Edit] = []
        for finding, edits in self.wanted:
            if all(edit in kept for edit in edits):
                continue  # another rank has it too
            try:
                if _comments(text) - _comments(patching.apply(text, [*kept, *edits])):
                    raise patching.Conflict("it would drop a comment")
            except patching.Conflict as conflict:
                say(f"skipped {describe(finding)}: {conflict}")
                self.has_skipped = True
                continue
            kept += edits
            self.findings.append(finding)
        return kept


def _comments(text: str) -> Counter[str]:
    return Counter(comment for _, comment in Source("", text, "").comments())


def plan(chosen: Iterable[tuple[Report, Finding]], project: str) -> list[Patch]:
    patches: dict[tuple[str, str | None], Patch] = {}
    known: dict[int, dict[str, Excerpt]] = {}  # by the report's id
    for report, finding in chosen:
        if id(report) not in known:
            known[id(report)] = excerpts.of(report)
        for file in dict.fromkeys(edit["file"] for edit in finding["edits"]):
            path = os.path.normpath(os.path.join(project, report.get("directory", "."), file))
            excerpt = known[id(report)].get(file)
            key = path, excerpt["digest"] if excerpt else None
            patch = patches.setdefault(key, Patch(path, excerpt))
            if patch.excerpt is not None and excerpt is not None:
                patch.excerpt["lines"] |= excerpt["lines"]
            patch.wanted.append((finding, [e for e in finding["edits"] if e["file"] == file]))
    return list(patches.values())
