"""The questions about a divergence whose answer says that it was meant, or may not be real."""

from __future__ import annotations

import itertools

from ..._model import syntax
from ..._model import vocabulary as words
from ..._model.effects import name_says_in_place
from ..._model.source import Kind, Role
from ..._trace.allocations import How
from ..._trace.divergences import Divergence
from ..._trace.references import Gives, Link, Reference
from . import sides

_REORDERINGS = ("sort", "partition", "shuffle")
_OUTPUTS = ("output", "dst", "dest", "destination")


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
    if d.write.takes_data or any(one.call and one.call.routine.gathers for one in parameters):
        return False
    is_handed_back = any(syntax.is_returned(parameter.site) for parameter in parameters)
    return call.routine.gives is not Gives.NOTHING and not is_handed_back


def stores_it_back(d: Divergence) -> bool:
    first = next(iter(sides.borrowings(d)), None)
    if first is not None and first.follows and _is_taken_back(first):
        return True
    later = (past for past in d.allocation.log if past.clock > d.write.clock and past.restores)
    return any(past.calls and past.calls[0] in d.write.calls for past in later)


def _is_taken_back(parameter: Reference) -> bool:
    """As the object in `state = advance(state)`, which its caller does not expect to be spared."""
    call = parameter.call.site if parameter.call else None
    if call is None or call.role is not Role.ASSIGNED or not syntax.is_returned(parameter.site):
        return False
    targets = {site.code for site in call.gate.sites if site.kind >= Kind.BIND}
    return any(argument.code in targets for argument in call.arguments)


def declared_in_place(d: Divergence) -> bool:
    """It speaks only for what the declared call did: not for a second name taken before it."""
    first = next((step for step in sides.borrowings(d) if not _is_below_a_declared(step)), None)
    began = first.clock if first else d.write.clock
    if d.write.permitted and (first is None or first.site is d.write.site):
        return True
    if any(call.permits and call.clock <= began for call in d.write.calls):
        return True
    if first is None or not sides.is_parameter(first) or sides.is_a_hooks_write_to_a_weight(d):
        return False
    return says_in_place(first) or (first.site.name in _OUTPUTS and not only_feeds_its_result(d))


def _is_below_a_declared(step: Reference) -> bool:
    """As the `return out` that leads to the next pass of `u = normalised(x, out=u)`."""
    above = step.parent.lineage() if step.parent and not sides.is_parameter(step) else ()
    inside = itertools.takewhile(lambda one: one.site.function == step.site.function, above)
    parameter = next(filter(sides.is_parameter, inside), None)
    return parameter is not None and says_in_place(parameter)


def says_in_place(parameter: Reference) -> bool:
    if name_says_in_place(sides.function_name(parameter)) or parameter.site.name == "out":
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


def _is_all_that_is_left(d: Divergence) -> bool:
    """As of `Editor(x).set(0)`, where neither the object nor its result is kept."""
    parameter = next(iter(sides.open_parameters(d)), None)
    making = parameter.call.site if parameter and parameter.call else None
    end = making
    while end is not None and end.parent is not None and end.parent.target is end:
        end = end.parent
    if end is None or end is making or end.role is not Role.DISCARDED:
        return False
    return any(call.site is end for call in d.write.calls)


def returns_nothing(d: Divergence) -> bool:
    if _is_all_that_is_left(d):
        return True
    parameter = _outermost_during_its_call(d)
    if parameter is None or parameter.call is None or sides.function_name(parameter) == "__init__":
        return False
    if sides.is_a_hooks_write_to_a_weight(d):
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
    call = parameter.call.site
    is_inherited = call.target is not None and call.target.is_receiver
    is_nearby = is_inherited or call.source is parameter.site.source
    return is_private and is_nearby and not only_feeds_its_result(d)


def has_no_other_purpose(d: Divergence) -> bool:
    is_sorted_for_it = d.write.name in _REORDERINGS and bool(sides.open_parameters(d))
    is_for_the_pass = sides.is_a_hooks_write_to_a_weight(d)
    return bool(d.writer) and not (sides.was_used(d) or is_sorted_for_it or is_for_the_pass)


def fills_a_buffer(d: Divergence) -> bool:
    """Nobody has values to lose: a caller has passed empty memory, or its owner fills it anew."""
    if sides.open_parameters(d):
        is_empty = sides.maker_name(d) in words.UNFILLED
        return is_empty and not sides.writes_beside(d.common.root.site, d)
    write = d.write
    whole = write.origin.layout is None or write.layout.size == write.origin.layout.size
    return whole and write.how is How.STORE and write.exact and write.name not in _REORDERINGS


def _is_given_a_part(parameter: Reference, d: Divergence) -> bool:
    """As in `augment(data[:16])`, where the caller may have taken the subscript for a copy."""
    return any(step.link is Link.VIEW for step in d.writer[: d.writer.index(parameter)])


def _is_result_dropped(parameter: Reference) -> bool:
    call = parameter.call.site if parameter.call else None
    return call is not None and call.role is Role.DISCARDED


def updates_parameters(d: Divergence) -> bool:
    """By torch, or by a kernel that is given other data, as a fused optimizer's is."""
    layout = d.write.layout
    is_a_step = layout.library == "torch" or (layout.space == "cuda" and d.write.takes_data)
    is_a_weight = d.allocation.trained and is_a_step
    is_unwitting = sides.passes_for_a_new_value(d.write) or sides.is_a_hooks_write_to_a_weight(d)
    return is_a_weight and not is_unwitting


def advances_state(d: Divergence) -> bool:
    """As a gradient is added to a momentum: the memory began blank, is stored, and gathers data."""
    if d.write.package == "torch" and d.write.name in words.NORMALISERS:
        return True
    is_state = sides.maker_name(d) in words.BLANKS
    is_state = is_state and any(step.is_stored for step in d.common.lineage())
    is_patch = d.write.how is not How.UPDATE and not d.write.exact  # as `x[missing] = -1`
    whole = d.write.layout.bytes == d.allocation.size and not is_patch
    is_reset = any(step.is_attribute for step in d.writer)
    gathered = [past.origin for past in d.allocation.log if past.accumulates]
    # Under a second name that gathers nothing, the state is taken for a result to work on.
    for name in sides.second_names(d.writer):
        gathered = [way for way in gathered if name.site in (s.site for s in way.lineage())]
    return is_state and whole and not is_reset and bool(gathered)


def checked_by_a_test(d: Divergence) -> bool:
    return d.read.in_assertion and not d.failed and syntax.pins_values(d.read.site)
