"""The one table of signs that a divergence did harm, or was meant.

Each sign is a question about the forks, the write and the read, and none looks at how they are
spelt. A divergence is a finding if it shows a sign of harm that no sign of intent answers. Most
signs of intent speak only of the write, so they cannot answer harm that shows in the read.
"""

from __future__ import annotations

import enum
import itertools
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from ..._model import branches, syntax
from ..._model import vocabulary as words
from ..._model.overlap import overlaps
from ..._model.source import Kind, Role
from ..._trace.allocations import How, Past
from ..._trace.divergences import Divergence, Use, forks
from ..._trace.origins import Gives, Handle, Link, Origin
from . import sides

WRITE_THROUGH, STALE_SNAPSHOT = "write-through", "stale-snapshot"
_REORDERINGS = ("sort", "partition", "shuffle")
_OUTPUTS = ("output", "dst", "dest", "destination")
TURNS = 3


class Scope(enum.IntEnum):
    """What a sign speaks of. Intent answers harm of its own scope, and of those before it."""

    WRITE = enum.auto()
    KEEP = enum.auto()
    READ = enum.auto()


class Sign(NamedTuple):
    name: str
    holds: Callable[[Divergence], bool]
    scope: Scope
    weight: int  # for ranking suspects
    says: str
    rule: str = ""  # for a sign of harm
    decides: bool = True  # or it only ranks


def taken_as_two(d: Divergence) -> bool:
    return d.read.use is Use.PAIRED


def restored_onto_itself(d: Divergence) -> bool:
    """And not merely written back, after a change that was meant for both."""
    if d.read.use is not Use.RESTORED or d.read.partner is None:
        return False
    target = d.read.partner.tag or d.read.partner
    if target is not d.common and target in d.common.lineage():
        return False  # the write was made further down, on the value's own way back
    was_kept = any(step.clock <= d.write.clock for step in forks(d.reader))
    return was_kept or target in d.write.origin.lineage()


def swapped_through_a_view(d: Divergence) -> bool:
    if d.read.use is not Use.MOVED or d.write.site.function != d.read.site.function:
        return False
    # A view that was first taken after the write was taken for the new content.
    views = (step for step in d.reader if sides.is_named_view(step) and step.clock <= d.write.clock)
    return any(view.site.function == d.write.site.function for view in views)


def kept_again(d: Divergence) -> bool:
    if d.read.use is Use.COLLECTED:
        return True
    # What gradients flow through has to follow its source, so it was not meant as a record.
    is_record = not d.read.layout.requires_grad
    return is_record and any(step.superseded and step.is_lasting for step in d.reader)


def kept_among_copies(d: Divergence) -> bool:
    return d.read.use is Use.AMONG_COPIES and bool(sides.keeps(sides.before_the_change(d)))


def kept_as_the_best(d: Divergence) -> bool:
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
        if (block or step.again) and not read_there:
            return True
    return False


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


def kept_and_only_read(d: Divergence) -> bool:
    """A lasting owner took the bytes before they changed, and never writes them."""
    return any(not step.wrote_at for step in sides.lasting_keeps(d))


def immutable_changed(d: Divergence) -> bool:
    return sides.made_immutable(d) is not None


def lent_then_overwritten(d: Divergence) -> bool:
    """A callback kept what a library showed it, and the library went on to change that."""
    if d.write.how is not How.UNKNOWN or d.allocation.trained or not d.allocation.foreign:
        return False
    lent = d.allocation.born.role is Role.PARAMETER and d.read.layout.library == "torch"
    return lent and any(step.is_stored for step in d.reader) and d.allocation.written == 1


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
    slots = (d.allocation.slots or {}).items()
    named = [slot for (_, key), slot in slots if type(key) is str and slot.link is Link.KEEP]
    read = [slot for slot in named if slot in d.read.origin.lineage()]
    written = [slot for slot in named if forks(d.writer)[0] in slot.lineage() and slot not in read]
    return any(
        one.holder == other.holder and one.object_id == other.object_id
        for one in read
        for other in written
    )


