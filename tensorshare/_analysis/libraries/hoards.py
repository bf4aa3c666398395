"""Objects that come back from a library's training loop with the graphs of its steps in them."""

from __future__ import annotations

from ..._backends.passive import MISSING
from ..._trace.libraries import Hoard
from ..._trace.values import Sort
from ..context.arguments import HANDED_OVER, look_inside
from ..context.handovers import Handover
from ..context.state import State

MIN_PASSES = 8


def find(state: State, handover: Handover) -> None:
    graphs = state.graphs
    if graphs is None or state.backwards - handover.backwards < MIN_PASSES:
        return
    for given in handover.given:
        obj = given.again() if given.value.sort in (Sort.OTHER, Sort.CONTAINER) else MISSING
        inside = look_inside(obj, HANDED_OVER).found if obj is not MISSING else {}
        for path, array in inside.items():
            if graphs.is_tensor(array) and graphs.passes_spanned(state, array) >= MIN_PASSES:
                state.tell("hoard", Hoard(handover.call, given.value, path))
                break
