"""What `explain` and `audit` share: their options, and one observed run."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

import click

from .._process.destination import Destination
from .._process.ranks import own_rank
from . import options
from .programs import find_script


def _check_comments(script: str) -> None:
    from .._model.source import Source
    from .._process import suppression

    if os.path.isfile(script):
        with open(script, "rb") as file:
            source = Source(script, file.read(), script)
        for mistake in suppression.mistakes(source):
            raise ValueError(mistake)


run_options = options.together(
    options.module_option,
    options.format_option,
    options.output_option,
    options.fail_on_option,
    options.baseline_option,
    options.include_option,
    options.exclude_option,
    options.ignore_option,
    click.option("--exhaustive", is_flag=True, help="Inspect every execution, not a sample."),
    click.option(
        "--watch",
        metavar="FILE:LINE",
        multiple=True,
        help="Follow the memory of the value that this line assigns or keeps.",
    ),
    options.all_option,
    options.suspects_option,
    options.quiet_option,
    options.program_arguments,
)


def observed_run(
    program: str,
    arguments: tuple[str, ...],
    is_module: bool,
    format: str | None,
    output: str | None,
    every_row: bool,
    suspects: bool,
    quiet: bool,
    **choices: Any,
) -> Callable[[], int]:
    """Checks the options, and gives what runs the program."""
    from .._process import history, launching, settings
    from .._process.running import Run

    start = launching.module if is_module else launching.script
    name = program if is_module else find_script(program)
    with options.as_usage_errors():
        if not is_module and name.endswith(".ipynb"):
            from .._process.notebooks import notebook

            start = notebook
        elif not is_module and not name.lower().endswith(".exe"):
            _check_comments(name)
        chosen = settings.load(name if name == program and not is_module else None, **choices)
        destination = Destination(
            output,
            format,
            every_row=every_row,
            suspects=suspects,
            quiet=quiet,
            rank=own_rank(),
            inputs=[name, *arguments],
            baseline=chosen.baseline,
        )
        words = ["-m", program] if is_module else [program]
        invocation = history.Invocation(words, bool(arguments), choices["include"])
        run = Run(chosen, destination, invocation)

    def run_it() -> int:
        try:
            return run(functools.partial(start, name=name, arguments=list(arguments)))
        except launching.CannotStart as error:
            raise click.UsageError(str(error)) from None

    return run_it