def left_half_done(d: Divergence) -> bool:
    """The function would have stored the value back, so took it for a copy, and raised first."""
    names = [step for step in forks(d.writer) if sides.is_variable(step)]
    if not names or d.write.how is How.UNKNOWN or stores_it_back(d):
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


def only_feeds_its_result(d: Divergence) -> bool:
    """The writer changes its argument by itself, as in `x -= x.mean()`, and computes from that.

    Then the caller's loss is a side effect, whatever the function or its parameter is called.
    """
    parameters = sides.open_parameters(d)
    if d.write.how is not How.UPDATE or not parameters:
        return False
    outermost, call = parameters[0], parameters[0].call
    if outermost.follows or call is None or outermost.used_at < d.write.clock:
        return False
    functions = {parameter.site.function for parameter in parameters}
    writes = (past for past in (d.write, *d.allocation.log) if past.site.function in functions)
    if d.write.takes_data or any(past.takes_data for past in writes):
        return False  # it gathers other data there, as into a running mean
    is_handed_back = any(syntax.is_returned(parameter.site) for parameter in parameters)
    return call.routine.gives is not Gives.NOTHING and not is_handed_back


def stores_it_back(d: Divergence) -> bool:
    later = (past for past in d.allocation.log if past.clock > d.write.clock and past.restores)
    return any(past.calls[:1] == d.write.calls[:1] for past in later)


def reaches_the_caller(d: Divergence) -> bool:
    return bool(sides.open_parameters(d)) and d.write.how is not How.UNKNOWN


def taken_for_a_copy(d: Divergence) -> bool:
    borrowed = sides.may_have_copied(d.writer) or sides.second_names(d.writer)
    return bool(borrowed) and d.write.how is not How.UNKNOWN


def changed_under_a_second_name(d: Divergence) -> bool:
    """`b = a`, then `a` is updated, then `b` is read, all in one call."""
    names = [step for step in sides.second_names(d.reader) if sides.is_variable(step)]
    if not names or d.write.how is How.UNKNOWN or names[0].clock > d.write.clock:
        return False
    is_refill = d.write.how is How.STORE and refills_a_buffer(d)
    return isinstance(names[0], Handle) and names[0].call in d.write.calls and not is_refill


def declared_in_place(d: Divergence) -> bool:
    """It speaks only for what the declared call did: not for a second name taken before it."""
    first = next((step for step in sides.borrowings(d) if not _is_below_a_declared(step)), None)
    began = first.clock if first else d.write.clock
    if d.write.permitted and (first is None or first.site is d.write.site):
        return True
    if any(call.permits and call.clock <= began for call in d.write.calls):
        return True
    if not isinstance(first, Handle) or not sides.is_parameter(first):
        return False
    return says_in_place(first) or (first.site.name in _OUTPUTS and not only_feeds_its_result(d))


def _is_below_a_declared(step: Origin) -> bool:
    """As the `return out` that leads to the next pass of `u = normalised(x, out=u)`."""
    above = step.parent.lineage() if step.parent and not sides.is_parameter(step) else ()
    inside = itertools.takewhile(lambda one: one.site.function == step.site.function, above)
    parameter = next(filter(sides.is_parameter, inside), None)
    return isinstance(parameter, Handle) and says_in_place(parameter)


def says_in_place(parameter: Handle) -> bool:
    name = sides.function_name(parameter)
    marked = name.endswith("_") and not name.endswith("__")
    spelt_out = "inplace" in name.replace("_", "") or name == "__setitem__"
    is_operator = name.startswith("__i") and name not in ("__init__", "__iter__")
    if marked or spelt_out or is_operator or parameter.site.name == "out":
        return True
    return syntax.documents_writing(parameter.site)


