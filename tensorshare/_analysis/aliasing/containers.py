"""The arrays inside lists, dicts, records and modules, and the tags of their places."""

from __future__ import annotations

from collections.abc import Sequence

from ..._model import vocabulary as words
from ..._model.source import MODULE, Kind, Role, Site
from ..._trace.events import Keep
from ..._trace.origins import Batch, Link, Origin
from ..._trace.values import Value
from ..autograd import cuts
from ..context.execution import Execution
from ..context.state import State
from ..shadow.detecting import mark_used

MAX_WAYS = 8  # that are remembered for one set of bytes


def open_up(state: State, container: Value, obj: object, made_since: int = 0) -> None:
    """Look inside one that was there before, or that was made out of sight since some time."""
    state.describer.open(container, obj)
    for member in container.members:
        if member.place is not None:
            if made_since and member.place[0] == container.object_id:
                state.tags.forget_dead_holder(container.object_id, member, made_since)
            state.tags.fetch(member.place, member, container.entry)


def fill(
    state: State, container: Value, obj: object, inputs: Sequence[Value], since: int = 0
) -> None:
    """Look inside one that was just made. Its items are among the inputs, or views of them, or
    were yielded since then."""
    state.describer.open(container, obj)
    container.origin = Origin(Link.NEW, container.site, container.clock, None, None)
    if not container.members:
        return
    given = [array for value in inputs for array in value.arrays()]
    by_object: dict[int, list[Value]] = {}
    for array in given:
        by_object.setdefault(array.object_id, []).append(array)
    by_memory = {array.allocation: array for array in reversed(given)}
    taken: dict[Site, list[Value]] = {}  # by the container or model that they came from
    for member in container.members:
        if member.place is None or member.allocation is None:
            continue
        if member.place[0] != container.object_id and state.tags.slot(member.place, member):
            state.tags.fetch(member.place, member, None)  # in an inner container, made earlier
            continue
        same = by_object.get(member.object_id)
        element = None
        if since and state.tags.take(member, since):
            element = member.origin.site if member.origin else None
        elif same:
            source = same.pop(0) if len(same) > 1 else same[0]
            member.origin = source.origin
            member.cuts = source.cuts
            element = (
                source.site if container.site.kind is Kind.DISPLAY and not source.key else None
            )
        elif member.allocation in by_memory:
            parent = by_memory[member.allocation].origin
            member.origin = Origin(Link.VIEW, member.site, member.clock, member.layout, parent)
        else:
            state.tags.guess(member)
        giver = by_memory.get(member.allocation)
        if giver is not None and giver.key:
            taken.setdefault(giver.site, []).append(member)
        link = Link.ITEM if container.site.name in words.ALWAYS_VIEWS else Link.KEEP
        packed = container.site.role is not Role.ASSIGNED
        member.handle = state.tags.store(member.place, member.site, member, link, packed)
        member.origin = member.handle
        if element is not None:
            member.handle.given = element, True
        member.handle.passing = container.site.function != MODULE  # until it is stored
    is_partial = container.is_partial or any(value.is_partial for value in inputs)
    for members in taken.values():
        _note_batch(members, is_partial)
    if since:
        _note_histories(state, container, since)


def _note_batch(members: list[Value], is_partial: bool) -> None:
    """Tied weights are two entries and one array."""
    layouts = {member.layout.region: member.layout for member in members if member.layout}
    batch = Batch(len(layouts), sum(layout.bytes for layout in layouts.values()), is_partial)
    for member in members:
        if member.origin is not None:
            member.origin.batch = batch


def of_arguments(state: State, container: Value, obj: object) -> None:
    """The tuple of `*args` or the dict of `**kwargs`, which passes each argument's tag on."""
    state.describer.open(container, obj)
    for member in container.members:
        if member.place is not None and member.place[0] == container.object_id:
            if state.tags.received(member, peek=True) is None:
                state.tags.guess(member)
            state.tags.store(member.place, container.site, member, Link.ITEM, packed=True)


