"""Options that several commands share."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import TextIO

import click

from .._process.destination import FORMATS
from .._report.model import SEVERITIES
from .._report.printable import printable_line

Command = Callable[..., object]
Decorator = Callable[[Command], Command]

format_option = click.option(
    "--format",
    type=click.Choice(FORMATS),
    help="The report's format. By default, what the suffix of --output says, or text.",
)
output_option = click.option("--output", metavar="FILE", help="Write the report to this file.")
fail_on_option = click.option(
    "--fail-on",
    type=click.Choice(SEVERITIES, case_sensitive=False),
    help="Exit 1 on a finding of this severity or a graver one.",
)
ignore_option = click.option(
    "--ignore", metavar="RULE", multiple=True, help="Silence this rule. Repeatable."
)
suspects_option = click.option(
    "--suspects", is_flag=True, help="Tell the story of each suspect in a text report."
)
all_option = click.option(
    "--all", "every_row", is_flag=True, help="Fold no row, and list silenced and known findings."
)
quiet_option = click.option("--quiet", is_flag=True, help="Only the findings and the summary.")
baseline_option = click.option(
    "--baseline", metavar="FILE", help="Findings in this saved report do not count for --fail-on."
)
module_option = click.option(
    "-m", "is_module", is_flag=True, help="PROGRAM is a module, as in `python -m`."
)
include_option = click.option(
    "--include", metavar="PACKAGE", multiple=True, help="Observe this library too."
)
exclude_option = click.option(
    "--exclude", metavar="GLOB", multiple=True, help="Leave these files unobserved."
)


def together(*decorators: Decorator) -> Decorator:
    """As if they were written one above the other."""
    return lambda command: functools.reduce(lambda f, outer: outer(f), decorators[::-1], command)


program_arguments = together(
    click.argument("program"), click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
)


@contextlib.contextmanager
def as_usage_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise click.UsageError(str(error)) from None


def echo_diff(lines: Iterable[str], stream: TextIO) -> None:
    """Byte for byte into a file or pipe, so that it applies. A terminal gets no control codes."""
    text = "".join(map(printable_line, lines) if stream.isatty() else lines)
    click.echo(text.encode(errors="surrogateescape"), stream, nl=False)