def _outermost_during_its_call(d: Divergence) -> Handle | None:
    """The parameter that the write came through, if nothing on its way looks like a copy."""
    parameters = sides.open_parameters(d)
    if not parameters or parameters[0].call not in d.write.calls:
        return None
    is_first = sides.borrowings(d)[0] is parameters[0]
    # The function that writes may well hand the array back, and is then no source of copies.
    copies = [s for s in sides.may_have_copied(d.writer) if not sides.is_the_writers_return(d, s)]
    return parameters[0] if is_first and not copies else None


def returns_nothing(d: Divergence) -> bool:
    parameter = _outermost_during_its_call(d)
    if parameter is None or parameter.call is None or sides.function_name(parameter) == "__init__":
        return False
    call = parameter.call
    is_for_its_write = _is_result_dropped(parameter) and not _is_given_a_part(parameter, d)
    if is_for_its_write and syntax.is_returned(parameter.site):
        return True
    if call.routine.gives is Gives.SUMMARY:
        return d.write.name not in _REORDERINGS and not only_feeds_its_result(d)
    return call.routine.gives is Gives.NOTHING


def helps_its_caller(d: Divergence) -> bool:
    parameter = next(iter(sides.borrowings(d)), None)
    if not isinstance(parameter, Handle) or parameter.call not in d.write.calls:
        return False
    if not sides.is_parameter(parameter) or not parameter.call or not parameter.call.site:
        return False
    name = sides.function_name(parameter)
    is_private = name.startswith("_") and not name.endswith("__")
    is_nearby = parameter.call.site.source is parameter.site.source
    return is_private and is_nearby and not only_feeds_its_result(d)


def through_a_view(d: Divergence) -> bool:
    names = [step for step in forks(d.writer) if step.link is Link.NAME]
    is_plain = not sides.open_parameters(d) and bool(names)
    return is_plain and sides.is_named_view(names[0]) and not _is_recast(d.writer, names[0])


def _is_recast(steps: tuple[Origin, ...], view: Origin) -> bool:
    return bool(sides.may_have_copied(steps[steps.index(view) :]))


def has_no_other_purpose(d: Divergence) -> bool:
    is_sorted_for_it = d.write.name in _REORDERINGS and bool(sides.open_parameters(d))
    return bool(d.writer) and not sides.was_used(d) and not is_sorted_for_it


def refills_a_buffer(d: Divergence) -> bool:
    return _fills_it_whole(d.write) and not sides.open_parameters(d)


def _fills_it_whole(write: Past) -> bool:
    whole = write.origin.layout is None or write.layout.size == write.origin.layout.size
    return whole and write.how is How.STORE and write.exact and write.name not in _REORDERINGS


def fills_a_blank(d: Divergence) -> bool:
    outermost = next(iter(sides.open_parameters(d)), None)
    if outermost is None or outermost.call is None or outermost.follows:
        return False
    return outermost.site in outermost.call.routine.outputs


def keeps_state_in_a_blank(d: Divergence) -> bool:
    """As a cache of keys, a momentum or a table of marks that the caller hands in at every call.

    It began blank, and each call writes another part of it, or adds data to it once. What one call
    changes again and again is its working value, and the blank was only where that was to start.
    """
    parameter = _outermost_during_its_call(d)
    maker = sides.maker_name(d)
    if parameter is None or maker not in words.BLANKS:
        return False
    if _passes_for_a_result(parameter) or sides.second_names(d.writer):
        return False
    write = d.write
    own = sides.writes_of_the_writer(d)
    again = [past for past in own if past.site is write.site and past.calls[:1] != write.calls[:1]]
    if write.is_one_element or (write.how is How.STORE and write.takes_data):
        return any(_may_lie_apart(past, write) for past in again)
    if maker not in words.ZEROS:
        return False  # a sum starts at nothing
    # A replayed write may be put down to a later call, which took over its frame.
    placed = (past for past in own if past.calls and past.calls[0].clock <= past.clock)
    additions = Counter((past.site, past.calls[0]) for past in placed if past.takes_data)
    is_once_a_call = max(additions.values(), default=0) == 1
    return bool(again) and is_once_a_call and not _is_given_a_part(parameter, d)


