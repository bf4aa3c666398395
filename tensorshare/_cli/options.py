"""Options that `explain` and `report` share."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import click

from .._process.destination import FORMATS
from .._report.model import SEVERITIES

format_option = click.option(
    "--format",
    type=click.Choice(FORMATS),
    help="The report's format. By default, what the suffix of --output says, or text.",
)
output_option = click.option("--output", metavar="FILE", help="Write the report to this file.")
fail_on_option = click.option(
    "--fail-on",
    type=click.Choice(SEVERITIES),
    help="Exit 1 on a finding of this severity or a graver one.",
)
ignore_option = click.option(
    "--ignore", metavar="RULE", multiple=True, help="Leave this rule out. Repeatable."
)
suspects_option = click.option(
    "--suspects", is_flag=True, help="List the suspects in a text report, and not just their count."
)
all_option = click.option("--all", "every_row", is_flag=True, help="Fold no row of a text report.")


@contextlib.contextmanager
def as_usage_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise click.UsageError(str(error)) from None
