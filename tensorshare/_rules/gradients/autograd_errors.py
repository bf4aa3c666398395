"""For `grad-cut`: what lies behind the exceptions that a missing graph or gradient causes."""

from __future__ import annotations

from typing import NamedTuple

from ..._fixes import edits
from ..._model.source import Kind, Site
from ..._report.model import Location
from ..._trace.events import Crash, Keep, Operation
from ..._trace.ledger import Ledger
from ..._trace.values import Sort, Value
from ..base import at, maybe_at
from . import rebound_names

MAX_REBOUND = 256
NO_GRAPH = "does not require grad and does not have a grad_fn"
NOT_A_LEAF = "can't optimize a non-leaf"
NOT_AN_INPUT = "appears to not have been used in the graph"
UNTRACKED_INPUT = "One of the differentiated Tensors does not require grad"


class Explanation(NamedTuple):
    site: Site
    message: str
    story: list[Location | None]
    fix: edits.Fix


class AutogradErrors:
    """Remembers the few statements that can lead to one, until the program raises."""

    def __init__(self) -> None:
        self._rebound: dict[str, Keep] = {}  # by the variable
        self._read: Value | None = None  # the latest tensor whose `.grad` was taken
        self._freeze: Site | None = None  # the latest statement that froze something

    def keep(self, keep: Keep) -> None:
        if keep.site.kind is Kind.BIND and rebound_names.stops_training(keep):
            if len(self._rebound) < MAX_REBOUND:
                self._rebound.setdefault(keep.site.name, keep)
        elif keep.value.is_parameter:
            self._rebound.pop(keep.site.name, None)

    def gradient_read(self, tensor: Value) -> None:
        self._read = tensor

    def operation(self, operation: Operation) -> None:
        is_false = any(value.plain is False for value in operation.inputs)
        if is_false and operation.name.startswith("requires_grad"):
            self._freeze = operation.site

    def of_a_rebinding(self, crash: Crash, ledger: Ledger) -> Explanation | None:
        """As after `w = w - 0.1 * w.grad`."""
        read = self._read_for(crash)
        if read is not None:
            keep = self._rebound.get(read.site.name)
        elif NO_GRAPH in crash.message:
            keep = next((one for one in self._rebound.values() if _had_trained(one, ledger)), None)
        else:
            return None
        if keep is None:
            return None
        name = keep.site.name
        state = "is no leaf" if keep.value.requires_grad else "does not require grad"
        story: list[Location | None] = [
            at(keep.site, "rebound", f"`{name}` is a new tensor from here on, which {state}"),
            at(crash.operation.site, "raised"),
        ]
        message = f"`{name}` is no longer the tensor that gets gradients"
        fix = rebound_names.in_place(keep)
        if not _had_trained(keep, ledger):
            fix = edits.Fix(f"give the result another name than `{name}`")
        return Explanation(keep.site, message, story, fix)

    def _read_for(self, crash: Crash) -> Value | None:
        """The tensor whose gradient was None, if that is what the statement raised for."""
        read = self._read
        is_here = read is not None and read.site.gate is crash.operation.site.gate
        return read if is_here and "NoneType" in crash.message else None

    def otherwise(self, crash: Crash) -> Explanation | None:
        """Where no cut and no rebinding accounts for it."""
        operation, read = crash.operation, self._read_for(crash)
        given = [a for v in operation.inputs if v.sort is not Sort.MODULE for a in v.arrays()]
        if NO_GRAPH in crash.message:
            return self._of_a_loss(crash)
        if NOT_A_LEAF in crash.message or read is not None:
            tensors = [read] if read is not None else given
            inner = next(
                (one for one in tensors if one.requires_grad and not one.is_parameter), None
            )
            return _of_an_inner_tensor(inner, operation.site) if inner else None
        inputs = operation.keywords.get("inputs") or next(iter(operation.arguments[1:]), None)
        if inputs is not None and (
            NOT_AN_INPUT in crash.message or UNTRACKED_INPUT in crash.message
        ):
            return _of_an_input(inputs, operation.site, NOT_AN_INPUT in crash.message)
        return None

    def _of_a_loss(self, crash: Crash) -> Explanation:
        site = crash.operation.site
        raised = at(site, "backward", "it raised: the loss does not require grad")
        if not crash.is_grad_enabled:
            mode = crash.grad_mode_set_at
            story = [maybe_at(mode, "cut", "no graph is recorded from here on"), raised]
            fix = edits.Fix("switch gradients on again before the forward pass")
            return Explanation(mode or site, "gradients are switched off", story, fix)
        message = "nothing that the loss was computed from requires grad"
        fix = edits.Fix("unfreeze what should train; if a library cuts the path, --include it")
        frozen = maybe_at(self._freeze, "frozen", "this is the latest line that froze anything")
        return Explanation(site, message, [frozen, raised], fix)


def _had_trained(keep: Keep, ledger: Ledger) -> bool:
    layout = keep.replaced.layout if keep.replaced else None
    edge = layout.edge if layout else None
    records = (one for one in ledger.every_record() if edge and one.identity == edge.number)
    return any(record.reached_from for record in records)


def _made_at(tensor: Value) -> Site | None:
    """The operation that gave this very object."""
    steps = [step for step in tensor.lineage() if step.object_id == tensor.object_id]
    return steps[-1].site if steps and not steps[-1].guessed else None


def _of_an_inner_tensor(tensor: Value, raised: Site) -> Explanation:
    made = _made_at(tensor)
    maker = tensor.layout.grad_fn if tensor.layout else ""
    story = [maybe_at(made, "made", f"it is a result, of {maker}"), at(raised, "raised")]
    advice = "call retain_grad() on it to see its gradient, or make it a leaf to train it"
    fix = edits.Fix(advice)
    if made is not None and "requires_grad" in made.code:
        fix = edits.replace(made, f"{edits.operand(made)}.detach().requires_grad_()")
    message = f"`{tensor.text}` is no leaf, so it gets no `.grad`"
    return Explanation(made or raised, message, story, fix)


def _of_an_input(inputs: Value, raised: Site, is_tracked: bool) -> Explanation | None:
    tensors = [one for one in inputs.arrays() if one.requires_grad == is_tracked]
    if len(tensors) != 1:
        return None
    made = _made_at(tensors[0])
    story = [maybe_at(made, "made"), at(raised, "raised")]
    if is_tracked:
        message = f"the output was not computed from `{tensors[0].text}`"
        fix = (
            "differentiate by the very tensor that went into the forward pass, and index the result"
        )
    else:
        message = f"`{tensors[0].text}` does not require grad"
        fix = "call requires_grad_() on it before the forward pass"
    return Explanation(raised, message, story, edits.Fix(fix))
