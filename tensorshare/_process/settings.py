"""What the user asked for, from options and from `[tool.tensorshare]` in pyproject.toml."""

from __future__ import annotations

import importlib.util
import os
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .._report.model import SEVERITIES
from .._rules.registry import rule_names, unknown

_KEYS = {
    "fail-on": str,
    "ignore": list,
    "include": list,
    "exclude": list,
    "exhaustive": bool,
    "baseline": str,
}
_KINDS = {str: "a string", list: "a list of strings", bool: "true or false"}


class Settings(NamedTuple):
    directory: str  # where the run began; paths in the report are relative to it
    project: str
    fail_on: str | None = None
    ignore: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    exhaustive: bool = False
    baseline: str | None = None
    watches: tuple[tuple[str, int], ...] = ()  # each a real path and a line
    patched: tuple[tuple[str, str], ...] = ()  # for `bisect`: a real path, and the text to run
    observes: bool = True  # false for a run that only tries a patch
    offers_alternatives: bool = False
    audits: bool = False
    inside: bool = False  # the copies within calls are measured
    is_compared: bool = False  # for `whatif`: it is seeded, and its results are recorded
    notes_variables: bool = False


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
        if "fail-on" in table:
            table["fail-on"] = table["fail-on"].lower()
            if table["fail-on"] not in SEVERITIES:
                raise ValueError(unknown("severity", table["fail-on"], SEVERITIES))
        table["ignore"] = rule_names(table.get("ignore", ()))
        if "baseline" in table:
            table["baseline"] = os.path.join(os.path.dirname(path), table["baseline"])
    except (OSError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from None
    return table


def _watched_line(place: str) -> tuple[str, int]:
    file, _, line = place.rpartition(":")
    if not file or not line.isdecimal():
        raise ValueError(f"--watch takes FILE:LINE, not {place}")
    try:
        with open(file, "rb") as source:
            count = len(source.read().splitlines())
    except OSError as error:
        raise ValueError(f"--watch {place}: {error.strerror}") from None
    if not 1 <= int(line) <= count:
        raise ValueError(f"--watch {place}: the file has {count} lines")
    return os.path.realpath(file), int(line)


def load(
    near: str | None = None,
    *,
    fail_on: str | None = None,
    ignore: Iterable[str] = (),
    include: Iterable[str] = (),
    exclude: Iterable[str] = (),
    exhaustive: bool = False,
    baseline: str | None = None,
    watch: Iterable[str] = (),
    audits: bool = False,
    inside: bool = False,
) -> Settings:
    """Options add to the nearest pyproject.toml above the file `near`, or above this folder."""
    ignore = rule_names(ignore)
    if inside and importlib.util.find_spec("tensorshare._system.counting") is None:
        raise ValueError("--inside needs the compiled part: install tensorshare with a C compiler")
    here = working_folder() or os.sep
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
        baseline or table.get("baseline"),
        tuple(dict.fromkeys(map(_watched_line, watch))),
        audits=audits,
        inside=inside,
    )
