"""Starts a script or module as `__main__`, the way Python does."""

from __future__ import annotations

import builtins
import contextlib
import os
import runpy
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType

from .._backends.passive import namespace
from . import suppression
from .session import Session

_displaced: dict[str, ModuleType] = {}  # the tool's imports, where the program has its own


class CannotStart(Exception):
    """A mistake in what was asked for, found before the program ran."""


def new_main(folder: str, argv: list[str], command: list[str]) -> ModuleType:
    main = ModuleType("__main__")
    main.__dict__.update(__builtins__=builtins, __annotations__={})
    _displaced["__main__"], sys.modules["__main__"] = sys.modules["__main__"], main
    sys.argv[:], sys.orig_argv[1:] = argv, command
    if not sys.flags.safe_path:
        sys.path[0] = folder
        _make_way_for(folder)
    return main


def _make_way_for(folder: str) -> None:
    """A `random.py` beside the script must win over the one that this tool has imported."""
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        spec = getattr(sys.modules.get(top, _displaced.get(top)), "__spec__", None)
        if spec is None or not spec.has_location or top in ("tensorshare", "encodings"):
            continue
        own = (os.path.join(folder, f"{top}.py"), os.path.join(folder, top, "__init__.py"))
        if spec.origin not in own and any(map(os.path.exists, own)):
            _displaced[name] = module
            del sys.modules[name]


def _shadows(name: str, module: object) -> bool:
    file = namespace(module).get("__file__") if name in sys.stdlib_module_names else None
    return type(file) is str and not file.startswith((sys.base_prefix, sys.base_exec_prefix))


@contextlib.contextmanager
def own_imports(path: list[str]) -> Iterator[None]:
    """The other way round, for the imports that writing the report needs."""
    before, sys.path = sys.path, path
    mine = {name: module for name, module in _displaced.items() if name != "__main__"}
    theirs = {name: m for name, m in list(sys.modules.items()) if name in mine or _shadows(name, m)}
    for name in theirs:
        del sys.modules[name]
    sys.modules.update(mine)
    try:
        yield
    finally:
        sys.path = before
        sys.modules.update(theirs)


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
