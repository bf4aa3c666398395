"""Follows values that have come through a cut in the gradient, up to the loss.

A cut knows the trainable tensors behind it, which are noted just before the operation, while its
input is still at hand. Each result inherits the cuts of its inputs. Once such a value joins a graph
again its cuts are left on that node, where any backward will find them.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from types import FrameType

from ..._backends.containers import members
from ..._backends.passive import attribute, method
from ..._instrument.units import is_observed
from ..._model import vocabulary as words
from ..._model.callee import Callee
from ..._model.source import Kind, Site
from ..._model.verdicts import Gradient
from ..._trace.allocations import How
from ..._trace.events import Operation
from ..._trace.references import Cause, Cut
from ..._trace.values import Sort, Value
from ..context.describing import MAX_VISITS, MAX_WIDTH
from ..context.execution import Execution
from ..context.state import State

MAX_CUTS = 6
MAX_MARKS = 4096
MAX_FRAMES = 30
_ADDITIONS = ("Add", "add", "add_")
_SUMS = (*_ADDITIONS, "Sub", "sub")
_SCALINGS = ("Mult", "Div", "USub", "mul", "div", "mean", "sum", "scale", "squeeze", "float", "to")
_PRODUCTS = ("Mult", "mul", "MatMult", "dot")
_DETACHES = ("detach", "detach_", "requires_grad_", "stop_gradient")
_ORDERINGS = ("Lt", "LtE", "Gt", "GtE")
_INTEGER_TYPE = re.compile(r"int|long|bool", re.I)


def merged(groups: Iterable[tuple[Cut, ...]]) -> tuple[Cut, ...]:
    """One for each site; those that say most come first."""
    cuts = [cut for group in groups for cut in group]
    unique: dict[Site, Cut] = {}
    for cut in sorted(cuts, key=lambda cut: (not cut.added, cut.explicit)):
        first = unique.setdefault(cut.site, cut)
        if first is not cut:
            unique[cut.site] = first._replace(
                mixed=first.mixed or cut.mixed,
                weighs=first.weighs or cut.weighs,
                is_data=first.is_data or cut.is_data,
            )
    return tuple(unique.values())[:MAX_CUTS]


def _is_scalar(value: Value) -> bool:
    return value.layout.size <= 1 if value.layout else value.sort is Sort.NUMBERS


def _is_continuous(result: Value) -> bool:
    dtype = result.layout.dtype if result.layout else None
    if dtype is None:
        return result.type == "float" or result.sort is Sort.CONTAINER
    return "float" in dtype or "complex" in dtype


def before_cut(state: State, value: Value, obj: object) -> None:
    if state.graphs and not value.leaves and any(array.requires_grad for array in value.arrays()):
        tensors = [member for _, member in members(obj, limit=MAX_VISITS, width=MAX_WIDTH)]
        value.leaves, value.parents = state.graphs.behind(tensors)


def before_use(state: State, parent: Site, value: Value, obj: object) -> None:
    """A tensor that requires grad is about to be an input."""
    if state.graphs is None or parent.kind not in (Kind.CALL, Kind.OPERATOR, Kind.SUBSCRIPT):
        return
    if not state.graphs.grad_enabled():
        if not state.graphs.has_gradient(obj):  # or this is an optimizer at work
            before_cut(state, value, obj)
    elif parent.name in _ORDERINGS:
        before_cut(state, value, obj)
    elif parent.name in ("to", "type") and parent.target is value.site:
        if any(_INTEGER_TYPE.search(argument.name) for argument in parent.arguments):
            before_cut(state, value, obj)


def before_method(state: State, value: Value, obj: object) -> None:
    """A library's object may hold a graph, as a distribution does that of its parameters."""
    assert state.graphs is not None
    tensors = state.graphs.with_graphs_in(obj)
    if tensors:
        value.leaves, value.parents = state.graphs.behind(tensors)
        value.held = state.graphs.edge_of(tensors[0])
        value.can_rsample = method(obj, "has_rsample") is True or _wraps_one_that_can(obj)


def _wraps_one_that_can(distribution: object) -> bool:
    return method(attribute(distribution, "base_dist"), "has_rsample") is True


def before_module_call(state: State, callee: Callee, module: Value, obj: object) -> None:
    """It is called under no_grad, or handed to a function of torch's that may do so."""
    assert state.graphs is not None
    is_run = callee.is_module and module.callee is callee and not state.graphs.grad_enabled()
    if (is_run and not callee.observed) or callee.module == "torch.utils.checkpoint":
        module.leaves = state.graphs.waiting_in(obj)


