"""What every rule has: a name, a severity, and a way to tell a story."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar

from .._fixes.edits import Fix
from .._fixes.reviewing import reviewed
from .._model.source import Site
from .._report.model import Finding, Location, Stalled, finding_key
from .._trace.allocations import Past, Stack
from .._trace.events import Listener, Observation
from .._trace.references import Link, Reference

Story = Sequence[Location | None]
Judged = tuple[Finding, str]  # with what speaks against it, if anything does


class Rule(Listener):
    name: ClassVar[str]
    severity: ClassVar[str] = "error"
    measures: ClassVar[bool] = False  # its conclusions run timings, so they wait for the end

    def __init__(self, run: Observation) -> None:
        self.run = run
        self.sampler = run.sampler
        self._found: dict[Site, tuple[Finding, Fix]] = {}
        self._doubted: dict[Site, Finding] = {}
        self.offers_alternatives = False  # for `bisect`, every edit that might cure a finding
        self.tells_of_routine = False  # `bisect` tries whatever might be the cause
        self.on_urgent: Callable[[Finding], None] | None = None

    @property
    def count(self) -> int:
        """Grows when there is news."""
        return len(self._found)

    def forget_findings(self) -> None:
        self._found.clear()
        self._doubted.clear()

    def has_reported(self, site: Site) -> bool:
        return site in self._found

    def finding(
        self, site: Site, message: str, story: Story, fix: Fix, severity: str = ""
    ) -> Finding:
        return finding(self.name, severity or self.severity, site, message, story, fix)

    def report(
        self,
        site: Site,
        message: str,
        story: Story,
        fix: Fix,
        severity: str = "",
        *,
        is_urgent: bool = False,
    ) -> None:
        """`is_urgent` says that the process may not live to write its report."""
        if site not in self._found:
            found = self.finding(site, message, story, fix, severity)
            self._found[site] = found, fix
            if is_urgent and self.on_urgent is not None:
                self.on_urgent(found)

    def report_suspect(self, site: Site, message: str, story: Story, fix: Fix, doubt: str) -> None:
        """It is dropped if the same site gets a finding."""
        if site not in self._doubted:
            self._doubted[site] = suspect(self.finding(site, message, story, fix), doubt)

    def judged(self) -> Iterator[Judged]:
        """What rests on the whole run so far. With a doubt it is a suspect, and else a finding."""
        return iter(())

    def conclusions(self) -> Iterator[Finding]:
        """Findings that rest on something not having happened so far."""
        return (found for found, doubt in self.judged() if not doubt)

    def suspects(self) -> list[Finding]:
        judged = list(self.judged())
        told = {finding_key(found) for found, doubt in judged if not doubt}
        doubtful: dict[object, Finding] = {}
        for found, doubt in judged:
            if finding_key(found) not in told:
                doubtful.setdefault(finding_key(found), suspect(found, doubt))
        reported = (found for site, found in self._doubted.items() if site not in self._found)
        return [*reported, *doubtful.values()]

    def parameters(self) -> list[Stalled]:
        """Those that do not train. Listing them is no finding."""
        return []

    def findings(self) -> list[Finding]:
        unique: dict[object, Finding] = {}
        reported = [_with_fix(found, fix) for found, fix in self._found.values()]
        for one in (*reported, *self.conclusions()):
            unique.setdefault(finding_key(one), one)
        return list(unique.values())


def finding(rule: str, severity: str, site: Site, message: str, story: Story, fix: Fix) -> Finding:
    """`site` is the one place in the story that stands for the bug."""
    locations = [place for place in story if place is not None]
    here = _position(at(site, ""))
    same = (number for number, place in enumerate(locations) if _position(place) == here)
    found: Finding = {
        "rule": rule,
        "severity": severity,
        "message": message,
        "locations": locations,
        "primary": next(same, 0),
        "fix": fix.text,
    }
    return _with_fix(found, fix)


def _with_fix(found: Finding, fix: Fix) -> Finding:
    fix = reviewed(fix)
    return {**found, "fix": fix.text, "edits": list(fix.edits)}


def _position(place: Location) -> tuple[str, int, int]:
    return place["file"], place["line"], place["column"]


def at(site: Site, role: str, note: str = "", stack: Stack = ()) -> Location:
    place: Location = {
        "file": site.source.label,
        "line": site.line,
        "column": site.source.character_column(*site.span[:2]),
        "end_line": site.span[2],
        "end_column": site.source.character_column(*site.span[2:]),
        "role": role,
        "code": site.statement_text,
        "statement": [site.statement[0], site.statement[2]],
        "function": site.function,
    }
    if note:
        place["note"] = note
    if stack:
        place["stack"] = [{"file": f, "line": line, "function": name} for f, line, name in stack]
    return place


def maybe_at(site: Site | None, role: str, note: str = "") -> Location | None:
    return None if site is None else at(site, role, note)


def suspect(doubtful: Finding, doubt: str) -> Finding:
    return {**doubtful, "severity": "hint", "doubts": [doubt], "weight": 0}


def changed_at(past: Past, times: int = 1) -> Location:
    return at(past.site, "changed", f"at least {times:,} times" if times > 1 else "", past.stack)


def sharing_step(origin: Reference | None) -> Reference | None:
    """The conversion in a value's past that could have copied, and shared."""
    steps = origin.lineage() if origin else ()
    return next((step for step in steps if step.link is Link.CALL), None)
