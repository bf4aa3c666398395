"""The `tensorshare` command, one subcommand a file."""

from __future__ import annotations

import os
import sys
from typing import NoReturn

import click

from .._process.terminal import STDERR
from .._report.printable import printable
from .audit import audit
from .bisect import bisect
from .explain import explain
from .fix import fix
from .matrix import matrix
from .report import report
from .rule import rule
from .whatif import whatif


@click.group(commands=[audit, bisect, explain, fix, matrix, report, rule, whatif])
@click.version_option(package_name="tensorshare-debug")
def tensorshare() -> None:
    """A debugger for memory sharing in PyTorch and NumPy programs."""


def main() -> NoReturn:
    try:
        # `explain` returns the run, so that the program meets no click context or handler.
        outcome = tensorshare.main(prog_name="tensorshare", standalone_mode=False)
        sys.exit(outcome() if callable(outcome) else outcome)
    except click.ClickException as error:
        message = error.format_message()
        if not message.startswith("Usage:"):
            message = f"tensorshare: {printable(' '.join(message.splitlines()))}"
        STDERR.write(f"{message}\n")
        sys.exit(2)
    except OSError as error:  # from a command that prints with click
        STDERR.write(f"tensorshare: {error.strerror or error}\n")
        os._exit(1)  # Python would fail once more, when it flushes
    except click.Abort:
        sys.exit(130)
