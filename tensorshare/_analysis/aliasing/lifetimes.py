"""Whether an argument's memory is still there once the call has returned.

The probe after a call runs when Python has let go of the arguments. A temporary is freed by then,
and its bytes belong to the allocator, so a change in them says nothing of the call.
"""

from __future__ import annotations

from ..._trace.origins import Handle, Link
from ..._trace.values import Value
from ..shadow.owners import Owners


def outlives_the_call(array: Value, owners: Owners) -> bool:
    owner = owners.get(array.owner)
    if owner is not None and owner.storage is not None and owner.allocation is array.allocation:
        return True  # a storage's record dies with it
    is_whole_value = not array.key
    return (is_whole_value and not array.temporary) or _has_a_holder(array)


def _has_a_holder(array: Value) -> bool:
    """A name or a lasting place that is still in use, on the way that the array came."""
    has_returned = False
    for step in array.lineage():
        has_returned |= step.link is Link.RETURN
        if not isinstance(step, Handle) or step.link is Link.ITEM or step.packed:
            continue
        is_variable = step.site.local and not step.is_stored
        if not has_returned or not (is_variable or step.passing):
            return True
    return False
