"""What an inspection adds when arrays are kept in a container, or come out of a call in one."""

from __future__ import annotations

from ..._model.source import Site
from ..._trace.events import Keep
from ..._trace.references import Batch, Reference
from ..._trace.values import Value
from ..autograd import cuts
from ..context.execution import Execution
from ..context.state import State


def note_batch(container: Value) -> None:
    """For arrays that one call has taken from a container or a model. Tied weights count once."""
    taken = [member for member in container.members if member.origin and member.origin.parent]
    layouts = {member.layout.region: member.layout for member in taken if member.layout}
    size = sum(layout.bytes for layout in layouts.values())
    batch = Batch(len(layouts), size, container.is_partial)
    for value in (container, *taken):
        if value.origin is not None and value.origin.site is container.site:
            value.origin.batch = batch


def repeated(container: Value) -> list[Value]:
    """A member for each address at which several start, as parts of one buffer may."""
    first: dict[object, Value] = {}
    found = {}
    for array in container.members:
        if array.allocation is not None and array.allocation.log and array.layout is not None:
            key = array.allocation, array.layout.address
            if first.setdefault(key, array) is not array:
                found[key] = first[key]
    return list(found.values())


def superseded_keeps(state: State, container: Value, array: Value) -> list[Reference]:
    """Of this member's bytes: in this container, one inside it, or one that it was made from."""
    records = array.origin.block.records if array.origin else None
    if array.origin is None or not records:
        return []
    alike = (member for member in container.members if member.allocation is array.allocation)
    steps = [step for member in alike for step in member.lineage()]
    holders = {container.object_id, *(step.outer or step.holder for step in steps)}
    own = (keep for keep in records if keep.start == array.origin.start)
    log = state.capture.log
    return [
        keep
        for keep in own
        if (keep.outer or keep.holder) in holders or log.has_outdated(container.object_id, keep)
    ]


def kept(
    state: State, execution: Execution, site: Site, container: Value, key: object, value: Value
) -> None:
    """A value has been put in a container, under a key or else at its end."""
    if container.origin is not None and value.cuts:
        container.origin.cuts = cuts.merged([value.cuts, container.origin.cuts or ()])
    if value.arrays():
        state.describer.watch(value)
        path = None if key is None else f"[{key!r}]"
        state.tell("keep", Keep(site, value, container, key=path), execution.has_tensors)