def _may_lie_apart(one: Past, other: Past) -> bool:
    return not (one.exact and other.exact and overlaps(one.layout, other.layout))


def _is_given_a_part(parameter: Handle, d: Divergence) -> bool:
    """As in `augment(data[:16])`, where the caller may have taken the subscript for a copy."""
    return any(step.link is Link.VIEW for step in d.writer[: d.writer.index(parameter)])


def _passes_for_a_result(parameter: Handle) -> bool:
    """As `x` does in `y = clipped(x)`: the function returns it, and the caller takes that."""
    return syntax.is_returned(parameter.site) and not _is_result_dropped(parameter)


def _is_result_dropped(parameter: Handle) -> bool:
    call = parameter.call.site if parameter.call else None
    return call is not None and call.role is Role.DISCARDED


def written_as_in_place(d: Divergence) -> bool:
    """As `x[i] = ...` and `x[:] = ...` on a function's own parameter.

    That is how a sort, a sweep or a search is written. It speaks only for the function's own
    caller, and not for one further out.
    """
    parameter = _outermost_during_its_call(d)
    if parameter is None or _passes_for_a_result(parameter) or _is_given_a_part(parameter, d):
        return False
    function = d.write.site.function
    if not all(sides.is_parameter(s) and s.site.function == function for s in forks(d.writer)):
        return False
    own = sides.writes_of_the_writer(d)
    filling_parts = {past.site for past in own if not _fills_it_whole(past)}
    return d.write.is_one_element or any(past.site not in filling_parts for past in own)


def assigns_to_the_object(d: Divergence) -> bool:
    """As `body.speed += push` does to the caller's `body`, which it would change as a number too.

    The reader takes the array from that same place, and no copy of the array would hide the write.
    """
    site = d.write.site
    if site.kind is not Kind.UPDATE or d.write.target is not site.target or not forks(d.writer):
        return False
    both_ways = forks((*d.writer, *sides.before_the_change(d)))
    return all(step.link is Link.PARAMETER and step.follows for step in both_ways)


def updates_parameters(d: Divergence) -> bool:
    return d.allocation.trained and d.write.layout.library == "torch"


def advances_state(d: Divergence) -> bool:
    """As a gradient is added to a momentum: the memory began blank, is stored, and gathers data."""
    if d.write.package == "torch" and d.write.name in words.NORMALISERS:
        return True
    is_state = sides.maker_name(d) in words.BLANKS
    is_state = is_state and any(step.is_stored for step in d.common.lineage())
    is_patch = d.write.how is not How.UPDATE and not d.write.exact  # as `x[missing] = -1`
    whole = d.write.layout.bytes == d.allocation.size and not is_patch
    is_reset = any(step.is_attribute for step in d.writer)
    return is_state and whole and not is_reset and any(p.accumulates for p in d.allocation.log)


def updates_its_own_entry(d: Divergence) -> bool:
    """A function on the writer's way is what put the array in the caller's container."""
    if d.common.link is not Link.KEEP or d.common.guessed or forks(d.reader):
        return False
    entered = (step.site for step in d.writer if step.link is Link.PARAMETER and step.follows)
    keep = d.common.site
    return any(site.source is keep.source and site.function == keep.function for site in entered)


def takes_turns(d: Divergence) -> bool:
    return d.turns >= TURNS and any(step.is_stored for step in (*d.writer, *d.reader))


def checked_by_a_test(d: Divergence) -> bool:
    return d.read.in_assertion and not d.failed and syntax.pins_values(d.read.site)


def swaps_buffers(d: Divergence) -> bool:
    return any(map(sides.is_swap, (*d.writer, *d.reader)))


def may_be_no_change(d: Divergence) -> bool:
    """No bytes were compared from the fork to the read, and they may well have stayed the same."""
    if d.write.is_usually_idle or _may_be_a_dead_ones(d):
        return True
    # No checksum was taken at such a fork, so the write may have come before it.
    return d.write.is_unseen and any(step.is_replayed for step in forks(d.reader)[:1])


