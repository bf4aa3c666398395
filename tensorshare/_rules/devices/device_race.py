"""Two accesses to the same bytes, one of them a write, that no wait puts in order."""

from __future__ import annotations

import ast

from ..._fixes import edits
from ..._model import syntax
from ..._model.source import Site, span_of
from ..._report.model import Location
from ..._trace.devices import Access, Race
from ..._trace.events import Observation
from ..base import Rule, at


class DeviceRace(Rule):
    name = "device-race"

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._told: set[object] = set()

    def forget_findings(self) -> None:
        super().forget_findings()
        self._told.clear()

    def race(self, race: Race) -> None:
        """A buffer that goes back and forth races in both directions, for want of one wait."""
        first, second = race.first.site, race.second.site
        if first in self._told or second in self._told:
            return
        story = [_place(race.first, "queued", race), _place(race.second, "raced", race)]
        if race.doubt:
            self.report_suspect(second, _message(race), story, _fix(race), race.doubt)
        else:
            self._told |= {first, second}
            self.report(second, _message(race), story, _fix(race))


def _actor(access: Access, race: Race) -> str:
    if access.stream is None:
        return "the host"
    if access.stream == 0:
        return "the default stream"
    return "another side stream" if access is race.second and race.first.stream else "a side stream"


def _subject(access: Access) -> str:
    return "a parameter" if access.array is None else f"`{access.array.text}`"


def _place(access: Access, role: str, race: Race) -> Location:
    verb = "writes" if access.writes else "reads"
    subject = "its result" if access.array is access.site else _subject(access)
    note = f"{_actor(access, race)} {verb} {subject}"
    if access is race.first:
        note += ", and the tensor is then freed" if race.is_reuse else ", at some later time"
    else:
        note += " into the same memory" if race.is_reuse else ""
        note += f", and has not waited for {_actor(race.first, race)}"
    return at(access.site, role, note, access.stack)


def _message(race: Race) -> str:
    first, second = race.first, race.second
    doing = "writing" if first.writes else "reading"
    still = f"while {_actor(first, race)} may still be {doing} it"
    if race.is_reuse:
        return f"the memory of {_subject(first)} is handed out again {still}"
    verb = "changes" if second.writes else "reads"
    return f"{_actor(second, race)} {verb} {_subject(second)} {still}"


def _fix(race: Race) -> edits.Fix:
    first = race.first
    place = f"{first.site.source.label}:{first.site.line}"
    if race.is_reuse and first.array is not None and first.array is not first.site:
        return edits.Fix(
            f"call `{first.array.text}.record_stream(torch.cuda.current_stream())` at {place}, "
            f"or make {_actor(race.second, race)} wait with `wait_stream`"
        )
    if race.second.stream is not None:
        return edits.Fix(
            f"first call `torch.cuda.current_stream().wait_stream(s)`, with the stream of {place}"
        )
    wait = f"record an event after {place}, and call its `synchronize()` first"
    blocking = _blocking(first.site)
    if blocking is None:
        return edits.Fix(wait)
    return blocking._replace(text=f"{blocking.text}  # or {wait}")


def _blocking(copy: Site) -> edits.Fix | None:
    call = syntax.tree_of(copy.source).by_span.get(copy.span)
    for keyword in call.keywords if isinstance(call, ast.Call) else ():
        if keyword.arg == "non_blocking":
            return edits.replace(copy, "False", span=span_of(keyword.value))
    return None
