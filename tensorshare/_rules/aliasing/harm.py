"""The questions about a divergence whose answer speaks for harm. `signs.py` weighs them."""

from __future__ import annotations

from ..._model import branches, syntax
from ..._model.source import Kind
from ..._model.vocabulary import ALWAYS_COPIES
from ..._trace.allocations import How
from ..._trace.divergences import Divergence, Use, forks
from ..._trace.references import Link, Reference
from . import intent, sides


def taken_as_two(d: Divergence) -> bool:
    """A view that was written on purpose may well be multiplied by its source, as by itself."""
    is_through_a_view = any(map(sides.is_named_view, d.writer)) and not sides.borrowings(d)
    is_a_square = d.read.site.name in ("Mult", "MatMult") and is_through_a_view
    return d.read.use is Use.PAIRED and not is_a_square


def restored_onto_itself(d: Divergence) -> bool:
    """And not merely written back, after a change that was meant for both."""
    if d.read.use is not Use.RESTORED or d.read.partner is None:
        return False
    is_held_unseen = any(map(sides.is_out_of_sight, d.reader))
    if d.write.is_unseen and not d.allocation.trained and is_held_unseen:
        return False  # the object that gives it back may be what wrote it
    target = d.read.partner.tag or d.read.partner
    if target is not d.common and target in d.common.lineage():
        return False  # the write was made further down, on the value's own way back
    was_kept = any(step.clock <= d.write.clock for step in forks(d.reader))
    return was_kept or target in d.write.origin.lineage()


def kept_again(d: Divergence) -> bool:
    if d.read.use is Use.COLLECTED:
        return not (d.read.layout.requires_grad and any(map(_is_beside_its_copy, d.reader)))
    # What gradients flow through has to follow its source, so it was not meant as a record.
    is_record = not d.read.layout.requires_grad
    renewed = (step for step in d.reader if step.superseded and step.is_lasting)
    return is_record and not all(_may_be_a_handle(step, d) for step in renewed)


def _may_be_a_handle(keep: Reference, d: Divergence) -> bool:
    """A trainer takes its model anew for each run, and that is no record of the weights.

    It shows in a model that is trained through this keep, or through another that is made anew as
    well, or that is only handed on and not seen to run.
    """
    if not d.allocation.is_a_model:
        return False
    is_trained_through = keep.wrote_at or any(own.superseded and own.is_lasting for own in d.writer)
    is_handed_on = any(argument.text == d.read.text for argument in d.read.site.arguments)
    return bool(is_trained_through or is_handed_on)


def _is_beside_its_copy(keep: Reference) -> bool:
    """As the `p` of `(p, p.detach().clone())`, which is there to follow the weights."""
    for display in (site for site in keep.site.gate.sites if site.kind is Kind.DISPLAY):
        parts = display.arguments
        copies = [part.code for part in parts if part.name in ALWAYS_COPIES]
        if any(copy.startswith(f"{part.code}.") for part in parts for copy in copies):
            return True
    return False


def kept_among_copies(d: Divergence) -> bool:
    return d.read.use is Use.AMONG_COPIES and bool(sides.keeps(sides.before_the_change(d)))


def kept_as_the_best(d: Divergence) -> bool:
    """It was kept for one moment: as a record, or as a gradient that has since been cleared."""
    if d.write.site.name == "zero_grad":
        is_for_reading = not any(step.wrote_at for step in d.reader)
        finds_zeros = d.read.latest_write == d.write.clock
        return is_for_reading and finds_zeros and bool(sides.keeps(sides.before_the_change(d)))
    for step in sides.keeps(d.reader):
        if step.clock > d.write.clock or (d.write.how is How.UNKNOWN and not d.allocation.trained):
            break
        if step.site.kind in (Kind.NAME, Kind.ATTRIBUTE):
            continue  # this is where it was found, and the keep itself was not seen
        if any(own.site is step.site for own in d.writer):
            continue  # the name that writes, from another call or pass
        block = syntax.ordering_block(step.site)
        same_file = step.site.source is d.read.site.source
        read_there = same_file and block is not None and syntax.contains(block, d.read.site.span)
        is_renewed = step.again and not _may_be_a_handle(step, d) and not _may_be_passed_by(step, d)
        if (block or is_renewed) and not read_there:
            return True
    return False