def _cause(operation: Operation, result: Value) -> Cause:
    if operation.name in _DETACHES:
        return Cause.DETACH
    if operation.name == "data":
        return Cause.DATA
    if result.sort is not Sort.ARRAY or result.layout is None:
        return Cause.NUMBER if result.sort is Sort.NUMBERS else Cause.DETACH
    if result.layout.library != "torch":
        return Cause.NUMPY
    return Cause.NEW_TENSOR if _is_continuous(result) else Cause.DISCRETE


def _switch(state: State) -> Site | None:
    """The innermost `no_grad()` that a running frame of observed code has made."""
    frame: FrameType | None = state.frame
    for _ in range(MAX_FRAMES):
        if frame is None:
            break
        site, code = state.switches.get(id(frame)) or (None, 0)
        if code == id(frame.f_code) and site is not None and site.line <= frame.f_lineno:
            return site
        frame = frame.f_back
    return None


def _filled_by(operation: Operation) -> list[Value]:
    """The arguments that a library has written its result into, as `all_gather` does."""
    is_an_operator = operation.callee is None or operation.callee.native  # autograd follows those
    kinds = (How.HIDDEN,) if is_an_operator else (How.HIDDEN, How.STORE)
    return [write.target for write in operation.writes if write.how in kinds]


def _dropped_by_a_library(operation: Operation, result: Value) -> list[Value]:
    """The inputs that had a graph, if the call gave real numbers and none of those has one."""
    callee = operation.callee
    if callee is None or callee.observed or callee.is_class or callee.is_module:
        return []
    if callee.package in words.PLAIN_PACKAGES or words.is_metadata(callee):
        return []
    outputs = [*result.arrays(), *_filled_by(operation)]
    tensors = [one for one in outputs if one.kind == "torch" and _is_continuous(one)]
    if not tensors or any(one.requires_grad for one in outputs):
        return []
    return [
        value
        for value in operation.inputs
        if value.held or (value.sort is not Sort.MODULE and _has_a_graph(value))
    ]


def _has_a_graph(value: Value) -> bool:
    return any(array.requires_grad for array in value.arrays())


def _new(state: State, operation: Operation, result: Value) -> tuple[Cut, ...]:
    graphs, callee = state.graphs, operation.callee
    behind = [value for value in operation.inputs if value.leaves]
    dropped = _dropped_by_a_library(operation, result) if graphs and graphs.grad_enabled() else []
    converted = [c.source for c in operation.conversions if c.gradient is Gradient.CUT]
    converted = [
        source for source in converted if source.layout and source.layout.library == "torch"
    ]
    if graphs is None or not (behind or converted or dropped):
        return ()
    switch = None
    if not graphs.grad_enabled():
        cause = Cause.FUNCTION if graphs.inside_function() else Cause.NO_GRAD
        switch = _switch(state) if cause is Cause.NO_GRAD else None
    elif converted or (callee is not None and callee.package == "math"):
        cause = _cause(operation, result)
    elif callee is not None and callee.module == "torch.utils.checkpoint":
        cause = Cause.CHECKPOINT
    elif behind and any(not _is_continuous(array) for array in result.arrays()):
        cause = Cause.DISCRETE
    elif dropped:
        state.cutting_calls.add(operation.site)  # from now on, what lies behind it is noted
        is_a_sample = operation.name == "sample" and dropped[0].can_rsample
        cause = Cause.SAMPLE if is_a_sample else Cause.LIBRARY
    else:
        return ()
    is_tracked = any(array.requires_grad for array in result.arrays())
    if not converted and cause is not Cause.DISCRETE and is_tracked:
        return ()
    if (
        callee is not None
        and callee.name != "numpy"
        and words.is_metadata(callee)
        and not converted
    ):
        return ()
    source = (converted or behind or dropped)[0]
    cut = Cut(
        operation.site,
        source.site,
        source.layout.edge if source.layout else source.held,
        frozenset().union(*(value.leaves for value in behind)),
        cause,
        bool(source.key),
        frozenset().union(*(value.parents for value in behind)),
        switch,
        clock=operation.clock,
    )
    state.cuts.pop(cut.site, None)  # the latest comes last
    state.cuts[cut.site] = cut
    return (cut,)


