"""Where and why a path in the autograd graph ended, for `gradients` and the assertions."""

from __future__ import annotations

from typing import NamedTuple

from .._model.layout import Layout
from .._process.session import Session
from .._trace.references import Cause


class PathEnd(NamedTuple):
    cause: Cause
    place: str = ""  # as `train.py:12`, under observation
    code: str = ""


def observed(source: object, result: object) -> PathEnd | None:
    """None unless the step that cut it ran in observed code."""
    session = Session.current
    if session is None or session.observer.inspector is None:
        return None
    state = session.observer.inspector.state
    if state.graphs is None or not state.graphs.is_tensor(source):
        return None
    with session.observer.paused():
        cut = state.graphs.cut_between(state, source, result)
    if cut is None:
        return None
    return PathEnd(cut.cause, f"{cut.site.source.label}:{cut.site.line}", cut.site.statement_text)


def expression_of(nodes: list[int]) -> str:
    """Of the first of these autograd nodes that observed code has added to something."""
    inspector = Session.current and Session.current.observer.inspector
    sites = inspector.state.term_sites if inspector else {}
    return next((sites[node].text for node in nodes if node in sites), "")


def shown_by(result: Layout, shares: bool) -> PathEnd | None:
    """What the result alone gives away."""
    dtype = result.dtype or ""
    if result.library != "torch":
        return PathEnd(Cause.NUMBER if result.library == "python" else Cause.NUMPY)
    if "float" not in dtype and "complex" not in dtype:
        return PathEnd(Cause.DISCRETE)
    if result.made_under_no_grad:
        return PathEnd(Cause.NO_GRAD)
    if result.requires_grad and result.is_leaf:
        return PathEnd(Cause.NEW_TENSOR)
    return PathEnd(Cause.DETACH) if shares else None
