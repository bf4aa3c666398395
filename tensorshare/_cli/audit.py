"""`tensorshare audit`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

from .observing import observed_run, run_options


@click.command(context_settings={"allow_interspersed_args": False})
@run_options
def audit(**options: Any) -> Callable[[], int]:
    """Run a program or its tests, and list what each function did to its callers' arrays.

    Save that with --output FILE.json. With --baseline FILE.json, whatever is new since then is a
    `new-effect` warning. Everything after PROGRAM is the program's own.
    """
    return observed_run(audits=True, **options)
