"""What the auditor has seen, as a report's list of functions."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from types import ModuleType

from .._audit.auditor import Auditor
from .._backends.base import bases_of, inherits
from .._instrument.units import Unit
from .._model.definitions import is_hidden
from .._report.effects import joined
from .._report.model import AuditedFunction, Report

Namespace = Mapping[str, object]


def _namespaces(units: Mapping[str, Unit]) -> dict[str, Namespace]:
    """Of the observed modules, by their files."""
    modules = (module for module in list(sys.modules.values()) if type(module) is ModuleType)
    files = ((vars(module).get("__file__"), vars(module)) for module in modules)
    return {file: names for file, names in files if type(file) is str and file in units}


def _offered(namespaces: Mapping[str, Namespace]) -> Iterator[object]:
    """By public modules. A package may list a name that it fetches from below only on demand."""
    by_module = {str(names.get("__name__")): names for names in namespaces.values()}
    for module, names in by_module.items():
        if any(map(is_hidden, module.split("."))):
            continue
        listed = names.get("__all__")
        offered = listed if isinstance(listed, list | tuple) else list(names)
        public = {name for name in offered if type(name) is str and not is_hidden(name)}
        yield from (names[name] for name in public & names.keys())
        if lazy := public - names.keys():
            below = (inner for name, inner in by_module.items() if name.startswith(f"{module}."))
            yield from (inner[name] for inner in below for name in lazy & inner.keys())


def _exported(namespaces: Mapping[str, Namespace]) -> set[int]:
    """The ids of all that a public module offers, wherever it is defined, and of its bases."""
    found: set[int] = set()
    for value in _offered(namespaces):
        found.update(map(id, bases_of(value) if inherits(type(value), type) else [value]))
    return found


def _is_public(function: str, names: Namespace | None, exported: set[int]) -> bool:
    """A file that is no module, or no longer one, is judged by the name alone."""
    top, *inner = function.split(".")
    if any(map(is_hidden, inner)):
        return False
    if names is None:
        return not is_hidden(top)
    return names.get(top) is not None and id(names[top]) in exported


def fill(report: Report, auditor: Auditor, units: Mapping[str, Unit]) -> None:
    report["audited"] = _functions(auditor, units)
    report["code"] = {file: " ".join(own) for file, own in list(auditor.digests.items())}
    if auditor.is_partial:
        report["partial"] = True


def _functions(auditor: Auditor, units: Mapping[str, Unit]) -> list[AuditedFunction]:
    """Those that are public, and any other that has been given an array."""
    namespaces = _namespaces(units)
    exported = _exported(namespaces)
    found: dict[tuple[str, str], AuditedFunction] = {}
    for file, unit in units.items():
        for name in unit.audited:
            if _is_public(name, namespaces.get(file), exported):
                found[file, name] = AuditedFunction(
                    file=unit.source.label,
                    function=name,
                    public=True,
                    has_run=False,
                    declared={},
                    calls=[],
                )
    for function in list(auditor.functions.values()):
        definition = function.definition
        key = function.source.filename, definition.name
        seen = AuditedFunction(
            file=function.source.label,
            function=definition.name,
            line=definition.line,
            public=False,
            has_run=True,
            declared=definition.declared,
            calls=function.calls.listed(),
        )
        if key in found or seen["calls"]:  # a property's getter and setter have one name
            found[key] = joined(found[key], seen) if key in found else seen
    return list(found.values())
