"""Where a report goes, and in which format. No file of the user's is lost to it.

Only an empty file or a report of ours is replaced. While a run is under way, the file holds a
report that says so, so that a run which is killed leaves neither nothing nor an old report that
would pass for its own. The old one waits beside it, as `NAME.previous`, until some run reaches its
end. A baseline is an input too, so it stays in place, and only a complete run replaces it.
"""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Iterable

from .._report import effects, excerpts, files
from .._report.model import (
    NEW_EFFECT,
    Finding,
    Report,
    empty,
    is_complete,
    mark_rank,
    was_cut_short,
)
from .._report.recognising import is_replaceable
from .._rules import registry
from .ranks import Rank
from .terminal import STDERR, Terminal

FORMATS = ("text", "json", "html", "sarif")


class Destination:
    """Raises ValueError at once for a file that could not be written later."""

    def __init__(
        self,
        output: str | None,
        format: str | None,
        *,
        every_row: bool = False,
        suspects: bool = False,
        quiet: bool = False,
        rank: Rank | None = None,
        inputs: Iterable[str] = (),
        baseline: str | None = None,
        terminal: Terminal = STDERR,
    ) -> None:
        stem, suffix = os.path.splitext(output or "")
        self.format = format or (suffix[1:].lower() if suffix[1:].lower() in FORMATS else "text")
        self.is_baseline = False
        self._every_row = every_row
        self._suspects = suspects
        self._quiet = quiet
        self._rank = rank
        self._terminal = terminal
        self._path: str | None = None
        self._has_begun = False
        if output is None:
            return
        name = output.replace("{rank}", str(rank.number if rank else 0))
        if name == output and rank is not None and not rank.is_alone:
            name = name if _is_device(name) else f"{stem}.rank{rank.number}{suffix}"
        try:
            self._path = os.path.abspath(name) if _is_device(name) else os.path.realpath(name)
            _check(self._path, name, inputs)
        except OSError as error:
            raise ValueError(f"cannot write {name}: {error.strerror}") from None
        self.is_baseline = baseline is not None and os.path.realpath(baseline) == self._path
        if self.is_baseline and self.format != "json":
            raise ValueError(f"{name} is the baseline, which must be JSON")

    @property
    def _file(self) -> str | None:
        return None if self._path is None or _is_device(self._path) else self._path

    @property
    def _previous(self) -> str:
        """A file there that is no whole report may be the user's, so it is passed over."""
        names = (f"{self._path}.previous{number or ''}" for number in itertools.count())
        return next(name for name in names if _is_free_or_a_report(name))

    def begin(self, command: str) -> None:
        """A run starts. Raises ValueError."""
        self._has_begun = True
        if self._file is None or self.is_baseline:
            return
        previous = self._previous
        try:
            # One that is there already is from the last run that finished.
            if os.path.exists(self._file) and not _has_content(previous):
                files.copy(self._file, previous)
        except OSError as error:
            raise ValueError(f"cannot write {previous}: {error.strerror}") from None
        unfinished = empty()
        unfinished["unfinished"] = True
        unfinished["command"] = command
        self.write(unfinished)

    def write(self, report: Report) -> bool:
        """False if it could not be written. One that was meant for a file then goes to stderr."""
        if self._rank is not None:
            mark_rank(report, self._rank.number)
        if self._path is None:
            failure = self._terminal.write(self._rendered(report))
            if failure is not None and self._terminal is not STDERR:
                STDERR.write(f"tensorshare: cannot write the report: {failure}\n")
            return failure is None
        if self.is_baseline and os.path.exists(self._path) and not is_complete(report):
            reason = "this run did not cover all that it holds; delete it to start afresh"
            STDERR.write(f"{self._as_text(report)}tensorshare: the baseline is kept: {reason}\n")
            return True
        keeps_previous = self._has_begun and was_cut_short(report)
        if keeps_previous and os.path.exists(self._previous):
            name = os.path.basename(self._previous)
            report = {**report, "notices": [*report.get("notices", ())]}
            report["notices"].append(f"the report from before this run is kept as {name}")
        rendered = self._rendered(report)
        failure = self._store(self._path, rendered, keeps_previous)
        if failure is not None:
            STDERR.write(f"tensorshare: cannot write {self._path}: {failure}\n{rendered}")
        return failure is None

    def early(self, report: Report, finding: Finding) -> None:
        """For a finding that the process may not survive."""
        if self._file is not None and not self.is_baseline:
            self.write({**report, "unfinished": True})
            return
        from .._report import text

        story = text.story(finding, colour=STDERR.wants_colour)
        STDERR.write(f"tensorshare: this can kill the process, so it is shown at once\n{story}\n")

    def _store(self, path: str, text: str, keeps_previous: bool) -> str | None:
        """Why it failed, if it did."""
        content = text.encode("utf-8", "backslashreplace")
        try:
            if _is_device(path):
                with open(path, "ab") as device:
                    device.write(content)
                return None
            if os.path.exists(path) and not is_replaceable(path):
                return "the program has put a file of its own there"
            files.replace(path, content)
            is_outdated = self._has_begun and not keeps_previous
            if is_outdated and os.path.exists(self._previous):
                os.remove(self._previous)
        except OSError as error:
            return error.strerror or str(error)
        return None

    def _rendered(self, report: Report) -> str:
        if self.format == "json":
            # What an older release saved is passed on as it is.
            saved = self._as_saved(report) if self._has_begun else report
            return json.dumps(saved, indent=1) + "\n"
        if self.format == "html":
            from .._report import html

            return html.render(report, registry.texts())
        if self.format == "sarif":
            from .._report import sarif

            return sarif.render(report, registry.texts())
        return self._as_text(report)

    def _as_saved(self, report: Report) -> Report:
        if "effects" in report:
            report = effects.steady(report)
            if not self._suspects:  # `divergences` has them, with no line numbers
                report["suspects"] = []
            if self.is_baseline:
                report["findings"] = [
                    one for one in report["findings"] if one["rule"] != NEW_EFFECT
                ]
            named = excerpts.files_in(report)  # a digest would change with every commit
            report["sources"] = {
                f: text for f, text in report.get("sources", {}).items() if f in named
            }
        return excerpts.without_sources(report)

    def _as_text(self, report: Report) -> str:
        from .._report import text

        return text.render(
            report,
            colour=self._path is None and self._terminal.wants_colour,
            every_row=self._every_row,
            suspects=self._suspects,
            quiet=self._quiet,
        )


