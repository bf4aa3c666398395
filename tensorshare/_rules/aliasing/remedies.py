"""Where one copy would part the two sides of a divergence, nearest the fault first."""

from __future__ import annotations

from collections.abc import Iterator

from ..._fixes import edits, writes
from ..._fixes.edits import Fix
from ..._model.allocations import How
from ..._model.divergences import Divergence, Use, forks
from ..._model.layout import Trait
from ..._model.origins import Link, Origin
from ..._model.source import Kind, Role, Site
from . import sides, signs

DEEP_COPIES = 3


def ranked_forks(d: Divergence, blames_writer: bool) -> list[Origin]:
    """Every fork between the writer and the reader. A copy at any of them ends the divergence."""
    writer = _on_the_writers_side(d)
    reader = _on_the_readers_side(d)
    ordered = [*writer, *reader] if blames_writer else [*reader, *writer]
    return list(dict.fromkeys(step for step in ordered if not step.site.is_generated))


def _on_the_writers_side(d: Divergence) -> list[Origin]:
    """What its author took for a copy; or else the parameter that it came in by.

    A copy below a function that says it works in place, or below an owner that keeps the array,
    would throw the update away. That can pass a test, but it is seldom the cure.
    """
    parameters = [step for step in sides.open_parameters(d) if not signs.says_in_place(step)]
    calls = [step for step in sides.may_have_copied(d.writer) if step.link is Link.CALL]
    handed_out = [step for step in d.writer if _hands_out_its_own(step)]
    names = sides.second_names(d.writer)
    inner = [
        step for step in (*calls, *names) if not parameters or step.clock > parameters[0].clock
    ]
    nearby = [step for step in inner if step.site.function == d.write.site.function]
    owners = [
        step
        for step in sides.keeps(d.writer)
        if step.is_lasting and step.given and parameters and step.clock < parameters[0].clock
    ]
    likely = [*nearby[-1:], *handed_out, *inner[::-1], *owners[:1], *parameters[::-1]]
    return [*likely, *forks(d.writer)[::-1]]


def _on_the_readers_side(d: Divergence) -> list[Origin]:
    """The wrapper that hands out its buffer, before each caller that keeps it."""
    before = forks(sides.before_the_change(d))
    handed_out = [step for step in before if _hands_out_its_own(step)]
    if (immutable := sides.made_immutable(d)) is not None:
        return [immutable, *before]
    kept = [step for step in sides.keeps(tuple(before)) if step.is_stored or step.again]
    calls = [step for step in before if step.link is Link.CALL]
    return [*handed_out, *kept, *sides.keeps(tuple(before))[::-1], *calls, *before[::-1]]


def _hands_out_its_own(step: Origin) -> bool:
    """It returns or yields memory that it goes on holding."""
    is_packed = step.link is Link.KEEP and step.site.role in (Role.RETURNED, Role.YIELDED)
    if (step.link is not Link.RETURN and not is_packed) or step.callee is not None:
        return False
    for above in step.lineage():
        if above.link is Link.PARAMETER and above.site.function == step.site.function:
            return False
        if above.is_attribute and above.site.source is step.site.source:
            return True
    return False


def copy_at(step: Origin, d: Divergence, *, deep: bool = False) -> Fix | None:
    """None where the fork has no expression to wrap. `deep` suits values of any type."""
    site = step.site
    library = None if deep else edits.library_for(step.layout)
    detach = bool(step.layout and step.layout.requires_grad and d.allocation.trained)
    if step.layout is not None and step.layout.trait is Trait.IMMUTABLE:
        source = step.parent.layout if step.parent else None
        given = site.arguments[0] if step.link is Link.CALL and site.arguments else None
        return edits.copy_at(given, source.library) if given and source else None
    if step.link is Link.PARAMETER:
        return edits.copy_at(site, None if step.follows else library)
    if step.link is Link.GUESS:
        return None
    for place, is_the_array in _expressions(step):
        if place.kind is not Kind.LITERAL and place.role is not Role.DISCARDED:
            return edits.copy_at(place, library if is_the_array else None, detach=detach)
    return None


def _expressions(step: Origin) -> Iterator[tuple[Site, bool]]:
    """What gave the fork its value, and whether that is the array or something that holds it."""
    site = step.site
    if site.kind is Kind.BIND:
        yield (site.target, True) if site.target else (site, True)
    elif step.given is not None:
        yield step.given
    elif step.link is Link.CALL or step.link is Link.RETURN:
        yield site, True


def fix_for(d: Divergence, blames_writer: bool) -> tuple[Origin | None, Fix]:
    steps = ranked_forks(d, blames_writer)
    if d.read.use is Use.REFETCHED:
        steps = [step for step in steps if step.site.function.endswith("__getitem__")] or steps
    for step in steps:
        fix = copy_at(step, d)
        if fix is not None and fix.edits:
            return step, fix
    return next(iter(steps), None), Fix("give one side a copy of its own")


def alternatives(d: Divergence, blames_writer: bool) -> Iterator[Fix | None]:
    """Every edit that would end the divergence, likeliest first."""
    steps = ranked_forks(d, blames_writer)
    write = d.write
    library = edits.library_for(write.origin.layout or write.layout)
    rewritten = writes.out_of_place(write.site, write.target, library) if write.target else None
    # An update in place may be a slip of its own. A store needs a copy to go into.
    position = 0 if write.how is How.UPDATE and write.exact else 1
    copies = [copy_at(step, d) for step in steps]
    yield from (*copies[:position], rewritten, *copies[position:])
    yield from (copy_at(step, d, deep=True) for step in steps[:DEEP_COPIES])