def _may_be_a_dead_ones(d: Divergence) -> bool:
    """It was only ever found in an attribute, as a sparse matrix's `data` is. The next such object
    and its array often get the ids and the address of the last, and only the content differs."""
    found = (step.guessed and step.is_attribute for step in (d.common, *forks(d.reader)[:1]))
    return d.write.is_replayed and any(found)


def reader_unseen(d: Divergence) -> bool:
    return d.read.is_guess


def partly_unseen(d: Divergence) -> bool:
    return any(step.link is Link.GUESS or step.is_cut_short for step in d.writer)


_W, _K, _R = Scope
HARM = (
    Sign(
        "expected-unchanged",
        expected_unchanged,
        _R,
        9,
        "the assertion expected the values from before the write",
        WRITE_THROUGH,
    ),
    Sign(
        "taken-as-two",
        taken_as_two,
        _R,
        9,
        "one operation takes the same bytes as two things",
        STALE_SNAPSHOT,
    ),
    Sign(
        "restored-onto-itself", restored_onto_itself, _R, 9, "it restores nothing", STALE_SNAPSHOT
    ),
    Sign(
        "kept-again", kept_again, _R, 8, "every entry now shows the latest content", STALE_SNAPSHOT
    ),
    Sign(
        "kept-among-copies",
        kept_among_copies,
        _R,
        8,
        "the other entries are copies, and this one has moved on",
        STALE_SNAPSHOT,
    ),
    Sign(
        "immutable-changed",
        immutable_changed,
        _R,
        8,
        "its library promises that it never changes",
        STALE_SNAPSHOT,
    ),
    Sign(
        "fetch-changes-the-store",
        fetch_changes_the_store,
        _R,
        8,
        "the next fetch starts from the changed values",
        WRITE_THROUGH,
    ),
    Sign(
        "swapped-through-a-view",
        swapped_through_a_view,
        _R,
        7,
        "it stores the new content, not what was kept",
        STALE_SNAPSHOT,
    ),
    Sign(
        "kept-as-the-best",
        kept_as_the_best,
        _K,
        7,
        "it was kept for one moment, and has moved on",
        STALE_SNAPSHOT,
    ),
    Sign(
        "both-sides-update",
        both_sides_update,
        _K,
        7,
        "two owners each update it as their own",
        WRITE_THROUGH,
    ),
    Sign(
        "two-entries-in-one",
        two_entries_in_one,
        _K,
        7,
        "two entries of one container are the same array",
        WRITE_THROUGH,
    ),
    Sign(
        "own-on-another-branch",
        own_on_another_branch,
        _K,
        6,
        "on another branch the writer has an array of its own",
        WRITE_THROUGH,
    ),
    Sign(
        "left-half-done",
        left_half_done,
        _K,
        6,
        "the function raised before it stored the new value, and the old one is gone",
        WRITE_THROUGH,
    ),
    Sign(
        "lent-then-overwritten",
        lent_then_overwritten,
        _K,
        6,
        "the library that lent it has written to it since",
        STALE_SNAPSHOT,
    ),
    Sign(
        "changed-under-a-second-name",
        changed_under_a_second_name,
        _K,
        6,
        "it has followed the first name",
        STALE_SNAPSHOT,
    ),
    Sign(
        "kept-and-only-read",
        kept_and_only_read,
        _K,
        5,
        "it has not stayed as it was kept",
        STALE_SNAPSHOT,
        decides=False,
    ),
    Sign(
        "reaches-the-caller",
        reaches_the_caller,
        _W,
        6,
        "the caller goes on with the changed values",
        WRITE_THROUGH,
    ),
    Sign(
        "taken-for-a-copy",
        taken_for_a_copy,
        _W,
        6,
        "it is used with the changed values",
        WRITE_THROUGH,
    ),
)
INTENT = (
    Sign(
        "may-be-no-change",
        may_be_no_change,
        _R,
        1,
        "the bytes were not compared, and the write may have changed nothing",
    ),
    # It may be no divergence at all, so this outweighs any sign of harm.
    Sign(
        "reader-unseen", reader_unseen, _R, 12, "the reader may have come from the writer, unseen"
    ),
    Sign("swaps-buffers", swaps_buffers, _K, 3, "two buffers trade names, to be used in turn"),
    Sign("checked-by-a-test", checked_by_a_test, _R, 1, "an assertion accepts the changed values"),
    Sign(
        "declared-in-place",
        declared_in_place,
        _K,
        3,
        "a name, an option or a docstring says that it writes",
    ),
    Sign("stores-it-back", stores_it_back, _W, 3, "the writer stores the result in its source"),
    Sign("takes-turns", takes_turns, _K, 2, "writes and reads take turns, as through a live view"),
    Sign(
        "returns-nothing",
        returns_nothing,
        _W,
        3,
        "the caller takes no array from the function, so the write is its purpose",
    ),
    Sign("helps-its-caller", helps_its_caller, _W, 2, "a private helper works for its caller"),
    Sign(
        "through-a-view",
        through_a_view,
        _W,
        3,
        "the write goes through a slice or another plain view",
    ),
    Sign("no-other-purpose", has_no_other_purpose, _W, 2, "the writer does not use what it wrote"),
    Sign("refills-a-buffer", refills_a_buffer, _W, 2, "the write fills a whole buffer anew"),
    Sign("fills-a-blank", fills_a_blank, _W, 3, "the parameter is given empty memory to fill"),
    Sign(
        "keeps-state-in-a-blank",
        keeps_state_in_a_blank,
        _W,
        3,
        "each call adds to memory that began blank",
    ),
    Sign(
        "written-as-in-place",
        written_as_in_place,
        _W,
        2,
        "the function stores single elements, or all of them, into its own parameter",
    ),
    Sign(
        "assigns-to-the-object",
        assigns_to_the_object,
        _W,
        2,
        "the statement assigns to a field of the object that it was given",
    ),
    Sign("updates-parameters", updates_parameters, _W, 3, "the write changes a model's parameters"),
    Sign("advances-state", advances_state, _W, 3, "the write gathers data into stored state"),
    Sign(
        "updates-its-own-entry",
        updates_its_own_entry,
        _W,
        3,
        "the writer made this entry of the caller's container",
    ),
    Sign("partly-unseen", partly_unseen, _W, 1, "part of the way to the write was not observed"),
)


