"""`advise`: which call to use, by trying them."""

from __future__ import annotations

import importlib
from dataclasses import dataclass, replace
from typing import Any

from .._backends import backend_of
from .._backends.compare import item_of
from .._backends.containers import scalar_dtype
from .._model.layout import Layout, format_bytes
from .candidates import routes_into, routes_to
from .running import format_seconds
from .stand_ins import dtype_of, shortened
from .trials import Goal, Route, rank

BUDGET_SECONDS, MAX_DEPTH = 0.4, 32
_TARGETS = {
    **{name: name for name in ("torch", "numpy", "jax", "tensorflow", "pandas", "arrow")},
    "list": "python",
    "pyarrow": "arrow",
}


@dataclass(frozen=True)
class Advice:
    """The routes that gave the right result, fastest first."""

    routes: tuple[Route, ...]
    shape: tuple[int, ...]  # of the stand-in, which is smaller than a very large source

    @property
    def best(self) -> Route:
        return self.routes[0]

    def __repr__(self) -> str:
        from tabulate import tabulate

        rows = [
            (
                f"{format_seconds(route.seconds)} ± {route.spread / route.seconds:.0%}",
                format_bytes(route.bytes_copied) if route.bytes_copied else "-",
                *(route.memory, route.gradient, route.code),
            )
            for route in self.routes
        ]
        table = tabulate(rows, ["time", "copies", "memory", "gradient", "route"])
        return f"{table}\nmeasured on a stand-in of shape {self.shape}"


def advise(
    source: object,
    to: object = None,
    *,
    share: bool | None = None,
    gradient: bool | None = None,
    dtype: object = None,
    into: object = None,
) -> Advice:
    """Rank the ways to turn `source` into another library's array, or to store it `into` one.

    `to` is "torch", "numpy", "jax", "tensorflow", "pandas", "arrow" or "list". `share` and
    `gradient` keep only the routes that do, or do not, share memory and carry gradients. The routes
    run on made-up data of the same layout, so `source` and `into` are only looked at. Raises
    ValueError, with the cause, when no route will do.
    """
    if (to is None) == (into is None):
        raise ValueError("give either to= or into=")
    layout, rows = _describe(source)
    if gradient and not (rows or layout).requires_grad:
        raise ValueError("gradient=True cannot be met: the source does not require grad")
    small = shortened(layout) if rows is None else layout
    if into is None:
        library = _library(to)
        wanted = (
            _dtype_name(dtype) if dtype is not None else _natural_dtype(rows or layout, library)
        )
        goal = Goal(small, library, wanted, share, gradient, rows=rows)
        routes = routes_to(
            library, small if small.shape == layout.shape else replace(small, dtype=None), wanted
        )
    else:
        target = _destination(into, layout, rows)
        target = replace(target, shape=small.shape) if rows is None else target
        goal = Goal(small, target.library, dtype_of(target), share, gradient, target, rows)
        routes = routes_into(
            target, small, any_shape=small.shape != layout.shape or rows is not None
        )
    ranked, misses = rank(routes, goal, BUDGET_SECONDS)
    if not ranked:
        raise ValueError(f"no route meets the request: {_why_none(goal, misses)}")
    return Advice(tuple(route for _, route in ranked), small.shape or ())


def _library(to: Any) -> str:
    name = to if isinstance(to, str) else "list" if to is list else None
    name = name or getattr(to, "__module__", None) or getattr(to, "__name__", "")
    if name.partition(".")[0] not in _TARGETS:
        raise ValueError(f"to={to!r} is not one of: {', '.join(_TARGETS)}")
    library = _TARGETS[name.partition(".")[0]]
    module = {"arrow": "pyarrow", "python": "numpy"}.get(library, library)
    try:
        importlib.import_module(module)
    except ImportError:
        raise ValueError(f"{module} is not installed: pip install {module}") from None
    return library


def _dtype_name(dtype: Any) -> str:
    name = str(getattr(dtype, "name", dtype)).removeprefix("torch.")
    try:
        return (
            name
            if name == "bfloat16"
            else importlib.import_module("numpy")
            .dtype(dtype if isinstance(dtype, type) else name)
            .name
        )
    except TypeError:
        raise ValueError(f"dtype={dtype!r} is not a numeric dtype") from None


