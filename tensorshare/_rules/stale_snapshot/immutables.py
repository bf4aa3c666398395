"""An array that its library promises will never change, over memory that someone else writes."""

from __future__ import annotations

from ..._analysis.layout import Trait
from ..._analysis.verdicts import SHARING
from ..._evidence.events import Listener, Operation
from ..._evidence.source import Site
from ..._evidence.values import Value
from .. import fixes
from ..base import Rule, at, changed_at

MAX_PROMISES = 256


def _is_immutable(value: Value) -> bool:
    return value.layout is not None and value.layout.trait is Trait.IMMUTABLE


class Immutables(Listener):
    def __init__(self, rule: Rule) -> None:
        self._rule = rule

    def operation(self, operation: Operation) -> None:
        for value in (*operation.reads, *(c.source for c in operation.conversions)):
            for array in filter(_is_immutable, value.arrays()):
                self._used(operation.site, value, array)
        for source, made, memory, *_ in operation.conversions:
            if memory in SHARING and _is_immutable(made) and made.allocation and source.layout:
                promises = made.allocation.notes.setdefault("immutable", {})
                if source.layout.writable is not False and len(promises) < MAX_PROMISES:
                    promises[made.object_id] = made, source, operation.site

    def _used(self, site: Site, value: Value, array: Value) -> None:
        if array.allocation is None or array.layout is None or array.fingerprint is None:
            return
        promise = array.allocation.notes.get("immutable", {}).get(array.object_id)
        if promise is None:
            return
        made, source, where = promise
        if made.layout.region != array.layout.region or made.fingerprint in (
            None,
            array.fingerprint,
        ):
            return
        later = [past for past in array.allocation.writes if past.clock > made.clock]
        # Ids are reused: unless every conversion was seen, this may be a newer object.
        bound_before = later and any(handle.clock < later[0].clock for handle in value.handles())
        if not bound_before and not self._rule.run.watched(where, made.clock):
            return
        story = [
            at(where, "shared", f"a {array.type} over the memory of `{source.text}`"),
            changed_at(later[-1] if later else None, len(later)),
            at(site, "read"),
        ]
        fix = fixes.Fix(f"make the {array.type} from a copy")
        if fixes.library_of(source) in ("numpy", "torch"):
            fix = fixes.copy_value(source)
        message = f"an immutable {array.type} changed through `{source.text}`"
        self._rule.report(where, message, story, fix)