def yielded(state: State, value: Value) -> None:
    """A comprehension or `list(generator)` may be gathering these."""
    for array in value.arrays():
        earlier = state.tags.kept(value.site, array, array.origin) if array.origin else None
        if earlier is not None and array.allocation is not None and array.layout is not None:
            state.outdated[array.allocation, array.layout.region] = earlier, value.clock


def _note_histories(state: State, container: Value, since: int) -> None:
    if not state.outdated:
        return
    for array in repeated(container):
        assert array.allocation is not None and array.layout is not None
        earlier, when = state.outdated.get((array.allocation, array.layout.region), (None, 0))
        if earlier is not None and when >= since:
            _is_history(state, container, array, earlier)
    state.outdated.clear()


def _is_history(state: State, container: Value, array: Value, earlier: Origin) -> None:
    assert array.allocation is not None and array.layout is not None
    histories = array.allocation.histories = array.allocation.histories or {}
    ways = histories.setdefault(array.layout.region, {})
    entry: Origin | None = earlier
    while entry is not None and len(ways) < MAX_WAYS:
        ways.setdefault((container.object_id, entry.way), entry)
        entry = entry.beside
    state.tags.histories.add(container.object_id)


def outdated_keeps(container: Value, array: Value) -> list[Origin]:
    """Of this member's bytes, in this container or one inside it. If there are none, it may have
    been made from another, so those of the first that had any."""
    histories = array.allocation.histories if array.allocation else None
    ways = histories.get(array.layout.region) if histories and array.layout else None
    if not ways:
        return []
    holders = [holder for holder, _ in ways]
    inside = {container.object_id, *(one.place[0] for one in container.members if one.place)}
    chosen = inside.intersection(holders) or {holders[0]}
    return [keep for (holder, _), keep in ways.items() if holder in chosen]


def repeated(container: Value) -> list[Value]:
    """A member for each set of bytes that is in it more than once."""
    first: dict[object, Value] = {}
    found = {}
    for array in container.members:
        if array.allocation is not None and array.allocation.log and array.layout is not None:
            key = array.allocation, array.layout.region
            if first.setdefault(key, array) is not array:
                found[key] = first[key]
    return list(found.values())


def _is_passing(execution: Execution, container: Value) -> bool:
    """It has come by way of local variables alone, from where a function made it or from where
    sampling lost sight of it. So is whatever lies in such a container."""
    steps = list(container.lineage())
    if not steps:
        site = container.site
        outer = execution.values.get(site.target) if site.kind is Kind.SUBSCRIPT else None
        return outer is not None and _is_passing(execution, outer)
    if not (steps[-1].fresh or steps[-1].link is Link.NEW or steps[-1].guessed):
        return False
    names = (step for step in steps if step.link is Link.NAME)
    return all(step.site.local and not step.is_attribute for step in names)


def keep(
    state: State, execution: Execution, site: Site, container: Value, key: object, value: Value
) -> None:
    """A value is put in a container, under a key or else at its end."""
    if container.handle is not None and value.cuts:
        container.handle.cuts = cuts.merged([value.cuts, container.handle.cuts])
    if not value.arrays():
        return
    path = None if key is None else f"[{key!r}]"
    others = [m for m in container.members if path is None or not m.key.startswith(path)]
    place = container.object_id, container.length if key is None else key
    passing = _is_passing(execution, container)
    latest: dict[object, Origin] = {}
    for array in value.arrays():
        mark_used(array, value.clock)
        if array is value:
            earlier = state.tags.earlier_keep(site, array)
            state.tags.store(place, site, array, Link.KEEP).passing = passing
        else:
            tag = Origin(Link.KEEP, site, value.clock, array.layout, array.origin)
            tag.given = value.site, False
            part = array.allocation, array.layout and array.layout.region
            tag.beside = latest.get(part)
            latest[part] = tag
            if array.handle is not None and not passing:
                array.handle.passing = False
            earlier = state.tags.kept(site, array, tag)
            if array.allocation is not None:
                state.tags.watch(array.allocation)
        if any(other.has_bytes_of(array) for other in others):
            if earlier is not None:
                _is_history(state, container, array, earlier)
            else:
                state.sampler.look_closer(site)
    state.tell("keep", Keep(site, value, container, key=path), execution.has_tensors)
