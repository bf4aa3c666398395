"""Runs the program in a process of its own, with some files' text replaced in memory."""

from __future__ import annotations

import os
import re
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from .._model.outputs import Results
from .._process import subprocesses
from .._process.results import collected
from .._process.settings import Settings
from .._report.loading import load
from .._report.merge import merge
from .._report.model import Report, packages_to_include
from .._system.processes import run_and_clear_up

PATIENCE, GRACE = 10, 20.0  # a run hangs after this many times the first run, plus seconds
MAX_OUTPUT = 1 << 26  # bytes that are searched, from the end
SYMPTOM_LINES = 40
MAX_WIDENINGS = 2  # the libraries that the program calls, and those that they call
SUCCESS = "exits with 0"
Texts = Mapping[str, str]  # by the names that the report has for the files


class OutOfRuns(Exception):
    pass


class NoVerdict(Exception):
    """The program does not behave so that its runs could show anything."""


class Outcome(NamedTuple):
    passed: bool
    how: str
    symptom: str  # the end of its output without numbers, which tells one failure from another
    tail: str
    report: Report | None
    ending: str = ""  # as it would follow "the program"
    has_hung: bool = False
    results: Results | None = None  # for `whatif`


class Trials:
    def __init__(
        self,
        program: list[str],
        settings: Settings,
        *,
        until: re.Pattern[str] | None,
        max_runs: int,
        timeout: float | None,
        say: Callable[[str], None],
    ) -> None:
        self._program = program
        self._settings = settings
        self._until = until
        self._max_runs = max_runs
        self._timeout = timeout
        self._is_timeout_chosen = timeout is not None
        self.say = say
        self.runs = 0
        self._widenings = 0
        if settings.is_compared:  # or sets of strings would have another order in each run
            os.environ.setdefault("PYTHONHASHSEED", "0")
        self.on_start: Callable[[str], None] = lambda what: None

    def note_variables(self) -> None:
        """In each run from now on."""
        self._settings = self._settings._replace(notes_variables=True)

    def include_libraries_of(self, report: Report) -> bool:
        """In each run from now on. False if it names no others, or they lie too deep."""
        packages = [one for one in packages_to_include(report) if one not in self._settings.include]
        if not packages or self._widenings >= MAX_WIDENINGS:
            return False
        self._widenings += 1
        self._settings = self._settings._replace(include=(*self._settings.include, *packages))
        self.say(f"no answer so far; looking inside {', '.join(packages)} too")
        return True

    def run(
        self,
        what: str,
        texts: Texts,
        *,
        observe: bool = False,
        thorough: bool = False,
        expected: bool | None = None,
    ) -> Outcome:
        """Only an observed run has probes. Any other is Python itself, but for the texts.

        Each gets a line, unless it passes or fails just as was `expected`, or is to be compared.
        """
        if self.runs >= self._max_runs:
            raise OutOfRuns
        directory = self._settings.directory
        settings = self._settings._replace(
            patched=tuple(
                (os.path.realpath(os.path.join(directory, f)), t) for f, t in texts.items()
            ),
            observes=observe,
            exhaustive=thorough or self._settings.exhaustive,
            offers_alternatives=True,
        )
        is_open_ended = observe and not self._is_timeout_chosen and not self.runs
        timeout = (
            None if is_open_ended or self._timeout is None else self._timeout * (1 + 4 * thorough)
        )
        self.on_start(what)
        started = time.monotonic()
        with tempfile.TemporaryDirectory(
            prefix="tensorshare-", ignore_cleanup_errors=True
        ) as folder:
            outcome = self._in(Path(folder), settings, timeout)
        self._timeout = self._timeout or PATIENCE * (time.monotonic() - started) + GRACE
        self.runs += 1
        if outcome.passed != expected and not settings.is_compared:
            self.say(f"run {self.runs}: {what}: {outcome.how}")
        return outcome

    def _in(self, folder: Path, settings: Settings, timeout: float | None) -> Outcome:
        ticket = folder / "settings"
        subprocesses.write_ticket(ticket, settings)
        command = subprocesses.command(str(ticket), self._program, [])
        with open(folder / "output", "w+b") as output:
            status = run_and_clear_up(command, output.fileno(), timeout, GRACE / 4)
            output.seek(max(output.seek(0, os.SEEK_END) - MAX_OUTPUT, 0))
            text = output.read().decode(errors="replace").replace("\r\n", "\n")
        is_shown = self._until is None or self._until.search(text) is not None
        if status is None:
            how = f"fails (stopped after {timeout:.0f} s)"
        elif status:
            how = f"fails (exit status {status})"
        else:
            how = "passes" if is_shown else "fails (no match in its output)"
        tail = "\n".join(text.rstrip().split("\n")[-SYMPTOM_LINES:])
        symptom = how + re.sub(r"0x[0-9a-f]+|[-\d.\s=]+", "", tail)
        report = None
        if settings.observes:
            report = merge(load(str(file)) for file in sorted(folder.glob("*.json")))
        ending = "does not end" if status is None else f"exits with {status}"
        ending += "" if is_shown else " and has no match in its output"
        results = None
        if settings.is_compared and not settings.observes:
            results = collected(folder, text, ending)
        has_passed = status == 0 and is_shown
        return Outcome(has_passed, how, symptom, tail, report, ending, status is None, results)
