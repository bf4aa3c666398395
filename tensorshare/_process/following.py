"""Where a Python child starts: a ticket, and then what Python itself would have been given."""

from __future__ import annotations

import functools
import json
import os
import sys
from pathlib import Path
from typing import Any, NoReturn

from . import launching
from .running import Process
from .settings import Settings


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def main() -> NoReturn:
    ticket, *program = sys.argv[1:]
    flags = sys.orig_argv[1 : -len(sys.argv) - 1]
    try:
        settings = Settings(*_frozen(json.loads(Path(ticket).read_bytes())))
    except OSError:  # the first process has ended already
        os.execv(sys.executable, [sys.executable, *flags, *program])
    start = {"-m": launching.module, "-c": launching.text}.get(program[0])
    name, *arguments = program[1:] if start else program
    launch = functools.partial(start or launching.script, name=name, arguments=arguments)
    launching.python_flags[:] = flags
    try:
        status = Process(settings, Path(ticket).parent)(launch)
    except launching.CannotStart as error:
        sys.exit(f"{sys.executable}: {error}")
    sys.exit(status)
