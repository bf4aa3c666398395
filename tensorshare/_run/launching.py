"""Starts a script or module as `__main__`, the way Python does."""

from __future__ import annotations

import builtins
import os
import runpy
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType

from . import suppression
from .session import Session
from .shadowing import put_first

_earlier_mains: list[ModuleType] = []  # the tool's own, whose code is still running


class CannotStart(Exception):
    """A mistake in what was asked for, found before the program ran."""


def new_main(folder: str, argv: list[str], command: list[str]) -> ModuleType:
    main = ModuleType("__main__")
    main.__dict__.update(__builtins__=builtins, __annotations__={})
    _earlier_mains.append(sys.modules["__main__"])
    sys.modules["__main__"] = main
    sys.argv[:], sys.orig_argv[1:] = argv, command
    if not sys.flags.safe_path:
        put_first(folder)
    return main


def script(session: Session, name: str, arguments: list[str]) -> Callable[[], object]:
    path = os.path.join(os.getcwd(), name)
    with open(path, "rb") as file:
        original: CodeType = compile(file.read(), path, "exec", dont_inherit=True)
    code = original
    if os.path.isfile(path):
        for mistake in suppression.mistakes(session.read(path)):
            raise CannotStart(mistake)
        code = session.rewritten(original, is_main=True)
    main = new_main(os.path.dirname(os.path.realpath(path)), [name, *arguments], [name, *arguments])
    loader = SourceFileLoader("__main__", path)
    main.__dict__.update(__file__=path, __cached__=None, __loader__=loader)
    return lambda: exec(code, main.__dict__)


def module(session: Session, name: str, arguments: list[str]) -> Callable[[], object]:
    session.main_modules |= {name, f"{name}.__main__"}
    new_main(os.getcwd(), ["-m", *arguments], ["-m", name, *arguments])

    def run() -> None:
        try:
            runpy._run_module_as_main(name)  # type: ignore[attr-defined]
        except SystemExit as leaving:
            if isinstance(leaving.__context__, runpy._Error):  # type: ignore[attr-defined]
                raise CannotStart(str(leaving.__context__)) from None
            raise

    return run
