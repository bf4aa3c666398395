"""What the auditor has seen, as a report's list of functions."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from types import ModuleType

from .._audit.auditor import Auditor
from .._backends.base import inherits
from .._instrument.units import Unit
from .._model.definitions import is_hidden
from .._report.effects import joined
from .._report.model import AuditedFunction

Namespace = Mapping[str, object]


def _namespaces(units: Mapping[str, Unit]) -> dict[str, Namespace]:
    """Of the observed modules, by their files."""
    modules = (module for module in list(sys.modules.values()) if type(module) is ModuleType)
    files = ((vars(module).get("__file__"), vars(module)) for module in modules)
    return {file: names for file, names in files if type(file) is str and file in units}


def _exported(namespaces: Mapping[str, Namespace]) -> set[int]:
    """The ids of all that a public module offers, wherever it is defined, and of its bases."""
    found: set[int] = set()
    for names in namespaces.values():
        if any(map(is_hidden, str(names.get("__name__")).split("."))):
            continue
        listed = names.get("__all__")
        offered = listed if isinstance(listed, list | tuple) else list(names)
        for value in (names.get(one) for one in offered if type(one) is str and not is_hidden(one)):
            is_a_class = inherits(type(value), type)
            found.update(
                map(id, type.__dict__["__mro__"].__get__(value) if is_a_class else [value])
            )
    return found


def _is_public(function: str, names: Namespace | None, exported: set[int]) -> bool:
    """A file that is no module, or no longer one, is judged by the name alone."""
    top, *inner = function.split(".")
    if any(map(is_hidden, inner)):
        return False
    if names is None:
        return not is_hidden(top)
    return names.get(top) is not None and id(names[top]) in exported


def functions(auditor: Auditor, units: Mapping[str, Unit]) -> list[AuditedFunction]:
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
