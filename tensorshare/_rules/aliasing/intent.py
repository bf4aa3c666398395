"""The questions about a divergence whose answer says that it was meant, or may not be real."""

from __future__ import annotations

import itertools
from collections import Counter

from ..._model import syntax
from ..._model import vocabulary as words
from ..._model.overlap import overlaps
from ..._model.source import Kind, Role
from ..._trace.allocations import How, Past
from ..._trace.divergences import Divergence, forks
from ..._trace.references import Gives, Link, Reference
from . import sides

_REORDERINGS = ("sort", "partition", "shuffle")
_OUTPUTS = ("output", "dst", "dest", "destination")
TURNS = 3


def only_feeds_its_result(d: Divergence) -> bool:
    """The writer changes its argument by itself, as in `x -= x.mean()`, and computes from that.

    Then the caller's loss is a side effect, whatever the function or its parameter is called.
    """
    parameters = sides.open_parameters(d)
    if d.write.how is not How.UPDATE or not parameters:
        return False
    outermost, call = parameters[0], parameters[0].call
    if call is None or outermost.used_at < d.write.clock:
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


def declared_in_place(d: Divergence) -> bool:
    """It speaks only for what the declared call did: not for a second name taken before it."""
    first = next((step for step in sides.borrowings(d) if not _is_below_a_declared(step)), None)
    began = first.clock if first else d.write.clock
    if d.write.permitted and (first is None or first.site is d.write.site):
        return True
    if any(call.permits and call.clock <= began for call in d.write.calls):
        return True
    if first is None or not sides.is_parameter(first):
        return False
    return says_in_place(first) or (first.site.name in _OUTPUTS and not only_feeds_its_result(d))


def _is_below_a_declared(step: Reference) -> bool:
    """As the `return out` that leads to the next pass of `u = normalised(x, out=u)`."""
    above = step.parent.lineage() if step.parent and not sides.is_parameter(step) else ()
    inside = itertools.takewhile(lambda one: one.site.function == step.site.function, above)
    parameter = next(filter(sides.is_parameter, inside), None)
    return parameter is not None and says_in_place(parameter)


def says_in_place(parameter: Reference) -> bool:
    name = sides.function_name(parameter)
    marked = name.endswith("_") and not name.endswith("__")
    spelt_out = words.says_in_place(name)
    is_operator = name.startswith("__") and name.strip("_") in words.IN_PLACE_OPERATORS
    if marked or spelt_out or is_operator or parameter.site.name == "out":
        return True
    return syntax.documents_writing(parameter.site)


def _outermost_during_its_call(d: Divergence) -> Reference | None:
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
    if parameter is None or parameter.call not in d.write.calls:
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


def _is_recast(steps: tuple[Reference, ...], view: Reference) -> bool:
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
    """A caller that passes memory with nothing in it yet has no values to lose."""
    if sides.maker_name(d) not in words.UNFILLED or not sides.open_parameters(d):
        return False
    return not sides.writes_beside(d.common.root.site, d)


def keeps_state_in_a_blank(d: Divergence) -> bool:
    """As a cache of keys, a momentum or a table of marks that the caller hands in at every call.

    The caller has put nothing in it, and each call writes another part of it, or adds data to it.
    """
    parameter = _outermost_during_its_call(d)
    if parameter is None or not _is_left_blank(d):
        return False
    if _passes_for_a_result(parameter) or sides.second_names(d.writer):
        return False
    own = sides.writes_beside(d.write.site, d)
    of_other_calls = [past for past in own if past.calls[:1] != d.write.calls[:1]]
    if any(map(_places_data, own)):
        return any(_may_lie_apart(past, d.write) for past in of_other_calls)
    is_a_sum = sides.maker_name(d) in words.ZEROS and _adds_once_a_call(own)
    return is_a_sum and bool(of_other_calls) and not _is_given_a_part(parameter, d)


def _is_left_blank(d: Divergence) -> bool:
    """The function that made it has at most reset it."""
    if sides.maker_name(d) not in words.BLANKS:
        return False
    owners = sides.writes_beside(d.common.root.site, d)
    return all(_fills_it_whole(past) and not past.takes_data for past in owners)


def _places_data(write: Past) -> bool:
    is_a_store = write.how is How.STORE or write.site.kind is Kind.STORE_ITEM
    return write.is_one_element or (is_a_store and write.takes_data)


def _adds_once_a_call(writes: list[Past]) -> bool:
    """What one call changes again and again is its working value, which only starts from there."""
    # A replayed write may be put down to a later call, which took over its frame.
    placed = (past for past in writes if past.calls and past.calls[0].clock <= past.clock)
    additions = Counter((past.site, past.calls[0]) for past in placed if past.takes_data)
    return max(additions.values(), default=0) == 1


def _may_lie_apart(one: Past, other: Past) -> bool:
    return not (one.exact and other.exact and overlaps(one.layout, other.layout))


def _is_given_a_part(parameter: Reference, d: Divergence) -> bool:
    """As in `augment(data[:16])`, where the caller may have taken the subscript for a copy."""
    return any(step.link is Link.VIEW for step in d.writer[: d.writer.index(parameter)])


def _passes_for_a_result(parameter: Reference) -> bool:
    """As `x` does in `y = clipped(x)`: the function returns it, and the caller takes that."""
    return not _is_result_dropped(parameter) and syntax.is_returned(parameter.site)


def _is_result_dropped(parameter: Reference) -> bool:
    call = parameter.call.site if parameter.call else None
    return call is not None and call.role is Role.DISCARDED


def written_as_in_place(d: Divergence) -> bool:
    """As `x[i] = ...` and `x[:] = ...` on a function's own parameter.

    That is how a sort, a sweep or a search is written. It speaks only for the function's own
    caller, and not for one further out.
    """
    parameter = _outermost_during_its_call(d)
    if parameter is None or _is_given_a_part(parameter, d):
        return False
    function = d.write.site.function
    if not all(sides.is_parameter(s) and s.site.function == function for s in forks(d.writer)):
        return False
    own = sides.writes_beside(d.write.site, d)
    filling_parts = {past.site for past in own if not _fills_it_whole(past)}
    is_plain = d.write.is_one_element or any(past.site not in filling_parts for past in own)
    return is_plain and not _passes_for_a_result(parameter)  # last, since it parses the file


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
    is_a_weight = d.allocation.trained and d.write.layout.library == "torch"
    return is_a_weight and not sides.passes_for_a_new_value(d.write)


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