def _has_content(path: str) -> bool:
    return os.path.exists(path) and os.path.getsize(path) > 0


def _is_free_or_a_report(path: str) -> bool:
    try:
        return not os.path.lexists(path) or is_replaceable(path)
    except OSError:
        return False


def _check(path: str, name: str, inputs: Iterable[str]) -> None:
    if os.path.isdir(path) or name.endswith(os.sep):
        raise ValueError(f"cannot write {name}: it is a folder")
    if _is_device(path):
        return
    if os.path.exists(path):
        # An argument can also be of the form `--config=FILE`.
        named = [part for one in inputs for part in (one, one.partition("=")[2])]
        is_input = any(os.path.exists(one) and os.path.samefile(path, one) for one in named)
        if is_input or path.endswith((".py", ".ipynb")):
            raise ValueError(f"--output would overwrite {name}, which is code or an input")
        if not is_replaceable(path):
            raise ValueError(f"--output would overwrite {name}, which is no tensorshare report")
        if not os.access(path, os.W_OK):
            raise ValueError(f"cannot write {name}: Permission denied")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    draft = files.draft_of(path)
    open(draft, "w").close()
    os.remove(draft)


def _is_device(path: str) -> bool:
    special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return special or path in ("/dev/stdout", "/dev/stderr")
