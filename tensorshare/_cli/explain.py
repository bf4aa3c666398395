"""`tensorshare explain`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

from .observing import observed_run, run_options


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--inside", is_flag=True, help="Measure what calls copy within themselves.")
@run_options
def explain(**options: Any) -> Callable[[], int]:
    """Run a script, module or notebook, and report what shared, what copied and what did harm.

    Everything after PROGRAM is the program's own. The report goes to stderr, or to --output,
    in which {rank} stands for the process's rank under torchrun, SLURM or MPI.
    """
    return observed_run(**options)