def _may_be_passed_by(keep: Reference, d: Divergence) -> bool:
    """A variable of a call that has ended, from which the reader is only guessed to come."""
    has_ended = sides.is_variable(keep) and not keep.is_lasting and keep.call not in d.read.calls
    return has_ended and any(step.link is Link.GUESS for step in d.reader[d.reader.index(keep) :])


def both_sides_update(d: Divergence) -> bool:
    writers, readers = forks(d.writer), forks(d.reader)
    if (not writers and not readers) or d.write.how is not How.UPDATE:
        return False
    whole = d.write.layout.region == d.read.layout.region
    if not (whole and writers and readers and readers[0].wrote_at > d.write.clock):
        return False
    if writers[0].guessed and readers[0].guessed:
        return False  # neither was seen to get it, so they may be one owner
    if d.allocation.trained and any(s.is_lasting and s.clock > d.write.clock for s in d.reader):
        return False  # each step of training takes the weights as the last one left them
    return all(any(s.is_lasting for s in side) for side in (d.writer, d.reader))


def immutable_changed(d: Divergence) -> bool:
    return sides.made_immutable(d) is not None


def fetch_changes_the_store(d: Divergence) -> bool:
    return d.read.use is Use.REFETCHED or (
        d.read.site is d.write.site
        and any(step.site.function.endswith("__getitem__") for step in d.writer)
        and any(step.is_stored for step in d.write.origin.lineage())
        and d.write.layout.size > 1
        and not any(past.how is How.STORE for past in d.allocation.log)
    )


def two_entries_in_one(d: Divergence) -> bool:
    """As a batch whose `labels` are its `input_ids`: one is changed, and the other is read."""
    if d.write.how is How.UNKNOWN or not forks(d.writer):
        return False
    named = [place for place in d.read.places if place.link is Link.KEEP]
    read = [slot for slot in named if slot in d.read.origin.lineage()]
    written = [slot for slot in named if forks(d.writer)[0] in slot.lineage() and slot not in read]
    return any(
        one.holder == other.holder and one.object_id == other.object_id and one.key != other.key
        for one in read
        for other in written
    )


def left_half_done(d: Divergence) -> bool:
    """The function would have stored the value back, so took it for a copy, and raised first."""
    names = [step for step in forks(d.writer) if sides.is_variable(step)]
    if not names or d.write.how is How.UNKNOWN or intent.stores_it_back(d):
        return False
    return d.read.site.function != d.write.site.function and syntax.raises_before_storing(
        names[-1].site, d.write.site
    )


def expected_unchanged(d: Divergence) -> bool:
    """An assertion compared it with a copy from before the write, and failed."""
    return d.failed and 0 < d.read.copied_at < d.write.clock and bool(forks(d.writer))


def own_on_another_branch(d: Divergence) -> bool:
    if d.write.is_unseen or d.allocation.trained:
        return False
    variables = (step for step in forks(d.writer) if sides.is_variable(step))
    writers = {d.write.site.function, *(function for _, _, function in d.write.stack)}
    bindings = (step.site for step in variables if step.site.function in writers)
    return any(map(branches.is_new_on_another_branch, bindings))


def reaches_the_caller(d: Divergence) -> bool:
    """A read that the writer makes, itself or through a helper, is not the caller's."""
    parameters = sides.open_parameters(d)
    has_returned = any(parameter.call not in d.read.calls for parameter in parameters)
    return has_returned and d.write.how is not How.UNKNOWN


def taken_for_a_copy(d: Divergence) -> bool:
    borrowed = sides.may_have_copied(d.writer) or sides.second_names(d.writer)
    is_scaled = d.allocation.trained and sides.passes_for_a_new_value(d.write)
    return (bool(borrowed) or is_scaled) and d.write.how is not How.UNKNOWN


def changed_under_a_second_name(d: Divergence) -> bool:
    """`b = a`, then `a` is updated, then `b` is read, all in one call."""
    names = [step for step in sides.second_names(d.reader) if sides.is_variable(step)]
    if not names or d.write.how is How.UNKNOWN or names[0].clock > d.write.clock:
        return False
    is_refill = d.write.how is How.STORE and intent.fills_a_buffer(d)
    return names[0].call in d.write.calls and not is_refill
