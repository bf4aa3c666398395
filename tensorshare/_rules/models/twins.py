"""One model that the program takes for two.

A second name for a model is normal, and so is passing it to a function. The evidence of harm is an
operation that gets the same weights by two routes, as a Polyak update of `target = online` does. A
value stands for the weights that it is, or was scaled from; a forward pass stands for the model and
its input. Where two such values meet, their routes say which line made one model look like two.
"""

from __future__ import annotations

import sys
from itertools import combinations, product
from typing import NamedTuple

from ..._fixes import edits
from ..._model import vocabulary as words
from ..._model.source import Kind, Role, Site
from ..._report.model import Location
from ..._trace.allocations import How, Notes
from ..._trace.divergences import parting, steps_below
from ..._trace.events import Operation, Rebinding
from ..._trace.references import Link, ModelReference, Reference, Route
from ..._trace.values import Sort, Value
from ..base import at

_BY_HAND = "make a second model, and load the first one's state_dict() into it"


class Weights(NamedTuple):
    key: object  # equal for the same bytes with no write between, or the same forward pass
    route: Route
    array: Value | None


class Fork(NamedTuple):
    """The step since which two names have meant one model."""

    site: Site
    fix: edits.Fix
    is_one_object: bool


class Twin(NamedTuple):
    fork: Fork
    message: str
    story: list[Location | None]


class Twins:
    def __init__(self) -> None:
        self._stands_for = Notes[Weights]()
        self._shared_at = Notes[Fork]()  # where two objects came to hold this memory

    def rebinding(self, rebinding: Rebinding) -> Twin | None:
        """A line that joins them again, after training, takes them to have come apart."""
        site, tensor, data = rebinding.site, rebinding.tensor, rebinding.data
        if not tensor.route or not data.route or data.allocation is None:
            return None
        if not tensor.has_bytes_of(data):
            fix = edits.copy_at(data.site, "torch")._replace(parts_at=None)
            self._shared_at.put(data.allocation, Fork(site, fix, False))
            return None
        fork = self._shared_at.get(data.allocation)
        steps = [past for past in data.allocation.log if past.how is How.STEP]
        if fork is None or fork.site is not site or not steps:
            return None
        copy, source = tensor.route[0].text, data.route[0].text
        story: list[Location | None] = [
            at(site, "shared", "it copies no weights"),
            at(steps[-1].site, "changed", "this changes both"),
            at(site, "combined", "it runs again, with nothing left to bring over"),
        ]
        return Twin(fork, f"`{copy}` has the very weights of `{source}`", story)

    def operation(self, operation: Operation) -> Twin | None:
        callee = operation.callee
        if callee is not None and (callee.observed or words.is_metadata(callee)):
            if not callee.is_module:
                return None
        if callee is not None and callee.is_class and callee.package in sys.stdlib_module_names:
            return None  # it only packs its arguments, as `partial` does
        if operation.name in ("Is", "IsNot") or operation.site.kind is Kind.COMPREHENSION:
            return None
        found = (self._weights_in(value, operation) for value in operation.inputs)
        inputs = [weights for weights in found if weights]
        if not inputs:
            return None
        self._pass_on(operation, inputs)
        if self._note_shallow_copy(operation):
            return None
        if operation.site.is_assertion or operation.name.startswith("assert"):
            return None  # a test may well check that the two are one
        met = (self._met(one, other, operation) for one, other in combinations(inputs, 2))
        return next(filter(None, met), None)

    def _weights_in(self, value: Value, operation: Operation) -> Weights | None:
        """As they went into the operation, and so before its own write."""
        route = value.route_inside
        if not route:
            is_a_record = any(step.is_stored for step in value.lineage())
            return None if is_a_record else self._stands_for.get(value.allocation)
        first = next(iter(value.arrays()), None)
        if first is None or first.layout is None:
            return Weights(None, route, None)
        written = first.allocation.written if first.allocation else 0
        written -= sum(write.target.allocation is first.allocation for write in operation.writes)
        return Weights((first.allocation, first.layout.region, written), route, first)

    def _pass_on(self, operation: Operation, inputs: list[Weights]) -> None:
        result, receiver = operation.result, operation.receiver
        if result is None or result.allocation is None or result.allocation.clock < operation.clock:
            return
        arrays = [value for value in operation.inputs if value.sort is Sort.ARRAY]
        if operation.callee and operation.callee.is_module and receiver is not None:
            given = tuple(value.origin.data for value in arrays if value.origin is not None)
            if given and len(given) == len(arrays):
                key = receiver.origin.root if receiver.origin else receiver.object_id, given
                self._stands_for.put(result.allocation, Weights(key, receiver.route_inside, None))
        elif len(arrays) == len(inputs) == 1 and not operation.conversions:  # a copy is a record
            self._stands_for.put(result.allocation, inputs[0])

    def _note_shallow_copy(self, operation: Operation) -> bool:
        site, callee = operation.site, operation.callee
        assign = operation.keywords.get("assign")
        if operation.name == "load_state_dict" and assign is not None and assign.plain is True:
            fork = Fork(site, edits.replace(assign.site, "False"), False)
        elif callee is not None and callee[:2] == ("copy", "copy") and site.arguments:
            fork = _shallow_copy(site)
        else:
            return False
        for value in operation.arguments:
            for array in value.arrays() if value.route_inside else ():
                self._shared_at.put(array.allocation, fork)
        return True

    def _met(self, one: Weights, other: Weights, operation: Operation) -> Twin | None:
        if one.key is None or one.key != other.key:
            return None
        pairs = product(one.route, other.route)
        same = [(a, b) for a, b in pairs if a.text != b.text]
        named = next(filter(None, (_second_name(a, b) for a, b in same)), None)
        if named is not None:
            fork, (first, second) = named
        else:
            shared = self._shared_at.get(one.array.allocation) if one.array else None
            if shared is None or one.route[-1].object_id == other.route[-1].object_id:
                if shared is None or one.route[0].object_id == other.route[0].object_id:
                    return None
            differing = zip(one.route, other.route, strict=False)
            last = one.route[-1], other.route[-1]
            fork = shared
            first, second = next(((a, b) for a, b in differing if a.text != b.text), last)
        verb = "is" if fork.is_one_object else "has the very weights of"
        message = f"`{second.text}` {verb} `{first.text}`, since line {fork.site.line}"
        story: list[Location | None] = [
            at(fork.site, "shared", "it copies no weights"),
            at(operation.site, "combined", "this takes one model for two"),
        ]
        return Twin(fork, message, story)


