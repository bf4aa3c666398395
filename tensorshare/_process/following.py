"""Where a Python child starts: a ticket, and then what Python itself would have been given."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from .._system.processes import become
from . import launching
from .running import Process
from .session import Session
from .settings import Settings


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def main() -> NoReturn:
    ticket, *program = sys.argv[1:]
    flags = sys.orig_argv[1 : -len(sys.argv) - 1]
    plain = [sys.executable, *flags, *program]
    try:
        settings = Settings(*_frozen(json.loads(Path(ticket).read_bytes())))
    except OSError:  # the first process has ended already
        become(plain)
    start = {"-m": launching.module, "-c": launching.text}.get(program[0])
    name, *arguments = program[1:] if start else program

    if start is None and settings.is_compared and name.endswith(".ipynb"):
        from .notebooks import notebook

        start = notebook

    def launch(session: Session) -> Callable[[], object]:
        try:
            return (start or launching.script)(session, name, arguments)
        except SyntaxError:  # nothing has run, and Python has its own words for a bad script
            become(plain)

    launching.python_flags[:] = flags
    try:
        status = Process(settings, Path(ticket).parent)(launch)
    except launching.CannotStart as error:
        sys.exit(f"{sys.executable}: {error}")
    sys.exit(status)
