"""Where a report goes, and in which format. A file is replaced whole or not at all."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Iterable

from .._report import files
from .._report.model import Finding, Report, mark_rank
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
        terminal: Terminal = STDERR,
    ) -> None:
        stem, suffix = os.path.splitext(output or "")
        self._format = format or (suffix[1:].lower() if suffix[1:].lower() in FORMATS else "text")
        self._every_row = every_row
        self._suspects = suspects
        self._quiet = quiet
        self._rank = rank
        self._terminal = terminal
        self._path: str | None = None
        if output is None:
            return
        name = output.replace("{rank}", str(rank.number if rank else 0))
        if name == output and rank is not None and not rank.is_alone:
            name = name if _is_device(name) else f"{stem}.rank{rank.number}{suffix}"
        try:
            self._path = os.path.abspath(name) if _is_device(name) else os.path.realpath(name)
            self._check(self._path, name, inputs)
        except OSError as error:
            raise ValueError(f"cannot write {name}: {error.strerror}") from None

    def _check(self, path: str, name: str, inputs: Iterable[str]) -> None:
        if os.path.isdir(path) or name.endswith(os.sep):
            raise ValueError(f"cannot write {name}: it is a folder")
        if os.path.exists(path):
            is_code = path.endswith((".py", ".ipynb"))
            if is_code or any(os.path.exists(i) and os.path.samefile(path, i) for i in inputs):
                raise ValueError(f"--output would overwrite {name}, which is code or an input")
            if not os.access(path, os.W_OK):
                raise ValueError(f"cannot write {name}: Permission denied")
        if not _is_device(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            draft = files.draft_of(path)
            open(draft, "w").close()
            os.remove(draft)

    def _rendered(self, report: Report) -> str:
        if self._rank is not None:
            mark_rank(report, self._rank.number)
        if self._format == "json":
            return json.dumps(report, indent=1) + "\n"
        if self._format == "html":
            from .._report import html

            return html.render(report, registry.texts())
        if self._format == "sarif":
            from .._report import sarif

            return sarif.render(report, registry.texts())
        from .._report import text

        colour = self._path is None and self._terminal.wants_colour
        return text.render(
            report,
            colour=colour,
            every_row=self._every_row,
            suspects=self._suspects,
            quiet=self._quiet,
        )

    def write(self, report: Report) -> bool:
        """False if it could not be written. One that was meant for a file then goes to stderr."""
        rendered = self._rendered(report)
        if self._path is None:
            failure = self._terminal.write(rendered)
            if failure is not None and self._terminal is not STDERR:
                STDERR.write(f"tensorshare: cannot write the report: {failure}\n")
            return failure is None
        try:
            _write(self._path, rendered)
        except OSError as error:
            STDERR.write(f"tensorshare: cannot write {self._path}: {error.strerror}\n{rendered}")
            return False
        return True

    def is_file(self, path: str) -> bool:
        return self._path == os.path.realpath(path)

    def outdate(self, unfinished: Report) -> None:
        """Replace an earlier run's report, which would pass for this one's if it were killed."""
        if self._path is not None and os.path.isfile(self._path) and not _is_device(self._path):
            with contextlib.suppress(OSError), open(self._path, "rb") as file:
                if any(b"tensorshare" in line or b'"format"' in line for line in file):
                    self.write(unfinished)

    def early(self, report: Report, finding: Finding) -> None:
        """For a finding that the process may not survive."""
        if self._path is not None and not _is_device(self._path):
            report["notices"].append("written early: the program did not reach its end")
            self.write(report)
            return
        from .._report import text

        story = text.story(finding, colour=STDERR.wants_colour)
        STDERR.write(f"tensorshare: this can kill the process, so it is shown at once\n{story}\n")


def _is_device(path: str) -> bool:
    special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return special or path in ("/dev/stdout", "/dev/stderr")


def _write(path: str, text: str) -> None:
    content = text.encode("utf-8", "backslashreplace")
    if _is_device(path):
        with open(path, "ab") as device:
            device.write(content)
    else:
        files.replace(path, content)
