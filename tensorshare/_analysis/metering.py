"""Sets `--inside` up: connects its gauges to NumPy and torch, and its meter to the observer."""

from __future__ import annotations

from collections.abc import Callable

from .._instrument.importing import after_import
from .._instrument.shims.dynamo import skip
from .._system.processes import after_fork
from .inside.gauges import Gauges
from .inside.meter import Meter
from .observer import Observer


def install(observer: Observer, notice: Callable[[str], None]) -> Meter:
    def empty() -> None:
        observer.exclusively(gauges.empty)

    def give_way() -> None:
        observer.exclusively(meter.give_way)

    gauges = Gauges(notice, empty)
    state = observer.prepare().state
    meter = state.meter = Meter(state, gauges)
    after_import("numpy", lambda _: observer.faults.guarded(gauges.know_numpy))
    after_import("torch", lambda _: observer.faults.guarded(gauges.know_torch, give_way))
    after_import("torch._dynamo.eval_frame", lambda module: skip(module, (empty, give_way)))
    after_fork(meter.start_afresh)
    return meter
