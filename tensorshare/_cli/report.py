"""`tensorshare report`."""

from __future__ import annotations

import os

import click

from .._process.destination import Destination
from .._process.terminal import STDOUT
from .._report.loading import load
from .._report.merge import merge
from .._report.model import at_least
from . import options


@click.command()
@options.format_option
@options.output_option
@options.fail_on_option
@options.ignore_option
@options.all_option
@options.suspects_option
@click.argument("files", nargs=-1, required=True)
def report(
    files: tuple[str, ...],
    format: str | None,
    output: str | None,
    fail_on: str | None,
    ignore: tuple[str, ...],
    every_row: bool,
    suspects: bool,
) -> int:
    """Merge saved JSON reports, and print them in any format."""
    from .._process import settings

    with options.as_usage_errors():
        chosen = settings.load(fail_on=fail_on, ignore=ignore)
        destination = Destination(
            output, format, every_row=every_row, suspects=suspects, inputs=files, terminal=STDOUT
        )
        merged = merge(map(load, {os.path.realpath(file): file for file in files}.values()))
    merged["findings"] = [f for f in merged["findings"] if f["rule"] not in chosen.ignore]
    written = destination.write(merged)
    return int(not written or bool(chosen.fail_on and at_least(merged["findings"], chosen.fail_on)))
