"""What `bisect` and `whatif` share: their options, their trials, and their progress."""

from __future__ import annotations

import re
import shutil
import signal
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from .._process.destination import Destination
from .._process.terminal import STDERR, STDOUT
from .._report.columns import WIDTH, elided
from .._report.model import Report
from .._system.processes import FATAL_SIGNALS
from . import options
from .programs import find_script

if TYPE_CHECKING:
    from .._bisect.trials import Trials

INTERRUPTED, OUT_OF_RUNS = "interrupted", "stopped at --max-runs"
_ERASE = "\r\x1b[K"

trial_options = options.together(
    options.module_option,
    click.option("--until", metavar="REGEX", help="A run passes only if its output has a match."),
    options.format_option,
    options.output_option,
    options.include_option,
    options.exclude_option,
    click.option(
        "--max-runs",
        type=click.IntRange(min=1),
        default=100,
        show_default=True,
        help="Stop after this many.",
    ),
    click.option(
        "--timeout",
        metavar="SECONDS",
        type=click.FloatRange(min=0, min_open=True),
        help="A longer run counts as failing. By default, 10 times the first run and 20 s.",
    ),
    options.program_arguments,
)


def say(text: str) -> None:
    STDERR.write(f"{_ERASE * STDERR.wants_colour}{elided(text, WIDTH)}\n")


def _pattern(until: str | None) -> re.Pattern[str] | None:
    try:
        return None if until is None else re.compile(until, re.MULTILINE)
    except re.error as error:
        raise ValueError(f"--until is not a regular expression: {error}") from None


class Series:
    """Many runs of one program, from checking the options to writing the report."""

    def __init__(
        self,
        program: str,
        arguments: tuple[str, ...],
        is_module: bool,
        until: str | None,
        format: str | None,
        output: str | None,
        include: tuple[str, ...],
        exclude: tuple[str, ...],
        max_runs: int,
        timeout: float | None,
        compares: bool = False,
    ) -> None:
        """With `compares` the runs are seeded, and their results are kept."""
        from .._bisect import trials
        from .._process import settings

        start = ["-m", program] if is_module else [find_script(program)]
        inputs = [*start, *arguments]
        with options.as_usage_errors():
            if start[0].endswith(".ipynb") and not compares:
                raise ValueError(
                    "bisect takes a script or a module: export the notebook as a script"
                )
            near = None if is_module else start[0]
            chosen = settings.load(near, include=include, exclude=exclude)
            self._destination = Destination(
                output, format, inputs=inputs, baseline=chosen.baseline, terminal=STDOUT
            )
            if self._destination.is_baseline:
                raise ValueError(f"--output would overwrite {output}, which is the baseline")
            pattern = _pattern(until)
            self.command = " ".join(start) if is_module else program
            self._destination.begin(self.command)
        self._is_unseen = output is not None or format not in (None, "text")
        self.context = 0 if self._destination.format == "json" else 3  # JSON keeps no needless line
        self.trials: Trials = trials.Trials(
            inputs,
            chosen._replace(is_compared=compares),
            until=pattern,
            max_runs=max_runs,
            timeout=timeout,
            say=say,
        )
        many = f"many times (up to {max_runs})"
        say(f"tensorshare: the program will be run {many}, side effects and all")

    def show_progress(self, state: Callable[[], str]) -> None:
        """On a terminal, in a line that the run's outcome will replace."""

        def show(what: str) -> None:
            columns = shutil.get_terminal_size().columns
            line = f"run {self.trials.runs + 1} ({state()}): {what}"
            STDERR.write(_ERASE + elided(line, columns - 1))

        if STDERR.wants_colour:
            self.trials.on_start = show

    def carry_out(self, action: Callable[[], object]) -> str:
        """Why it ended early, if it did."""
        from .._bisect.trials import NoVerdict, OutOfRuns

        for number in FATAL_SIGNALS:  # the run in hand must not outlive us
            if signal.getsignal(number) is signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
        try:
            action()
        except NoVerdict as reason:
            return str(reason)
        except OutOfRuns:
            return OUT_OF_RUNS
        except KeyboardInterrupt:
            return INTERRUPTED
        return ""

    def finish(self, report: Report, verdict: str, status: int) -> int:
        report["command"] = self.command
        if verdict.startswith(INTERRUPTED):
            report["ending"] = {"exit_code": status, "signal": "SIGINT"}
        if self._is_unseen:
            say(f"tensorshare: {verdict}")
        return status if self._destination.write(report) else 1