def _natural_dtype(layout: Layout, library: str) -> str:
    """Python's own numbers take the target library's default."""
    if layout.dtype == "float" and library == "torch":
        return _dtype_name(importlib.import_module("torch").get_default_dtype())
    if layout.dtype in ("float", "int") and library in ("jax", "tensorflow"):
        return f"{layout.dtype}32"
    return dtype_of(layout)


def _describe(source: Any) -> tuple[Layout, Layout | None]:
    if type(source) not in (list, tuple):
        layout = item_of("", source).layout
        numeric = (layout.dtype or "").rstrip("0123456789") in (
            "float",
            "bfloat",
            "int",
            "uint",
            "bool",
            "complex",
        )
        if layout.opaque or layout.shape is None or not numeric:
            why = (
                layout.opaque
                or f"a {layout.type} of {layout.dtype or 'mixed'} data is not one numeric array"
            )
            raise ValueError(f"no stand-in can be made: {why}")
        return layout, None
    level: list[Any] = [source]
    shape: list[int] = []
    while level and type(level[0]) in (list, tuple) and len(shape) <= MAX_DEPTH:
        lengths = {len(item) if type(item) in (list, tuple) else None for item in level}
        if len(lengths) > 1:
            found = ", ".join(sorted("a number" if n is None else str(n) for n in lengths)[:6])
            raise ValueError(f"the list is ragged: the lengths at depth {len(shape)} are {found}")
        shape.append(len(level[0]))
        level = [inner for item in {id(i): i for i in level}.values() for inner in item]
    layout = Layout("list", "python", "cpu", None, tuple(shape), itemsize=8)
    if len(shape) == 1 and level and all(map(backend_of, level)):
        rows = [item_of("", item).layout for item in level]
        if len({row.shape for row in rows}) > 1:
            raise ValueError("the list is ragged: its arrays differ in shape")
        return layout, rows[0]
    kinds = {scalar_dtype(item) for item in {type(item): item for item in level}.values()}
    if any(type(item) in (list, tuple) for item in level):
        raise ValueError("the list is ragged or contains itself: it mixes lists and numbers")
    if not kinds or None in kinds:
        raise ValueError("the list is empty" if not kinds else "the list holds more than numbers")
    widest = [kind for kind in ("complex", "float", "int") if kind in kinds]
    layout.dtype = kinds.pop() if len(kinds) == 1 else (widest or ["float"])[0]
    return layout, None


def _destination(into: Any, source: Layout, rows: Layout | None) -> Layout:
    layout = item_of("", into).layout
    if layout.library not in ("torch", "numpy") or not layout.writable or layout.opaque:
        kind = f"read-only {layout.type}" if layout.writable is False else layout.type
        raise ValueError(f"into= needs a writable tensor or array, and this is a {kind}")
    shape = (*(source.shape or ()), *((rows.shape or ()) if rows else ()))
    if layout.shape != shape:
        raise ValueError(f"the source has shape {shape}, and the destination {layout.shape}")
    return layout


def _why_none(goal: Goal, misses: set[str]) -> str:
    source = goal.source
    if "gradient" in misses:
        return f"every route {'cuts' if goal.gradient else 'carries'} the gradient"
    if goal.share and "sharing" in misses:
        if source.library == "python":
            return "a list holds Python objects, so its memory cannot be shared"
        if goal.into is not None:
            return "a store into existing memory is always a copy"
        if dtype_of(source) != goal.dtype:
            return f"changing {source.dtype} to {goal.dtype} takes a copy"
        if any(step < 0 for step in source.byte_strides or ()):
            return f"{goal.library} cannot share memory that has a negative stride"
        if source.writable is False and goal.library == "torch":
            return "the source is read-only, and a tensor over it would be writable"
    if "sharing" in misses:
        return f"every route {'copies' if goal.share else 'shares'}"
    given = f"a {source.dtype} {source.type} of shape {source.shape}"
    return f"none turns {given} into {goal.dtype} in {goal.library}"
