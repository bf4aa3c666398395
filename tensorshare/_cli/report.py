"""`tensorshare report`."""

from __future__ import annotations

import os

import click

from .._process.destination import Destination
from .._process.gating import Gatekeeper
from .._process.terminal import STDOUT
from .._report import excerpts
from .._report.loading import load
from .._report.merge import merge
from .._report.model import silence
from . import options


@click.command()
@options.format_option
@options.output_option
@options.fail_on_option
@options.baseline_option
@options.ignore_option
@options.all_option
@options.suspects_option
@options.quiet_option
@click.argument("files", nargs=-1, required=True)
def report(
    files: tuple[str, ...],
    format: str | None,
    output: str | None,
    fail_on: str | None,
    baseline: str | None,
    ignore: tuple[str, ...],
    every_row: bool,
    suspects: bool,
    quiet: bool,
) -> int:
    """Merge saved JSON reports, and print them in any format."""
    from .._process import settings

    with options.as_usage_errors():
        chosen = settings.load(fail_on=fail_on, ignore=ignore, baseline=baseline)
        destination = Destination(
            output,
            format,
            every_row=every_row,
            suspects=suspects,
            quiet=quiet,
            inputs=files,
            baseline=chosen.baseline,
            terminal=STDOUT,
        )
        gatekeeper = Gatekeeper(chosen, destination)
        merged = merge(map(load, {os.path.realpath(file): file for file in files}.values()))
    if chosen.ignore:
        silence(merged, lambda one: "the ignore option" if one["rule"] in chosen.ignore else "")
    is_refused = gatekeeper.refuses(merged)
    if destination.format == "html":
        merged["sources"] = excerpts.sources_for_display(merged, chosen.project)
    is_written = destination.write(merged)
    return int(is_refused or not is_written)
