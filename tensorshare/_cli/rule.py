"""`tensorshare rule`."""

from __future__ import annotations

import click

from .._system.streams import say
from . import options


@click.command()
@click.argument("name", required=False)
def rule(name: str | None) -> None:
    """List the rules, or print one rule's page."""
    from tabulate import tabulate

    from .._rules import registry

    if name is None:
        rows = [(n, registry.load(n).severity, registry.summary(n)) for n in registry.RULES]
        click.echo(tabulate(rows, ["rule", "severity", "what was seen"], maxcolwidths=60))
        return
    with options.as_usage_errors():
        say(registry.page(name).removesuffix("\n"))
