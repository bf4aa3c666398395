"""What the user asked for, from options and from `[tool.tensorshare]` in pyproject.toml."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .._report.model import SEVERITIES
from .._rules.registry import check_names, unknown

_KEYS = {"fail-on": str, "ignore": list, "include": list, "exclude": list, "exhaustive": bool}
_KINDS = {str: "a string", list: "a list of strings", bool: "true or false"}


class Settings(NamedTuple):
    directory: str  # where the run began; paths in the report are relative to it
    project: str
    fail_on: str | None = None
    ignore: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    exhaustive: bool = False


def working_folder() -> str | None:
    """None if it has been deleted."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None


def _upwards(folder: str, name: str) -> Iterator[str]:
    while True:
        if os.path.exists(os.path.join(folder, name)):
            yield folder
        if folder == (folder := os.path.dirname(folder)):
            return


def _table(path: str) -> dict[str, Any]:
    import tomllib

    try:
        with open(path, encoding="utf-8-sig") as file:
            tools = tomllib.loads(file.read()).get("tool", {})
        table = tools.get("tensorshare", {}) if isinstance(tools, dict) else {}
        if not isinstance(table, dict):
            raise ValueError("tool.tensorshare must be a table")
        for key, value in table.items():
            if key not in _KEYS:
                raise ValueError(unknown("key", key, _KEYS))
            items = value if isinstance(value, list) else []
            if not isinstance(value, _KEYS[key]) or not all(isinstance(i, str) for i in items):
                raise ValueError(f"{key} must be {_KINDS[_KEYS[key]]}")
        if table.get("fail-on", "error") not in SEVERITIES:
            raise ValueError(unknown("severity", table["fail-on"], SEVERITIES))
        check_names(table.get("ignore", ()))
    except (OSError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from None
    return table


def load(
    near: str | None = None,
    *,
    fail_on: str | None = None,
    ignore: Iterable[str] = (),
    include: Iterable[str] = (),
    exclude: Iterable[str] = (),
    exhaustive: bool = False,
) -> Settings:
    """Options add to the nearest pyproject.toml above the file `near`, or above this folder."""
    ignore = tuple(ignore)
    here = working_folder() or os.sep
    check_names(ignore)
    starts = [os.path.dirname(os.path.normpath(os.path.join(here, near))), here] if near else [here]
    home = next((f for start in starts for f in _upwards(start, "pyproject.toml")), None)
    table = _table(os.path.join(home, "pyproject.toml")) if home else {}
    return Settings(
        here,
        next(_upwards(here, ".git"), None) or next(_upwards(here, "pyproject.toml"), here),
        fail_on or table.get("fail-on"),
        (*table.get("ignore", ()), *ignore),
        (*table.get("include", ()), *include),
        (*table.get("exclude", ()), *exclude),
        exhaustive or table.get("exhaustive", False),
    )
