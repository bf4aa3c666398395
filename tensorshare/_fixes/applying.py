"""Works out what `tensorshare fix` does to each file, and what it must leave alone."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from .._model.source import Source, encoding_of
from .._report.model import Edit, Finding, Report, primary
from . import patching

# Their fixes add a copy or a detach(), or mend a call that raised. The others change what is
# computed, trained or drawn at random, rebind a name, or make a copy into a share.
SAFE_RULES = (
    "write-through",
    "stale-snapshot",
    "readonly-write",
    "silent-grad-corruption",
    "failed-conversion",
    "graph-retained",
    "oversized-storage",
)


def is_safe(finding: Finding) -> bool:
    return finding.get("proven", False) or finding["rule"] in SAFE_RULES


def describe(finding: Finding) -> str:
    place = primary(finding)
    return f"{finding['rule']} at {place['file']}:{place['line']}"


class Refusal(Exception):
    """Why a file is left as it is."""


@dataclass
class Patch:
    """One file, as a report saw it, with the fixes that fit together."""

    path: str
    reported: str | None
    edits: list[Edit] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def add(self, finding: Finding, edits: list[Edit]) -> None:
        """Raises Conflict."""
        if self.reported is not None:
            patched = patching.apply(self.reported, [*self.edits, *edits])
            if _comments(self.reported) - _comments(patched):
                raise patching.Conflict("it would drop a comment")
        self.edits += edits
        self.findings.append(finding)

    def contents(self, project: str) -> tuple[bytes, bytes]:
        """The file now, and with the fixes. The two are equal if it has them already."""
        if self.path.endswith("]") or not os.path.lexists(self.path):
            raise Refusal(
                "it is a notebook's cell" if self.path.endswith("]") else "it does not exist"
            )
        is_inside = os.path.realpath(self.path).startswith(
            os.path.join(os.path.realpath(project), "")
        )
        if not is_inside or "-packages/" in os.path.realpath(self.path):
            raise Refusal("it lies outside the project")
        if self.reported is None:
            raise Refusal("the report does not hold its text")
        try:
            with open(self.path, "rb") as file:
                content = file.read()
            now = Source(self.path, content, "").text
            if now == patching.apply(self.reported, self.edits):
                return content, content
            if now != self.reported:
                raise Refusal("it has changed since the report")
            encoding = encoding_of(content)
            patched = patching.apply(content.decode(encoding, "surrogateescape"), self.edits)
            return content, patched.encode(encoding, "surrogateescape")
        except (OSError, SyntaxError, ValueError) as error:
            raise Refusal(str(error)) from None


def _comments(text: str) -> Counter[str]:
    return Counter(comment for _, comment in Source("", text, "").comments())


def plan(
    chosen: Iterable[tuple[Report, Finding]], project: str
) -> tuple[list[Patch], list[tuple[Finding, str]]]:
    """The patches, and each finding that was skipped, with the reason."""
    patches: dict[tuple[str, str | None], Patch] = {}
    skipped = []
    for report, finding in chosen:
        try:
            for file, edits in _by_file(finding):
                path = os.path.normpath(os.path.join(project, report.get("directory", "."), file))
                reported = report.get("sources", {}).get(file)
                patch = patches.setdefault((path, reported), Patch(path, reported))
                if not all(edit in patch.edits for edit in edits):  # another rank has it too
                    patch.add(finding, edits)
        except patching.Conflict as conflict:
            skipped.append((finding, str(conflict)))
    return [patch for patch in patches.values() if patch.edits], skipped


def _by_file(finding: Finding) -> Iterator[tuple[str, list[Edit]]]:
    for file in dict.fromkeys(edit["file"] for edit in finding["edits"]):
        yield file, [edit for edit in finding["edits"] if edit["file"] == file]
