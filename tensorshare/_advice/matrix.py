"""Each conversion call on each kind of source, really run."""

from __future__ import annotations

import functools
import importlib.util
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._backends.compare import compare, item_of, items_of
from .._backends.snapshots import Snapshot
from .catalogue import APIS, CORE, OPTIONAL, SOURCES, Api, SourceKind
from .running import function, quietly, race


@dataclass
class Cell:
    api: str
    source: str
    standard: bool = False  # the call is in the Array API standard
    memory: str | None = None
    gradient: str | None = None
    reason: str | None = None
    dtype: str | None = None
    writable: bool | None = None
    changed_source: bool = False
    error: str | None = None
    seconds: float | None = None
    spread: float | None = None


class Survey(NamedTuple):
    cells: list[Cell]
    sources: list[SourceKind]
    versions: dict[str, str]
    notes: list[str]


def short_names(api: Api) -> set[str]:
    """What `--api` accepts for a row: its code, its function or its library."""
    dotted = re.split(r"\(", api.code)[0].removeprefix("x.")
    return {api.code, dotted, dotted.rpartition(".")[2], api.library}


def select(apis: Sequence[str], sources: Sequence[str]) -> tuple[list[Api], list[SourceKind]]:
    valid = sorted(
        {name for api in APIS for name in short_names(api) if not re.search(r"[.(]", name)}
    )
    for name in apis:
        if not any(name in short_names(api) for api in APIS):
            raise ValueError(f"no API is called {name!r}. The names are: {', '.join(valid)}")
    kinds = [source.name for source in SOURCES]
    for name in sources:
        if name not in kinds:
            raise ValueError(f"no source is called {name!r}. The names are: {', '.join(kinds)}")
    return (
        [api for api in APIS if not apis or short_names(api) & set(apis)],
        [source for source in SOURCES if not sources or source.name in sources],
    )


def missing_libraries() -> dict[str, str]:
    """Each one that is not installed, with the line that says how to add it."""
    return {
        library: f"{library} is not installed, so it is left out: pip install {package}"
        for library, (module, package) in OPTIONAL.items()
        if importlib.util.find_spec(module) is None
    }


def would_abort(api: Api, source: Any) -> bool:
    """Given a negative stride through DLPack, torch ends the process instead of raising."""
    strides = item_of("", source).layout.byte_strides or ()
    return api.code == "torch.from_dlpack(x)" and any(step < 0 for step in strides)


def measure(api: Api, kind: SourceKind, *, timed: bool = False) -> Cell:
    cell, call = Cell(api.code, kind.name, api.standard), _function(api.code)
    with quietly():
        source = _function(kind.code)()
        before = Snapshot(items_of(source))
        if would_abort(api, source):
            cell.error = "not run: torch can abort the process on a negative stride"
            return cell
        try:
            result = call(source)
        except Exception as error:
            cell.error = f"{type(error).__name__}: {str(error).partition(chr(10))[0][:160]}"
            return cell
        found = compare(source, result)
        cell.changed_source = bool(before.changes(items_of(source)))
        # The verdict is about the source as it was given, even if the call cleared its flag.
        cleared = before.requires_grad and not found.source.requires_grad
        cell.memory, cell.gradient = str(found.memory), "cut" if cleared else str(found.gradient)
        cell.reason, cell.dtype, cell.writable = (
            found.reason,
            found.result.dtype,
            found.result.writable,
        )
        if timed:
            cell.seconds, cell.spread = race([lambda: call(source)], 0.005)[0]
    return cell


def survey(api_names: Sequence[str], source_names: Sequence[str], *, timed: bool = False) -> Survey:
    """Other libraries take seconds to import, so a filter drops those that it does not name."""
    apis, sources = select(api_names, source_names)
    asked = {api.library for api in apis if api_names and api.library not in CORE}
    asked |= {source.library for source in sources if source_names}
    if api_names and any(api.library in CORE for api in apis):
        asked &= {*api_names, *(source.library for source in sources if source_names)}
    missing = missing_libraries()
    wanted = {*CORE, *(asked if api_names or source_names else OPTIONAL)}
    libraries = [name for name in (*CORE, *OPTIONAL) if name in wanted and name not in missing]
    sources = [source for source in sources if source.library in libraries]
    apis = [api for api in apis if api.library in libraries]
    notes = [line for name, line in missing.items() if name in wanted]
    modules = [OPTIONAL[name][0] if name in OPTIONAL else name for name in libraries]
    versions = {module: importlib.import_module(module).__version__ for module in modules}
    cells = [measure(api, source, timed=timed) for api in apis for source in sources]
    return Survey(cells, sources, versions, notes)


_function = functools.cache(function)
