"""Questions about the two sides of a divergence, which the signs and the story share."""

from __future__ import annotations

from ..._model.layout import Trait
from ..._model.source import Kind, Role, Site
from ..._model.vocabulary import CONTAINER_HOMES
from ..._trace.allocations import How, Past
from ..._trace.divergences import Divergence, forks
from ..._trace.references import Link, Reference


def function_name(step: Reference) -> str:
    return step.site.function.rpartition(".")[2]


def is_parameter(step: Reference) -> bool:
    return step.link is Link.PARAMETER and not step.site.is_receiver


def is_variable(step: Reference) -> bool:
    return step.link is Link.NAME and not step.is_attribute


def is_out_of_sight(step: Reference) -> bool:
    """Code that is not observed has had it, or one of its objects holds it."""
    maker = step.slot.callee if step.link is Link.KEEP else None
    return step.guessed or bool(maker and maker.is_class and maker.package not in CONTAINER_HOMES)


def open_parameters(d: Divergence) -> list[Reference]:
    """The parameters that the write came through, outermost first: those of calls that are still
    under way, and those that a call has put in an attribute."""
    found: list[Reference] = []
    for number, step in enumerate(d.writer):
        if step.is_held and is_parameter(step):
            kept = (later for later in d.writer[number:] if later.is_attribute)
            is_kept = not step.follows and any(k.site.function == step.site.function for k in kept)
            if is_kept or step.call in d.write.calls:
                found.append(step)
        elif _leaves_function(step):
            while found and found[-1].site.function == step.site.function:
                found.pop()
    return found


def _leaves_function(step: Reference) -> bool:
    return step.link is Link.RETURN or (step.packed and step.site.role is Role.RETURNED)


def is_the_writers_return(d: Divergence, step: Reference) -> bool:
    site = d.write.site
    is_there = step.site.source is site.source and step.site.function == site.function
    return is_there and _leaves_function(step)


def may_have_copied(steps: tuple[Reference, ...]) -> list[Reference]:
    """The calls on a way that gave back what they were given, and that could have copied it."""
    found = []
    entered = set()
    for step in steps:
        if step.link is Link.CALL:
            found.append(step)
        elif is_parameter(step) and not step.follows:
            entered.add(step.site.function)
        elif _leaves_function(step) and (step.site.function in entered or _is_cached(step)):
            found.append(step)
    return found


def _is_cached(step: Reference) -> bool:
    return step.callee is not None and step.callee.memoised


def second_names(steps: tuple[Reference, ...]) -> list[Reference]:
    """Each `b = a` on a way, where `a` is a variable, or both are attributes."""
    found = []
    for step in steps:
        source = step.parent
        if step.link is not Link.NAME or source is None or step.site.role is Role.LOOP_VARIABLE:
            continue
        if step.site.kind in (Kind.NAME, Kind.ATTRIBUTE):  # how it came by this name was not seen
            continue
        if _is_swap(step):  # each array still has one name
            continue
        if is_variable(source) or source.link is Link.PARAMETER:
            if not (source.is_held and source.follows):
                found.append(step)
        elif source.is_attribute and step.is_attribute:
            found.append(step)
    return found


def _is_swap(step: Reference) -> bool:
    """As in `old, new = new, old`."""
    names = [site for site in step.site.gate.sites if site.kind is Kind.BIND]
    if step.site.kind is not Kind.BIND or len(names) < 2:
        return False
    given = {site.target.name for site in names if site.target and site.target.kind is Kind.NAME}
    return given == {site.name for site in names}


def keeps(steps: tuple[Reference, ...]) -> list[Reference]:
    """The assignments and stores on a way."""
    kinds = (Link.NAME, Link.KEEP)
    return [s for s in steps if s.link in kinds and s.site.role is not Role.LOOP_VARIABLE]


def is_seen_to_last(step: Reference) -> bool:
    return step.is_lasting and step.given is not None


