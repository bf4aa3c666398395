"""`tensorshare explain`."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

import click

from .._process.destination import Destination, launcher_rank
from . import options


def _check_script(path: str) -> None:
    if os.path.isdir(path):
        raise click.UsageError(f"{path} is a folder: give a script in it, or -m and a package")
    if not os.path.exists(path):
        raise click.UsageError(f"{path} does not exist")
    if not os.access(path, os.R_OK):
        raise click.UsageError(f"cannot read {path}: Permission denied")


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("-m", "is_module", is_flag=True, help="PROGRAM is a module, as in `python -m`.")
@options.format_option
@options.output_option
@options.fail_on_option
@click.option("--include", metavar="PACKAGE", multiple=True, help="Observe this library too.")
@click.option("--exclude", metavar="GLOB", multiple=True, help="Leave these files unobserved.")
@options.ignore_option
@click.option("--exhaustive", is_flag=True, help="Inspect every execution, not a sample.")
@options.all_option
@options.suspects_option
@click.argument("program")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def explain(
    program: str,
    arguments: tuple[str, ...],
    is_module: bool,
    format: str | None,
    output: str | None,
    every_row: bool,
    suspects: bool,
    **choices: Any,
) -> Callable[[], int]:
    """Run a script, module or notebook, and report what shared, what copied and what did harm.

    Everything after PROGRAM is the program's own. The report goes to stderr, or to --output,
    in which {rank} stands for the process's rank under torchrun.
    """
    from .._process import launching, settings
    from .._process.running import Run

    start = launching.module if is_module else launching.script
    if not is_module:
        _check_script(program)
        if program.endswith(".ipynb"):
            from .._process.cells import notebook

            start = notebook
    with options.as_usage_errors():
        chosen = settings.load(None if is_module else program, **choices)
        destination = Destination(
            output,
            format,
            every_row=every_row,
            suspects=suspects,
            rank=launcher_rank(),
            inputs=[program],
        )

    def run() -> int:
        try:
            launch = functools.partial(start, name=program, arguments=list(arguments))
            return Run(chosen, destination)(launch)
        except launching.CannotStart as error:
            raise click.UsageError(str(error)) from None

    return run
