"""Starts a script or module as `__main__`, the way Python does."""

from __future__ import annotations

import builtins
import importlib.util
import os
import runpy
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType

from .._instrument.units import WHOLE
from .._system.paths import packed_script
from .session import Session
from .settings import working_folder
from .shadowing import put_first

_earlier_mains: list[ModuleType] = []  # the tool's own, whose code is still running


python_flags: list[str] = []  # those that a followed child was started with


class CannotStart(Exception):
    """A mistake in what was asked for, found before the program ran."""


def new_main(folder: str | None, argv: list[str], command: list[str]) -> ModuleType:
    main = ModuleType("__main__")
    main.__dict__["__builtins__"] = builtins
    if sys.version_info < (3, 14):  # later versions make them on demand, which this would stop
        main.__annotations__ = {}
    own = sys.modules["__main__"]
    _earlier_mains.append(own)
    # Python put the tool's folder first, unless `-m` found the working folder deleted.
    if not sys.flags.safe_path and (own.__spec__ is None or working_folder()):
        del sys.path[0]
    sys.modules["__main__"] = main
    sys.argv[:] = argv
    sys.orig_argv[1:] = [*python_flags, *command]
    if not sys.flags.safe_path and folder is not None:
        put_first(folder)
    return main


def script(session: Session, name: str, arguments: list[str]) -> Callable[[], object]:
    path = os.path.join(working_folder() or "", name)
    with open(path, "rb") as file:
        packed = packed_script(path)
        original: CodeType = compile(packed or file.read(), path, "exec", dont_inherit=True)
    code = original
    if os.path.isfile(path) and packed is None:
        code = session.observed_file("__main__", path, WHOLE) or original
    main = new_main(os.path.dirname(os.path.realpath(path)), [name, *arguments], [name, *arguments])
    loader = SourceFileLoader("__main__", path)
    main.__dict__.update(__file__=path, __loader__=loader)
    if sys.version_info < (3, 15):
        main.__dict__["__cached__"] = None
    return lambda: exec(code, main.__dict__)


def text(session: Session, name: str, arguments: list[str]) -> Callable[[], object]:
    """As `python -c`. Only what it imports is observed."""
    code = compile(name, "<string>", "exec", dont_inherit=True)
    main = new_main("", ["-c", *arguments], ["-c", name, *arguments])
    return lambda: exec(code, main.__dict__)


def is_launcher(filename: str) -> bool:
    """It is a console script, which does no more than call an installed package."""
    return os.path.basename(os.path.dirname(filename)) == "bin" and not filename.endswith(".py")


def module(session: Session, name: str, arguments: list[str]) -> Callable[[], object]:
    session.main_modules |= {name, f"{name}.__main__"}
    new_main(working_folder(), ["-m", *arguments], ["-m", name, *arguments])
    if name.isidentifier() and name not in sys.modules and importlib.util.find_spec(name) is None:
        raise CannotStart(f"No module named {name}")

    def run() -> None:
        try:
            runpy._run_module_as_main(name)  # type: ignore[attr-defined]
        except SystemExit as leaving:
            if isinstance(leaving.__context__, runpy._Error):  # type: ignore[attr-defined]
                raise CannotStart(str(leaving.__context__)) from None
            raise

    return run