def before_the_change(d: Divergence) -> tuple[Reference, ...]:
    """The reader's steps up to the write, or up to a keep whose bytes changed after this read."""
    stale = (step for step in d.reader if step.superseded and is_seen_to_last(step))
    latest = max([d.write.clock, *(step.clock for step in stale)])
    return tuple(step for step in d.reader if step.clock <= latest)


def lasting_keeps(d: Divergence) -> list[Reference]:
    """Those on the reader's side that were seen to be made before the write."""
    before = (step for step in keeps(d.reader) if step.clock <= d.write.clock)
    return [step for step in before if is_seen_to_last(step)]


def was_kept_to_be_read(d: Divergence) -> bool:
    """A lasting owner took the bytes before they changed, and never writes them."""
    return any(not step.wrote_at for step in lasting_keeps(d))


def made_immutable(d: Divergence) -> Reference | None:
    """The step on the reader's side that gave an array whose library says it never changes."""
    steps = (step for step in d.reader if step.clock <= d.write.clock)
    return next((s for s in steps if s.layout and s.layout.trait is Trait.IMMUTABLE), None)


def writes_beside(site: Site, d: Divergence) -> list[Past]:
    """What a site's function was seen to write to this memory, as far as the log goes back."""
    others = (past for past in d.allocation.log if past is not d.write and not past.is_unseen)
    in_its_file = (past for past in (d.write, *others) if past.site.source is site.source)
    return [past for past in in_its_file if past.site.function == site.function]


def maker_name(d: Divergence) -> str:
    """Of the function that made the memory, if that was seen."""
    made = d.common.root.callee
    return made.name if made else ""


def is_named_view(step: Reference) -> bool:
    """Also one of several, as from `split`."""
    above = step.parent.lineage() if step.parent and step.link is Link.NAME else ()
    source = next((one for one in above if one.link is not Link.ITEM), None)
    return source is not None and source.link is Link.VIEW


def borrowings(divergence: Divergence) -> list[Reference]:
    """The forks that somebody could have taken for a copy, earliest first."""
    writer, reader = divergence.writer, divergence.reader
    found = [*open_parameters(divergence), *may_have_copied(writer), *second_names(writer)]
    found += [step for step in second_names(reader) if step.clock <= divergence.write.clock]
    return sorted(found, key=lambda step: step.clock)


def is_a_hooks_write_to_a_weight(d: Divergence) -> bool:
    """A hook took what a layer gave or got for an activation, and that is a weight's own memory."""
    is_a_weight = d.allocation.trained and not d.allocation.is_a_model
    hooks = (step for step in open_parameters(d) if step.site.seen.is_given_to_a_hook)
    return is_a_weight and any(hooks)


def passes_for_a_new_value(write: Past) -> bool:
    """As `a.mul_(2)` in `b.add_(a.mul_(2))`: another operation computes with its result."""
    user = write.site.parent
    is_computed_with = user is not None and user.kind in (Kind.CALL, Kind.OPERATOR)
    is_an_argument = user is not None and write.site in user.arguments
    return write.how is How.UPDATE and is_computed_with and is_an_argument


def was_used(divergence: Divergence) -> bool:
    """The writer's side went on to use what it had written. In a function that computes something
    of its own from an argument or a cached value, a mere look is enough."""
    own = forks(divergence.writer)
    if not own:
        return False
    since = divergence.write.clock
    if divergence.write.is_unseen:  # it may have come before any use
        since = 1
    elif not divergence.write.is_inspected:  # a hot loop's reads are skipped
        since = min(since, own[0].first_wrote_at or since)
    is_argument = any(not step.follows for step in open_parameters(divergence))
    is_lent = is_argument or any(map(_is_cached, own))
    if is_lent and own[0].slot.uses_writes:
        return True  # as in the passes whose reads were not skipped
    return (own[0].read_at if is_lent else own[0].used_at) >= since
