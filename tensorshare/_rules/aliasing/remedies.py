"""Where one copy would part the two sides of a divergence, nearest the fault first.

A copy at any fork between the two ends the divergence, but not every one is a cure. On the writer's
side it hides the write from the owner, and if the writer never reads what it wrote, that deletes
the write: `sgd_step(w, ...)` stops training. Such a fork is never offered.
"""

from __future__ import annotations

from collections.abc import Iterator

from ..._fixes import edits, writes
from ..._fixes.edits import Fix
from ..._fixes.reviewing import WRITE_IS_THE_PURPOSE
from ..._model import syntax
from ..._model.layout import Trait
from ..._model.source import Kind, Role, Site
from ..._model.vocabulary import ARRAY_PACKAGES
from ..._trace.allocations import How
from ..._trace.divergences import Divergence, Use, forks
from ..._trace.references import Link, Reference
from . import intent, sides

DEEP_COPIES = 3


def ranked_forks(d: Divergence, blames_writer: bool) -> list[Reference]:
    """Every fork between the writer and the reader. A copy at any of them ends the divergence."""
    writer = _on_the_writers_side(d)
    reader = _on_the_readers_side(d)
    ordered = [*writer, *reader] if blames_writer else [*reader, *writer]
    return list(dict.fromkeys(step for step in ordered if not step.site.is_generated))


def _on_the_writers_side(d: Divergence) -> list[Reference]:
    """What its author took for a copy; or else the parameter that it came in by.

    A copy below a function that says it works in place, or below an owner that keeps the array,
    would throw the update away. That can pass a test, but it is seldom the cure.
    """
    parameters = [step for step in sides.open_parameters(d) if not intent.says_in_place(step)]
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
        if sides.is_seen_to_last(step) and parameters and step.clock < parameters[0].clock
    ]
    likely = [*nearby[-1:], *handed_out, *inner[::-1], *owners[:1], *parameters[::-1]]
    return [*likely, *forks(d.writer)[::-1]]


def _on_the_readers_side(d: Divergence) -> list[Reference]:
    """The wrapper that hands out its buffer, before each caller that keeps it."""
    before = forks(sides.before_the_change(d))
    handed_out = [step for step in before if _hands_out_its_own(step)]
    if (immutable := sides.made_immutable(d)) is not None:
        return [immutable, *before]
    kept = [step for step in sides.keeps(tuple(before)) if step.is_stored or step.again]
    kept.sort(key=lambda step: not step.superseded)  # a history wants a copy for each entry
    calls = [step for step in before if step.link is Link.CALL]
    carried = _carried(before, d)
    return [*handed_out, *carried, *kept, *sides.keeps(tuple(before))[::-1], *calls, *before[::-1]]


def _is_changed_on_its_way(name: Reference, keep: Reference, d: Divergence) -> bool:
    """As `state` in a loop of `step()`, `keep(state)`, `state = ...`. It stands for the moment
    before the step, so a copy at the keep comes too late."""
    if not sides.is_variable(name) or keep.link is not Link.KEEP or keep.clock < name.clock:
        return False
    if (keep.site.source, keep.site.function) != (name.site.source, name.site.function):
        return False
    return syntax.is_carried_past(name.site, _line_of_the_write(name.site, d), keep.site)


def _carried(steps: list[Reference], d: Divergence) -> list[Reference]:
    return [name for name in steps if any(_is_changed_on_its_way(name, keep, d) for keep in steps)]


def in_time(d: Divergence) -> list[Reference]:
    """The reader's forks at which a copy would still get the bytes that were meant."""
    before = forks(sides.before_the_change(d))
    carried = _carried(before, d)
    return before[: before.index(carried[0]) + 1] if carried else before


def _hands_out_its_own(step: Reference) -> bool:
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


def _discards_a_write(step: Reference, d: Divergence) -> bool:
    """Whether nothing would read the writes through this fork, if it copied."""
    if d.allocation.is_a_model:
        return False  # what is trained is used in the next pass
    if not step.site.seen.writes_only_for_others(is_lasting=step.is_lasting):
        return False
    # Sampling may have skipped the read, or the array may leave inside another object.
    below = d.writer[d.writer.index(step) :] if step in d.writer else ()
    variables = (one.site for one in below if one.site.kind is Kind.BIND and one.site.local)
    return not any(_is_read_after_the_write(variable, d) for variable in variables)


def _line_of_the_write(variable: Site, d: Divergence) -> int | None:
    """In the variable's function: where it writes, or calls what does."""
    site = d.write.site
    frames = (site.source.label, site.statement[2], site.function), *d.write.stack
    own = variable.source.label, variable.function
    lines = (line for file, line, function in frames if (file, function) == own)
    return next(lines, None)


def _is_read_after_the_write(variable: Site, d: Divergence) -> bool:
    line = _line_of_the_write(variable, d)
    return line is not None and syntax.is_read_below(variable, line)


def copy_at(step: Reference, d: Divergence, *, deep: bool = False) -> Fix | None:
    """None where a copy is no cure, or has no expression to wrap. `deep` suits any type."""
    if _discards_a_write(step, d):
        return None
    if step.site.role is Role.LOOP_VARIABLE and step not in d.writer:
        return None  # each pass would copy bytes that have changed already
    fix = _copy(step, d, deep)
    return fix and fix._replace(parts_at=None)