def _names_in(steps: tuple[Reference, ...]) -> list[Reference]:
    named = (
        step for step in steps if step.link in (Link.NAME, Link.PARAMETER) and not step.guessed
    )
    return [step for step in named if step.site.role is not Role.LOOP_VARIABLE]


def _second_name(
    one: ModelReference, other: ModelReference
) -> tuple[Fork, tuple[ModelReference, ModelReference]] | None:
    """With the two references, the older first."""
    if one.origin is None or other.origin is None or one.origin.root is not other.origin.root:
        return None
    common = parting(one.origin, other.origin)
    ones, others = (_names_in(steps_below(common, end)) for end in (one.origin, other.origin))
    shallow = [
        step
        for step in (*steps_below(common, one.origin), *steps_below(common, other.origin))
        if step.link is Link.CALL
    ]
    if shallow and one.object_id != other.object_id:
        pair = (other, one) if one.origin.stems_from(shallow[0]) else (one, other)
        return _shallow_copy(shallow[0].site), pair
    # An assignment is likelier to have been taken for a copy than an argument is.
    steps = sorted((*ones, *others), key=lambda step: (step.link is Link.NAME, step.is_stored))
    if not steps or _is_an_operand(steps[-1]):
        return None
    best = steps[-1].link, steps[-1].is_stored
    step = max((s for s in steps if (s.link, s.is_stored) == best), key=lambda s: s.clock)
    return _fork_at(step), (other, one) if step in ones else (one, other)


def _is_an_operand(step: Reference) -> bool:
    """Whoever writes `a * a` knows that the method gets one object twice."""
    method = step.site.function.rpartition(".")[2]
    is_an_operator = method.startswith("__") and method.strip("_") in words.OPERATORS
    return is_an_operator and step.link is Link.PARAMETER


def _shallow_copy(call: Site) -> Fork:
    code = edits.copy_code(call.arguments[0], None) if call.arguments else None
    return Fork(call, edits.replace(call, code) if code else edits.Fix(_BY_HAND), False)


def _fork_at(step: Reference) -> Fork:
    site = step.site
    assigned = site.arguments[0] if site.arguments else site.target
    is_assigned = step.link is Link.NAME and site.kind >= Kind.BIND and assigned is not None
    if not is_assigned or assigned is None:
        fix = edits.copy_at(site, None)
    elif len(edits.targets_of(assigned)) > 1:
        is_new = step.parent is None or step.parent.link is Link.NEW
        fix = edits.copy_for_each_target(assigned, None, is_new=is_new)
    else:
        fix = edits.copy_at(_before_its_settings(assigned), None)
    return Fork(site, fix._replace(parts_at=None), True)


def _before_its_settings(model: Site) -> Site:
    """In `online.eval().requires_grad_(False)`, the calls were meant for the copy alone."""
    while model.kind is Kind.CALL and model.name in words.SETTINGS and model.target is not None:
        model = model.target
    return model
