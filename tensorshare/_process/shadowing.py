"""A `random.py` beside the script wins for the program, and the standard one for the tool."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from types import ModuleType

from .._model.faults import suppressed

_displaced: dict[str, ModuleType] = {}  # the tool's imports, where the program has its own
_folders: list[str] = []  # the script's, if it has a module with a standard name


def put_first(folder: str) -> None:
    sys.path.insert(0, folder)
    with suppressed(OSError):
        names = {
            entry.removesuffix(".py")
            for entry in os.listdir(folder)
            if entry.endswith(".py") or os.path.exists(os.path.join(folder, entry, "__init__.py"))
            if entry != "tensorshare"
        }
        for name, module in list(sys.modules.items()):
            top = name.partition(".")[0]
            spec = getattr(sys.modules.get(top, _displaced.get(top)), "__spec__", None)
            if top in names and spec and spec.has_location and not _is_in(module, folder, top):
                _displaced[name] = sys.modules.pop(name)
        if _displaced or names & sys.stdlib_module_names:
            _folders.append(folder)


def _is_in(module: object, folder: str, name: str) -> bool:
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return type(file) is str and file.startswith(os.path.join(folder, name))


@contextlib.contextmanager
def own_imports() -> Iterator[None]:
    if not _folders:
        yield
        return
    theirs = {
        name: sys.modules.pop(name)
        for name, module in list(sys.modules.items())
        if name in _displaced
        or (name in sys.stdlib_module_names and _is_in(module, _folders[0], name))
    }
    path, sys.path = sys.path, [entry for entry in sys.path if entry not in _folders]
    loaded = set(sys.modules)
    sys.modules.update(_displaced)
    try:
        yield
    finally:
        sys.path = path
        for name in set(sys.modules) - loaded:
            if name in _displaced or os.path.exists(os.path.join(_folders[0], f"{name}.py")):
                _displaced[name] = sys.modules.pop(name)
        sys.modules.update(theirs)