def _copy(step: Reference, d: Divergence, deep: bool) -> Fix | None:
    site = step.site
    is_immutable = step.layout is not None and step.layout.trait is Trait.IMMUTABLE
    if is_immutable or _makes_a_leaf(step):
        return _copy_of_its_source(step)
    if step.link is Link.GUESS or _is_the_first_holder(step):
        return None
    library = None if deep else edits.library_for(step.layout)
    if _is_a_leaf(step) and site.seen.replaces_a_parameter:
        library = edits.TORCH_LEAF
    detach = bool(step.layout and step.layout.requires_grad and d.allocation.trained)
    places = [(site, not step.follows)] if step.link is Link.PARAMETER else _expressions(step)
    for place, is_the_array in places:
        if place.kind is Kind.LITERAL or place.role is Role.DISCARDED:
            continue
        if not is_the_array and _is_in_a_graph(step):
            return None  # `deepcopy` would raise
        library = library if is_the_array else None
        if step.link is not Link.CALL and len(edits.targets_of(place)) > 1:
            return _copy_in_a_chain(step, place, library)
        return edits.copy_at(place, library, detach=detach and step.link is not Link.PARAMETER)
    return None


def _copy_of_its_source(call: Reference) -> Fix | None:
    """Where the result must stay what it is: immutable, or a leaf that trains."""
    source = call.parent.layout if call.parent else None
    if call.link is not Link.CALL or source is None or not call.site.arguments:
        return None
    given = call.site.arguments[0]
    return None if given.kind is Kind.LITERAL else edits.copy_at(given, source.library)


def _copy_in_a_chain(step: Reference, value: Site, library: str | None) -> Fix:
    is_new = step.parent is not None and step.parent.link in (Link.NEW, Link.COPY)
    library = edits.TORCH_LEAF if _is_a_leaf(step) else library
    return edits.copy_for_each_target(value, library, is_new=is_new)


def _is_in_a_graph(step: Reference) -> bool:
    return bool(step.layout and step.layout.requires_grad and not step.layout.is_leaf)


def _is_a_leaf(step: Reference) -> bool:
    """One that can train. A frozen `Parameter` counts, since its module may be thawed."""
    layout = step.layout
    if layout is None:
        return False
    return layout.type == "Parameter" or bool(layout.requires_grad and layout.is_leaf)


def _makes_a_leaf(step: Reference) -> bool:
    """As `nn.Parameter(data)`. A clone of that is a plain tensor, which no optimizer updates."""
    if step.link is not Link.CALL or not _is_a_leaf(step) or step.parent is None:
        return False
    return step.site.name == "Parameter" or not _is_a_leaf(step.parent)


def _is_the_first_holder(step: Reference) -> bool:
    """Of a new array or leaf. A copy here parts nothing, unless the statement names it twice."""
    made = step.parent
    if made is None or step.link is Link.CALL or len(edits.targets_of(made.site)) > 1:
        return False
    is_made_here = made.parent is None and made.site.gate is step.site.gate
    is_by_a_library = made.callee is not None and made.callee.package in ARRAY_PACKAGES
    return _makes_a_leaf(made) or (is_made_here and is_by_a_library)


def _expressions(step: Reference) -> Iterator[tuple[Site, bool]]:
    """What gave the fork its value, and whether that is the array or something that holds it."""
    site = step.site
    if site.kind is Kind.BIND:
        yield (site.target, True) if site.target else (site, True)
    elif step.given is not None:
        yield step.given
    elif step.link is Link.CALL or step.link is Link.RETURN:
        yield site, True


def _out_of_place(d: Divergence) -> Fix | None:
    write = d.write
    if write.target is None or _discards_a_write(write.origin.tag or write.origin, d):
        return None
    library = edits.library_for(write.origin.layout or write.layout)
    fix = writes.out_of_place(write.site, write.target, library)
    return fix and fix._replace(parts_at=None)


def _is_written_by_name(parameter: Reference, d: Divergence) -> bool:
    """Then rebinding the name at the write does all that a copy at the top of the function would.

    A store in a loop would be copied in each pass, so that one is better served at the top.
    """
    write = d.write
    if parameter.link is not Link.PARAMETER or parameter.follows or write.origin is not parameter:
        return False
    return write.site.kind is Kind.UPDATE or not syntax.is_inside(write.site, *syntax.LOOPS)


def fix_for(d: Divergence, blames_writer: bool, one_write: bool) -> tuple[Reference | None, Fix]:
    """The fork at fault, and its cure. `one_write` says that no other statement does this harm."""
    steps = ranked_forks(d, blames_writer)
    if d.read.use is Use.REFETCHED:
        steps = [step for step in steps if step.site.function.endswith("__getitem__")] or steps
    for step in steps:
        rewritten = _out_of_place(d) if one_write and _is_written_by_name(step, d) else None
        fix = rewritten or copy_at(step, d)
        if fix is not None and fix.edits:
            return step, fix
    is_meant = any(_discards_a_write(step, d) for step in steps)
    advice = WRITE_IS_THE_PURPOSE if is_meant else "give one side a copy of its own"
    return next(iter(steps), None), Fix(advice)


def alternatives(d: Divergence, blames_writer: bool) -> Iterator[Fix | None]:
    """Every edit that would cure the divergence, likeliest first."""
    steps = ranked_forks(d, blames_writer)
    # An update in place may be a slip of its own. A store needs a copy to go into.
    position = 0 if d.write.how is How.UPDATE and d.write.exact else 1
    copies = [copy_at(step, d) for step in steps]
    yield from (*copies[:position], _out_of_place(d), *copies[position:])
    yield from (copy_at(step, d, deep=True) for step in steps[:DEEP_COPIES])