class Reading(NamedTuple):
    """What the signs say of one divergence."""

    harm: list[Sign]
    intent: list[Sign]

    @property
    def unanswered(self) -> Sign | None:
        reach = max((sign.scope for sign in self.intent), default=0)
        return next((sign for sign in self.harm if sign.decides and sign.scope > reach), None)

    @property
    def is_partly_unseen(self) -> bool:
        doubts = (may_be_no_change, reader_unseen, partly_unseen)
        return any(sign.holds in doubts for sign in self.intent)

    @property
    def weight(self) -> int:
        """The best that a sign of harm has left, after the signs of intent that answer it."""

        def against(scope: Scope) -> int:
            return sum(sign.weight for sign in self.intent if sign.scope >= scope)

        left = (sign.weight - against(sign.scope) for sign in self.harm)
        return max(left, default=-against(Scope.WRITE)) + len(self.harm)


def is_routine(d: Divergence, reading: Reading) -> bool:
    """An initialisation, an optimizer's step or a Polyak update, which is not even a suspect."""
    layouts = (step.layout for step in d.write.origin.lineage() if step.layout is not None)
    is_weight = updates_parameters(d) or any(layout.type == "Parameter" for layout in layouts)
    if not is_weight or d.failed or any(sign.scope > Scope.WRITE for sign in reading.harm):
        return False
    is_initialised = d.write.how is How.STORE and not d.write.takes_data
    return is_initialised or not reading.harm or not sides.was_used(d)


def read(divergence: Divergence) -> Reading:
    harm = [sign for sign in HARM if sign.holds(divergence)]
    return Reading(harm, [sign for sign in INTENT if sign.holds(divergence)])
