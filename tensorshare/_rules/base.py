"""What every rule has: a name, a severity, and a way to tell a story."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from .._analysis.layout import format_bytes
from .._evidence.events import Listener, Observation, Stack
from .._evidence.source import Kind, Site
from .._evidence.values import Handle, Link, Origin, Past, Value
from .._report.model import Finding, Location, finding_key
from .fixes import Fix


class Rule(Listener):
    name: ClassVar[str]
    severity: ClassVar[str] = "error"
    measures: ClassVar[bool] = False  # its conclusions run timings, so they wait for the end
    urgent: ClassVar[bool] = False  # the process may not live to write its report

    def __init__(self, run: Observation) -> None:
        self.run = run
        self._found: dict[Site, Finding] = {}
        self.on_urgent: Any = None

    @property
    def count(self) -> int:
        return len(self._found)

    def forget_findings(self) -> None:
        self._found.clear()

    def has_reported(self, site: Site) -> bool:
        return site in self._found

    def finding(
        self,
        site: Site,
        message: str,
        story: Sequence[Location | None],
        fix: Fix,
        severity: str = "",
    ) -> Finding:
        """`site` is the one place in the story that stands for the bug."""
        locations = [place for place in story if place is not None]
        here = at(site, "")
        same = (
            number
            for number, place in enumerate(locations)
            if all(place.get(key) == here.get(key) for key in ("file", "line", "column"))
        )
        return {
            "rule": self.name,
            "severity": severity or self.severity,
            "message": message,
            "locations": locations,
            "primary": next(same, 0),
            "fix": fix.text,
            "edits": list(fix.edits),
        }

    def report(
        self,
        site: Site,
        message: str,
        story: Sequence[Location | None],
        fix: Fix,
        severity: str = "",
    ) -> None:
        if site not in self._found:
            self._found[site] = self.finding(site, message, story, fix, severity)
            if self.urgent and self.on_urgent is not None:
                self.on_urgent(self._found[site])

    def retract(self, site: Site) -> None:
        """Later evidence showed that it was meant."""
        self._found.pop(site, None)

    def conclusions(self) -> Iterator[Finding]:
        """Findings that rest on something not having happened so far."""
        return iter(())

    def findings(self) -> list[Finding]:
        every = [*self._found.values(), *self.conclusions()]
        return list({finding_key(finding): finding for finding in reversed(every)}.values())[::-1]


def at(site: Site, role: str, note: str = "", stack: Stack = ()) -> Location:
    place: Location = {
        "file": site.source.label,
        "line": site.line,
        "column": site.source.character_column(*site.span[:2]),
        "role": role,
        "code": site.statement_text,
        "statement": [site.statement[0], site.statement[2]],
    }
    if note:
        place["note"] = note
    if stack:
        place["stack"] = [{"file": f, "line": line, "function": name} for f, line, name in stack]
    return place


def changed_at(past: Past | None, times: int = 1) -> Location | None:
    if past is None:
        return None
    return at(past.site, "changed", f"at least {times:,} times" if times > 1 else "", past.stack)


def name_of(handle: Handle) -> str:
    return f"`{handle.site.text}`" if handle.link is not Link.PARAMETER else f"`{handle.site.name}`"


def is_attribute(handle: Handle) -> bool:
    return handle.site.kind in (Kind.ATTRIBUTE, Kind.STORE_ATTRIBUTE)


def amount(value: Value) -> str:
    arrays = value.arrays()
    size = format_bytes(sum(array.layout.bytes for array in arrays if array.layout))
    return size if len(arrays) == 1 else f"{len(arrays)} arrays ({size})"


def sharing_step(origin: Origin | None) -> Origin | None:
    """The conversion in a value's past that could have copied, and shared."""
    steps = origin.lineage() if origin else ()
    return next((step for step in steps if step.link is Link.CALL), None)
