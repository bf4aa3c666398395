"""`sharing`: which of many objects lie in the same memory."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._model.groups import allocations, overlapping_indices
from .._model.layout import Layout, Trait, format_bytes
from .compare import item_of
from .containers import Reach, members

MAX_SHOWN, MAX_NAMES_SHOWN = 40, 8
MAX_REPEATS = 10_000


@dataclass(frozen=True, slots=True)
class Group:
    """The arrays that lie in one allocation."""

    names: tuple[str, ...]
    bytes: int  # the whole allocation, which any one of them keeps alive
    overlapping: tuple[str, ...]  # those with a byte in common with another; the rest are disjoint
    layouts: tuple[Layout, ...] = field(repr=False)


@dataclass(frozen=True, repr=False)
class Sharing:
    """Iterates over the groups of two or more, largest first. Holds no reference to the data."""

    groups: tuple[Group, ...]
    alone: tuple[Group, ...]  # arrays that have an allocation to themselves
    unknown: dict[str, str]  # arrays without an address, and why

    def __iter__(self) -> Iterator[Group]:
        return iter(self.groups)

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def bytes(self) -> int:
        """What all the objects keep alive together."""
        return sum(group.bytes for group in (*self.groups, *self.alone))

    def _summary(self) -> str:
        parts = [f"{len(self.groups):,} shared allocation(s)", f"{len(self.alone):,} unshared"]
        if self.unknown:
            name, why = next(iter(self.unknown.items()))
            parts.append(f"{len(self.unknown):,} unknown ({name}: {why})")
        if len(self.groups) > MAX_SHOWN:
            parts.append(f"the first {MAX_SHOWN} are shown, and .groups has all")
        return f"{', '.join(parts)}; {format_bytes(self.bytes)} kept alive"

    def _rows(self) -> Iterator[list[str]]:
        small = [g for g in self.alone if 4 * g.layouts[0].bytes <= g.bytes > 4096]
        for group in [*self.groups, *small][:MAX_SHOWN]:
            overlapping, size = set(group.overlapping), format_bytes(group.bytes)
            for name, layout in zip(group.names[:MAX_NAMES_SHOWN], group.layouts, strict=False):
                apart = "disjoint" if len(group.names) > 1 else "alone"
                verdict = "shared" if name in overlapping else apart
                yield [size, name, verdict, format_bytes(layout.bytes), str(layout.shape)]
                size = ""
            if len(group.names) > MAX_NAMES_SHOWN:
                yield ["", f"and {len(group.names) - MAX_NAMES_SHOWN:,} more", "", "", ""]

    def _table(self, form: str) -> str:
        from tabulate import tabulate

        rows, headers = list(self._rows()), ["keeps alive", "array", "memory", "covers", "shape"]
        return tabulate(rows, headers, form, disable_numparse=True) + "\n" if rows else ""

    def __repr__(self) -> str:
        return self._table("simple") + self._summary()

    def _repr_html_(self) -> str:
        from html import escape

        from .._model.picture import draw

        views = [pair for g in self.groups[:8] for pair in zip(g.names, g.layouts, strict=True)]
        return f"<div>{self._table('html')}{draw(views)}<p>{escape(self._summary())}</p></div>"


def _group(size: int, parts: Sequence[tuple[int, Layout]], names: list[str]) -> Group:
    by_name = {names[index]: layout for index, layout in sorted(parts, key=lambda part: part[0])}
    touching = overlapping_indices([layout for _, layout in parts]) if len(by_name) > 1 else ()
    overlapping = dict.fromkeys(names[index] for index in sorted(parts[i][0] for i in touching))
    return Group(tuple(by_name), size, tuple(overlapping), tuple(by_name.values()))


def _the_shells_own() -> dict[str, object]:
    """The variables that IPython puts among the user's, such as `Out` and `_3`."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return shell.user_ns_hidden if shell else {}


def sharing(**objects: Any) -> Sharing:
    """Group these objects, and the arrays inside them, by the allocation that they lie in.

    Modules, optimizers, dicts, lists, dataclasses and ordinary instances are searched, so
    `sharing(**locals())` works at a debugger prompt.
    """
    names, layouts, unknown = [], [], {}
    hidden = _the_shells_own()
    for name, root in objects.items():
        if name in hidden and hidden[name] is root:
            continue
        for path, member in members(root, reach=Reach.ATTRIBUTES, repeats=MAX_REPEATS):
            layout = item_of(path, member).layout
            if layout.opaque or layout.trait is Trait.LAZY_COPY:
                unknown[name + path] = layout.opaque or "a lazy copy"
            else:
                names.append(name + path)
                layouts.append(layout)
    found = [_group(size, parts, names) for size, parts in allocations(layouts)]
    found.sort(key=lambda group: -group.bytes)
    shared = tuple(group for group in found if len(group.names) > 1)
    return Sharing(shared, tuple(group for group in found if len(group.names) == 1), unknown)
