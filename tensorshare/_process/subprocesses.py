"""Follows the Python programs that are started with `subprocess`.

A child that runs on this very interpreter has its command changed at the last moment, so that it
starts in `following.py`. `Popen.args`, the environment and the child's `sys.argv` stay as they
were. Any other child that looks like Python is named in the report as unobserved.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .._instrument import importing
from .._instrument.shims.originals import on_arguments
from .._model.faults import OWN_FOLDER, suppressed
from .._report import files
from .settings import Settings

# The working folder leaves the path while the tool loads, in case it has a `json.py` of its own.
_ROOT = os.path.dirname(OWN_FOLDER.rstrip(os.sep))
_BOOTSTRAP = (
    f"import sys; path = sys.path[:]; sys.path[:] = [*filter(None, path), {_ROOT!r}]; "
    "from tensorshare._process.following import main; sys.path[:] = path; main()"
)
_PYTHON = re.compile(r"(?<![\w.-])(python(?:\d[\d.]*)?|torchrun|pytest)(?i:\.exe)?(?![\w./-])")
_PLAIN_FLAGS = re.compile(r"-[bBdEIOPqsuv]+|-[WX].+")


def write_ticket(path: Path, settings: Settings) -> None:
    files.replace(str(path), json.dumps(settings).encode())


def command(ticket: str, program: list[str], flags: list[str], python: str = "") -> list[str]:
    """`program` is what Python would be given: a script, `-m` or `-c`, and the arguments."""
    return [python or sys.executable, *flags, "-c", _BOOTSTRAP, ticket, *program]


def _is_this_python(path: str) -> bool:
    """Two virtual environments link to one binary, so the folder must be the same too."""
    folders = (os.path.dirname(os.path.abspath(one)) for one in (path, sys.executable))
    return os.path.samefile(*folders) and os.path.samefile(path, sys.executable)


def _split(arguments: list[str], folder: str) -> tuple[list[str], list[str]] | None:
    """The interpreter's flags and the program. None for a form that is best left alone."""
    count = 0
    while count < len(arguments):
        if arguments[count] in ("-W", "-X"):
            count += 2
        elif _PLAIN_FLAGS.fullmatch(arguments[count]):
            count += 1
        else:
            break
    program = arguments[count:]
    if program[:1] in (["-m"], ["-c"]):
        is_known = len(program) > 1 and program[1] not in ("tensorshare", _BOOTSTRAP)
    else:
        path = os.path.join(folder, program[0]) if program else ""
        is_known = os.path.isfile(path) and not path.endswith((".pyc", ".zip", ".pyz"))
        is_known = is_known and os.path.basename(path) != "tensorshare"
    return (arguments[:count], program) if is_known else None


def _as_python(argv: list[str], folder: str, environment: Mapping[str, str] | None) -> list[str]:
    """The command with the interpreter's path in front, also for a script that names it."""
    search = os.pathsep.join(os.get_exec_path(environment))
    name = os.path.join(folder, argv[0]) if os.sep in argv[0] else argv[0]
    path = shutil.which(name, path=search)
    if path is None:
        return []
    with open(path, "rb") as file:
        first = file.readline(512)
    if not first.startswith(b"#!"):
        return [path, *argv[1:]]
    interpreter = os.fsdecode(first[2:]).split()
    if interpreter[1:] and os.path.basename(interpreter[0]) == "env":
        interpreter[:2] = [shutil.which(interpreter[1], path=search) or interpreter[1]]
    return [*interpreter, argv[0] if os.sep in argv[0] else path, *argv[1:]]


def follow(ticket: Callable[[], str], notice: Callable[[str], None]) -> None:
    def unobserved(text: object, how: str) -> None:
        found = _PYTHON.search(os.fsdecode(text)) if isinstance(text, str | bytes) else None
        if found is not None:
            notice(f"a child process ({found[1]}, {how}) was not observed")

    def followed(args: Any, folder: Any, environment: Any) -> list[str] | None:
        is_one = isinstance(args, str | bytes | os.PathLike)
        given = [os.fsdecode(part) for part in ([args] if is_one else args)]
        folder = os.fsdecode(folder or "")
        python, *arguments = _as_python(given, folder, environment) or [""]
        if not _PYTHON.match(os.path.basename(python)):
            if python and os.path.basename(python) != "file":  # `platform` asks it about Python
                unobserved(" ".join(given[1:]), f"started by {os.path.basename(python)}")
            return None
        if not _is_this_python(python):
            unobserved(os.path.basename(python), "of another environment")
            return None
        parts = _split(arguments, folder)
        if parts is None:
            unobserved("python", "with options or a program that cannot be followed")
            return None
        return command(ticket(), parts[1], parts[0], python)

    def install(subprocess: Any) -> None:
        code = subprocess.Popen._execute_child.__code__
        names = code.co_varnames[: code.co_argcount]

        def changed(*arguments: Any) -> tuple[Any, ...] | None:
            call = dict(zip(names, arguments, strict=False))
            args = call["args"]
            if call["shell"]:
                unobserved(
                    args[0] if isinstance(args, list | tuple) and args else args, "in a shell"
                )
            elif call["executable"] is None and isinstance(args, str | list | tuple | os.PathLike):
                # Popen has its own errors for whatever is wrong with the command.
                with suppressed(OSError, TypeError, ValueError, IndexError):
                    call["args"] = followed(args, call["cwd"], call["env"]) or args
            return tuple(call.values())

        on_arguments(subprocess.Popen, "_execute_child", changed)

    importing.after_import("subprocess", install)
    on_arguments(os, "system", lambda text: unobserved(text, "in a shell"))
