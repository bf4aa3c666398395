"""`tensorshare bisect`."""

from __future__ import annotations

import re
import shutil
import signal
from typing import TYPE_CHECKING

import click

from .._process.destination import Destination
from .._process.terminal import STDERR, STDOUT
from .._report.columns import WIDTH, elided
from .._report.printable import printable
from .._report.wording import plural
from .._system.processes import FATAL_SIGNALS
from . import options
from .programs import find_script

if TYPE_CHECKING:
    from .._bisect.search import Proof, Search

SHOWN_LINES = 5
_ERASE = "\r\x1b[K"
INTERRUPTED = "interrupted, with nothing proved"


def _say(text: str) -> None:
    STDERR.write(f"{_ERASE * STDERR.wants_colour}{elided(text, WIDTH)}\n")


def _show_progress(search: Search, run: int, what: str) -> None:
    """On a line that the run's outcome will replace."""
    left = plural(search.untried, "change") + " left to try"
    state = "confirming" if search.unconfirmed else left if search.candidates else "starting"
    columns = shutil.get_terminal_size().columns
    STDERR.write(_ERASE + elided(f"run {run} ({state}): {what}", columns - 1))


def _pattern(until: str | None) -> re.Pattern[str] | None:
    try:
        return None if until is None else re.compile(until, re.MULTILINE)
    except re.error as error:
        raise ValueError(f"--until is not a regular expression: {error}") from None


def _carry_out(search: Search) -> tuple[Proof | None, str, int]:
    """The proof, the verdict and the exit status."""
    from .._bisect.search import NoVerdict
    from .._bisect.trials import OutOfRuns

    for number in FATAL_SIGNALS:  # the run in hand must not outlive us
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    try:
        proof = search.run()
    except NoVerdict as reason:
        return None, str(reason), 1
    except OutOfRuns:
        return None, "stopped at --max-runs, with nothing proved", 1
    except KeyboardInterrupt:
        return None, INTERRUPTED, 1
    if proof is not None:
        return proof, "proved: the program passes with this patch, and fails without it", 0
    if search.failure is not None and search.failure.tail:
        STDERR.write("its output ends:\n")
        for line in search.failure.tail.split("\n")[-SHOWN_LINES:]:
            STDERR.write(f"  {printable(line)}\n")
    return None, "no sharing explains this failure, as far as the observed code shows", 1


@click.command(context_settings={"allow_interspersed_args": False})
@options.module_option
@click.option("--until", metavar="REGEX", help="A run passes only if its output has a match.")
@options.format_option
@options.output_option
@options.include_option
@options.exclude_option
@click.option(
    "--max-runs",
    type=click.IntRange(min=1),
    default=100,
    show_default=True,
    help="Stop after this many.",
)
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(min=0, min_open=True),
    help="A longer run counts as failing. By default, 10 times the first run and 20 s.",
)
@click.argument("program")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def bisect(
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
) -> int:
    """Prove which sharing makes a program fail, by running it again with copies put in.

    It changes no file. It exits 0 with a proof, and 1 without. Everything after PROGRAM is the
    program's own.
    """
    from .._bisect.search import Search
    from .._bisect.telling import report_of
    from .._bisect.trials import Trials
    from .._process import settings

    start = ["-m", program] if is_module else [find_script(program)]
    with options.as_usage_errors():
        if start[0].endswith(".ipynb"):
            raise ValueError("bisect takes a script or a module: export the notebook as a script")
        chosen = settings.load(None if is_module else start[0], include=include, exclude=exclude)
        inputs = [*start, *arguments]
        destination = Destination(
            output, format, inputs=inputs, baseline=chosen.baseline, terminal=STDOUT
        )
        if destination.is_baseline:
            raise ValueError(f"--output would overwrite {output}, which is the baseline")
        pattern = _pattern(until)
        command = " ".join(start) if is_module else program
        destination.begin(command)
    _say(
        f"tensorshare: the program will be run many times (up to {max_runs}), side effects and all"
    )
    trials = Trials(
        [*start, *arguments], chosen, until=pattern, max_runs=max_runs, timeout=timeout, say=_say
    )
    search = Search(trials)
    if STDERR.wants_colour:
        trials.on_start = lambda what: _show_progress(search, trials.runs + 1, what)
    proof, verdict, status = _carry_out(search)
    # JSON keeps no line that it has no need of.
    context = 0 if destination.format == "json" else 3
    report = report_of(search, proof, verdict, trials.runs, context)
    report["command"] = command
    if verdict == INTERRUPTED:
        report["ending"] = {"exit_code": status, "signal": "SIGINT"}
    if output is not None or format not in (None, "text"):
        _say(f"tensorshare: {verdict}")
    return status if destination.write(report) else 1
