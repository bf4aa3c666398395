"""`--watch FILE:LINE`: the memory of what a line assigns or keeps, its references and changes."""

from __future__ import annotations

import linecache
import os
import sys
from typing import TYPE_CHECKING

from .._backends import backend_of, layout_of
from .._backends.containers import members
from .._model.layout import Layout
from .._model.overlap import overlaps
from .._model.source import Kind, Role, Site, Source
from .._model.vocabulary import KEEPERS
from .._report.model import Caller, Location, Watched
from .._rules.base import at
from .._trace.allocations import Notes
from .._watch.targets import Target, why_unwatchable
from .._watch.watchpoint import Change, Watchpoint
from .scope import Scope

if TYPE_CHECKING:
    from .._analysis.context.state import State

MAX_RUNS = 16  # of the line, whose values are watched at one time
MAX_ARRAYS = 4096  # in one value
MAX_REFERENCES = 64  # to one allocation
MAX_LIBRARY_CALLERS = 2
References = dict[tuple[Site, object], Layout]


def location_of(change: Change, scope: Scope) -> Location:
    """Its stack has the user's frames, and the nearest few of a library's."""
    stack = [
        Caller(file=file if file.startswith("<") else scope.label(file), line=line, function=name)
        for number, (file, line, name) in enumerate(change.stack)
        if not file.startswith("<frozen")
        if scope.covers(file) or (number < MAX_LIBRARY_CALLERS and not scope.covers(change.file))
    ]
    return {
        "file": change.file if change.file.startswith("<") else scope.label(change.file),
        "line": change.line,
        "role": "changed",
        "code": linecache.getline(change.file, change.line).strip(),
        "function": change.function,
        "count": change.count,
        "stack": stack,
    }


def _makes_a_reference(site: Site) -> bool:
    call = site.parent
    if call is not None and call.kind is Kind.CALL and call.name in KEEPERS:
        return site is call.arguments[-1] if call.arguments else False
    if site.kind is Kind.BIND:
        return site.target is None and not site.is_receiver
    if site.role is Role.ASSIGNED:
        return not site.is_generated
    return site.role in (Role.RETURNED, Role.YIELDED)


class _Line:
    def __init__(self, path: str, number: int) -> None:
        self.path = path
        self.number = number
        self.watchpoint = Watchpoint()
        self.has_run = False
        self.remarks: dict[str, None] = {}
        self.runs: list[list[Target]] = []
        self.watched: dict[Target, References] = {}
        self.shared: dict[object, Site] = {}  # by statement

    def settle(self) -> None:
        """Note the references so far, and stop looking at what is gone or too old."""
        for target, references in self.watched.items():
            for (site, _), seen in references.items():
                if overlaps(seen, target.layout):
                    self.shared.setdefault((site.source, site.statement), site)
        self.runs = [run for run in self.runs if any(target.is_there() for target in run)]
        if len(self.runs) > MAX_RUNS:
            del self.runs[MAX_RUNS // 2]
            self.remarks[f"only its first and latest values were watched, {MAX_RUNS} at a time"] = (
                None
            )
        self.watchpoint.targets = {target: "" for run in self.runs for target in run}
        self.watched = {
            t: known for t, known in self.watched.items() if t in self.watchpoint.targets
        }


class Watches:
    def __init__(self, places: tuple[tuple[str, int], ...], scope: Scope) -> None:
        self._scope = scope
        self._lines = [_Line(*place) for place in places]
        self._paths: dict[Source, str] = {}
        self._references = Notes[References]()

    def _lines_at(self, site: Site) -> list[_Line]:
        if site.source not in self._paths:
            self._paths[site.source] = os.path.realpath(site.source.filename)
        first, _, last, _ = site.statement
        path = self._paths[site.source]
        return [line for line in self._lines if line.path == path and first <= line.number <= last]

    def see(self, site: Site, obj: object, state: State) -> None:
        """At every probe."""
        lines = self._lines_at(site)
        for line in lines:
            line.has_run = True
        is_updated = site.kind is Kind.UPDATE and bool(lines)
        if not is_updated and not _makes_a_reference(site):
            return
        arrays = [array for _, array in members(obj, limit=MAX_ARRAYS if lines else MAX_REFERENCES)]
        found = []
        for array in arrays:
            value = state.describer.look(array, site)
            references = self._references.get(value.allocation) or {}
            self._references.put(value.allocation, references)
            if value.layout is not None and len(references) < MAX_REFERENCES:
                references.setdefault((site, value.layout.region), value.layout)
            found.append((array, references))
        for line in lines:
            self._take_up(line, found, state)

    def _take_up(self, line: _Line, found: list[tuple[object, References]], state: State) -> None:
        known = {target.layout.region for target in line.watchpoint.targets if target.is_there()}
        run = []
        for array, references in found:
            backend = backend_of(array)
            assert backend is not None
            layout = layout_of(array, backend)
            if (why := why_unwatchable(layout)) is not None:
                line.remarks[f"an array could not be watched: {why}"] = None
            elif layout.region not in known:
                known.add(layout.region)
                run.append(Target(array, backend, layout))
                line.watched[run[-1]] = references
        if run:
            line.runs.append(run)
            line.settle()
            line.watchpoint.start(state.frame)

    def stop(self) -> None:
        for line in self._lines:
            line.watchpoint.stop(sys._getframe())

    def _note(self, line: _Line) -> str:
        if not self._scope.covers(line.path):
            return "this file is not observed: see --include and --exclude"
        if not line.has_run:
            return "this line never ran, or has nothing in it that could be an array"
        if not line.shared and not line.remarks:
            return "this line ran, and gave no array to assign or keep"
        unchanged = ["nothing changed these bytes"] * (
            bool(line.shared) and not line.watchpoint.changes
        )
        return "; ".join([*unchanged, *line.remarks])

    def told(self) -> list[Watched]:
        found = []
        for line in self._lines:
            line.settle()
            places = [at(site, "shared") for site in line.shared.values()]
            places += [location_of(one, self._scope) for one in line.watchpoint.changes.values()]
            watch = Watched(file=self._scope.label(line.path), line=line.number, locations=places)
            if note := self._note(line):
                watch["note"] = note
            found.append(watch)
        return found
