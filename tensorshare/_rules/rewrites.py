"""Measures a hint's rewrite on a stand-in. A hint is given only for a rewrite that wins."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

from .._evidence import syntax
from .._evidence.source import Site, Span
from .._routes.candidates import Steps, spelt
from .._routes.running import MODULES, format_seconds, modules_in, renamed
from .._routes.stand_ins import shortened
from .._routes.trials import Goal, rank
from . import fixes

TRIAL_SECONDS, TOTAL_SECONDS, LEAST_GAIN = 0.08, 2.0, 1.15


class Win(NamedTuple):
    fix: fixes.Fix
    note: str


class Budget:
    """Shared by the hints of one run."""

    spent = 0.0


def faster(
    site: Site,
    source: Site,
    present: Steps,
    routes: Sequence[Steps],
    goal: Goal,
    *,
    into: str = "",
    span: Span | None = None,
) -> Win | None:
    if Budget.spent > TOTAL_SECONDS:
        return None
    started = time.perf_counter()
    if goal.rows is None and goal.into is None:
        goal = goal._replace(source=shortened(goal.source))
    ranked, _ = rank([present, *routes], goal, TRIAL_SECONDS)
    Budget.spent += time.perf_counter() - started
    now = next((route for steps, route in ranked if steps == present), None)
    if now is None or now.seconds < LEAST_GAIN * ranked[0][1].seconds:
        return None
    steps, best = ranked[0]
    template = spelt(steps, goal.dtype, "\0", "\1")
    code = renamed(template, lambda module: fixes.module_name(site, module))
    bare = code.replace("\0.", f"{fixes.operand(source)}.").replace("\0", source.code)
    absent = (MODULES[name] for name in modules_in(template))
    needs = next((module for module in absent if not syntax.alias_of(site.source, module)), "")
    times = f"{format_seconds(best.seconds)} against {format_seconds(now.seconds)}"
    shape = (*(goal.source.shape or ()), *((goal.rows.shape or ()) if goal.rows else ()))
    gain = now.seconds / best.seconds
    note = f"the fix measured {gain:,.1f}x as fast for {goal.dtype} {list(shape)}: {times}"
    return Win(fixes.replace(site, bare.replace("\1", into), needs=needs, span=span), note)
