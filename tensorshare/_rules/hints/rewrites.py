"""Measures a hint's rewrite on a stand-in. A hint is given only for a rewrite that wins."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..._advice.candidates import Steps, spelt
from ..._advice.running import format_seconds, renamed
from ..._advice.stand_ins import shortened
from ..._advice.trials import Goal, rank
from ..._fixes import edits
from ..._model.source import Site, Span

TRIAL_SECONDS, TOTAL_SECONDS, LEAST_GAIN = 0.08, 2.0, 1.15


class Win(NamedTuple):
    fix: edits.Fix
    note: str


class Budget:
    """Shared by the hints of one run."""

    spent = 0.0


class Measured(NamedTuple):
    steps: Steps
    note: str


def measured(present: Steps, routes: Sequence[Steps], goal: Goal) -> Measured | None:
    if Budget.spent > TOTAL_SECONDS:
        return None
    started = time.thread_time()  # so that a busy machine gives the same hints
    if goal.rows is None:
        small = shortened(goal.source)
        goal = goal._replace(source=small, into=goal.into and replace(goal.into, shape=small.shape))
    ranked, _ = rank([present, *routes], goal, TRIAL_SECONDS, time.thread_time)
    Budget.spent += time.thread_time() - started
    now = next((route for steps, route in ranked if steps == present), None)
    if now is None or now.seconds < LEAST_GAIN * ranked[0][1].seconds:
        return None
    steps, best = ranked[0]
    times = f"{format_seconds(best.seconds)} against {format_seconds(now.seconds)}"
    shape = [*(goal.source.shape or ()), *((goal.rows.shape or ()) if goal.rows else ())]
    gain = f"{now.seconds / best.seconds:,.1f}x as fast"
    held = (goal.rows or goal.source).dtype
    dtypes = goal.dtype if held in (goal.dtype, None) else f"{held} to {goal.dtype}"
    return Measured(steps, f"the fix measured {gain} for {dtypes} {shape}: {times}")


def in_users_words(
    site: Site, steps: Steps, dtype: str, source: str, operand: str, into: str
) -> str:
    template = spelt(steps, dtype, "\0", "\1")
    code = renamed(template, lambda module: edits.module_name(site, module))
    return code.replace("\0.", f"{operand}.").replace("\0", source).replace("\1", into)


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
    best = measured(present, routes, goal)
    if best is None:
        return None
    words = source.code, edits.operand(source), into
    code = in_users_words(site, best.steps, goal.dtype, *words)
    fix = edits.replace(site, code, span=span)
    kinds = frozenset() if source.seen.is_mixed else source.seen.kinds  # it was timed on one
    return Win(fix._replace(expects=(source, kinds)), best.note)
