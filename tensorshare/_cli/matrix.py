"""`tensorshare matrix`."""

from __future__ import annotations

import click

from .._system.streams import say
from . import options


@click.command()
@click.option("--api", multiple=True, metavar="NAME", help="Only this call or library. Repeatable.")
@click.option("--source", multiple=True, metavar="NAME", help="Only this source. Repeatable.")
@click.option("--time", "timed", is_flag=True, help="Time each cell too.")
@click.option("--format", type=click.Choice(["text", "markdown", "json"]), default="text")
def matrix(api: tuple[str, ...], source: tuple[str, ...], timed: bool, format: str) -> None:
    """Show what each conversion call does to each kind of source, by running it now.

    With --api, --source or --time, a cell is a row of its own with the reason or the error.
    """
    from .._advice import matrix_tables
    from .._advice.matrix import survey

    with options.as_usage_errors():
        found = survey(api, source, timed=timed)
    if format == "json":
        click.echo(matrix_tables.as_json(found))
    else:
        render = matrix_tables.listing if api or source or timed else matrix_tables.grid
        say(render(found, markdown=format == "markdown"))