def carried(operation: Operation, result: Value, new: tuple[Cut, ...] = ()) -> tuple[Cut, ...]:
    gathers = operation.index.members if operation.index is not None else ()
    tainted = [value for value in (*operation.inputs, *gathers) if value.cuts]
    if not (tainted or new) or (result.sort < Sort.CONTAINER and result.sort is not Sort.NUMBERS):
        return ()
    if operation.callee is not None and words.is_metadata(operation.callee) and not new:
        if operation.name not in words.METADATA_IN_PLACE:
            return ()
    name = operation.name
    sums = name in _SUMS and result.requires_grad
    tracked = [value for value in operation.inputs if value.requires_grad]
    partners = {value.layout.edge.number for value in tracked if value.layout and value.layout.edge}
    linear = name in _SUMS or (name in _SCALINGS and len(tracked) < 2)
    # Leaving torch after detach() is no longer a plain request for a constant.
    converts = bool(operation.conversions)
    leaves_torch = converts and bool(result.layout and result.layout.library != "torch")
    groups = [new]
    for value in tainted:
        is_constant = not value.requires_grad
        for cut in value.cuts:
            # Elements that are added may be a target or noise, unless nobody asked for the cut.
            is_whole = (_is_scalar(value) and _is_scalar(result)) or cut.is_a_librarys
            is_term = sums and is_constant and is_whole
            if not _is_continuous(result) and cut.cause is not Cause.DISCRETE:
                cut = cut._replace(mixed=True)
            is_straight_through = not partners.isdisjoint(cut.parents)
            counts = (
                is_term and not is_straight_through and (name in _ADDITIONS or not cut.explicit)
            )
            onward = cut._replace(
                added=counts or (cut.added and linear and result.requires_grad),
                mixed=cut.mixed or (is_constant and result.requires_grad and not is_term),
                weighs=cut.weighs or (is_constant and result.requires_grad and name in _PRODUCTS),
                is_data=cut.is_data or name == "log_prob" or name in _DETACHES,
                left_torch=cut.left_torch or leaves_torch or (converts and not value.arrays()),
            )
            groups.append((onward,))
    return merged(groups)


def after(state: State, execution: Execution, operation: Operation) -> None:
    result = operation.result
    assert result is not None
    if operation.site.kind is not Kind.COMPREHENSION:
        new = _new(state, operation, result)
        result.cuts = carried(operation, result, new)
        if new and new[0].cause is Cause.LIBRARY:
            _pass_to_outputs(operation, new)
    if operation.name in _SUMS and result.requires_grad:
        _name_terms(state, operation)
    result.cuts = result.cuts or from_generator(state, execution, operation.site)
    mark(state, result)


def _pass_to_outputs(operation: Operation, cuts: tuple[Cut, ...]) -> None:
    filled = _filled_by(operation)
    holders = [value for value in operation.inputs if any(one in filled for one in value.members)]
    for value in (*filled, *holders):
        if value.origin is not None:
            value.origin.cuts = cuts


def _name_terms(state: State, addition: Operation) -> None:
    for value in addition.inputs:
        edge = value.layout.edge if value.layout else None
        if edge is not None and edge.kind == "node":
            if len(state.term_sites) > MAX_MARKS:
                del state.term_sites[next(iter(state.term_sites))]
            state.term_sites[edge.number] = value.site


def after_traced(state: State, operation: Operation) -> None:
    """Observed code gave this result. If an autograd.Function ran that code, it has now ended."""
    result, callee = operation.result, operation.callee
    assert result is not None
    inner = [cut for cut in result.cuts if cut.cause is Cause.FUNCTION]
    if not inner or state.graphs is None or state.graphs.inside_function():
        return
    result.cuts = tuple(cut for cut in result.cuts if cut not in inner)
    for cut in inner:
        state.escaped.pop(cut.site, None)
        state.cuts.pop(cut.site, None)
    if callee and callee.module == "torch.utils.checkpoint" and not result.requires_grad:
        leaves = frozenset().union(
            *(c.leaves for c in inner), *(v.leaves for v in operation.inputs)
        )
        source = operation.site.arguments[0] if operation.site.arguments else operation.site
        cut = state.cuts[operation.site] = Cut(
            operation.site, source, None, leaves, Cause.CHECKPOINT
        )
        result.cuts += (cut,)


def returned(state: State, value: Value) -> None:
    """A layer's output goes on to the loss, even where a library's container takes it there."""
    if value.sort is not Sort.ARRAY or state.frame.f_code.co_name != "forward":
        return
    caller = state.frame.f_back
    while caller is not None and caller.f_code.co_name in (
        "_call_impl",
        "_wrapped_call_impl",
        "inner",
    ):
        caller = caller.f_back
    if caller is not None and caller.f_code.co_name == "forward" and not is_observed(caller.f_code):
        state.escaped.update((cut.site, cut) for cut in value.cuts)
        state.graph_seen = True


def mark(state: State, value: Value) -> None:
    edge = value.layout.edge if value.cuts and value.layout else None
    if edge is not None:
        if len(state.marks) > MAX_MARKS:
            del state.marks[next(iter(state.marks))]
        state.marks[edge.kind, edge.number] = value.cuts
        state.graph_seen = True


def from_generator(state: State, execution: Execution, site: Site) -> tuple[Cut, ...]:
    """Of a comprehension's elements. A generator expression runs in the call that it is given."""
    for part in (site, *site.arguments[:1]):
        when, inside = state.yielded.get((part.source, part.span)) or (0, ())
        if when > execution.clock:
            return inside
    return ()
