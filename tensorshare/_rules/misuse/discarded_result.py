"""An out-of-place call or a grad-mode object was made and dropped."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from itertools import pairwise

from ..._fixes import edits
from ..._model import syntax
from ..._model import vocabulary as words
from ..._model.source import Kind, Role, Site, span_of
from ..._model.verdicts import Memory
from ..._trace.events import Observation, Operation
from ..._trace.references import Link
from ..._trace.values import Sort, Value
from ..base import Judged, Rule, Story, at
from . import idle_statements

_REARRANGES = words.listed(
    """clip round around sort append delete insert nan_to_num expand expand_as swapaxes normalize
    fillna dropna drop rename replace sort_values reset_index set_index set add relu dropout
    pad"""
)
_BRIDGES = words.listed("asarray array as_tensor identity convert_to_tensor constant numpy Tensor")
_TIMING = {
    "perf_counter",
    "perf_counter_ns",
    "time",
    "timeit",
    "process_time",
    "monotonic",
    "profile",
}
_EXPECTS_ERRORS = ("raises", "warns", "catch_warnings", "suppress")


def _has_in_place_twin(name: str, value: Value) -> bool:
    is_tensor = value.layout is not None and value.layout.library == "torch"
    return is_tensor and hasattr(sys.modules["torch"].Tensor, f"{name}_")


def _form(value: Value) -> tuple[object, ...]:
    layout = value.layout
    assert layout is not None
    return layout.dtype, layout.device, layout.shape, layout.byte_strides, layout.requires_grad


def _gives_its_targets_memory(site: Site) -> bool:
    """As `x[0]`, `x.data` and `x.mul_(2)` do."""
    if site.kind is Kind.CALL:
        return site.name.endswith("_") and not site.name.endswith("__")
    return site.kind is Kind.SUBSCRIPT or (site.kind is Kind.ATTRIBUTE and site.name == "data")


def is_run_for_its_own_sake(site: Site) -> bool:
    """To time it, or to see whether it raises."""
    nodes = syntax.around(site)
    if any(isinstance(node, ast.Try) and node.handlers for node in nodes):
        return True
    managers = [item for node in nodes for item in getattr(node, "items", ())]
    said = {word.lower() for item in managers for word in syntax.words_in(item)}
    if any(sign in word for word in said for sign in (*_EXPECTS_ERRORS, "profile")):
        return True
    if isinstance(nodes[-1], ast.FunctionDef):
        if nodes[-1].name.startswith(("test", "bench")) or (
            len(nodes[-1].body) == 1 and nodes[-1].body[0] is nodes[0] and not nodes[-1].args.args
        ):
            return True
        return bool(syntax.words_in(nodes[-1]) & _TIMING) and _alone_between_timers(nodes)
    return _alone_between_timers(nodes)


def _alone_between_timers(nodes: list[ast.AST]) -> bool:
    for inner, outer in pairwise(nodes):
        body = getattr(outer, "body", [])
        if inner in body:
            place = body.index(inner)
            if any(
                syntax.words_in(n) & _TIMING
                for n in body[max(place - 1, 0) : place + 2]
                if n is not inner
            ):
                return True
            if len(body) > 2:
                return False
    return False


def kept_result(call: Site, subject: Value, *, fits: bool = False) -> edits.Fix:
    """Assigns it back, where that reaches whoever uses the subject next.

    `fits` says that the result has the subject's dtype, device and shape.
    """
    place = subject.site
    roles = [handle.site.role for handle in subject.handles()[:1]]
    if place.kind is Kind.SUBSCRIPT:
        # Of a list, and no part of an array.
        is_an_item = subject.origin is not None and subject.origin.is_held
        reaches = fits or is_an_item
    elif place.kind is Kind.NAME:
        is_used_here = Role.LOOP_VARIABLE not in roles or syntax.is_read_below(place, call.line)
        reaches = edits.is_assignable(place) and is_used_here and syntax.used_after(place)
    else:
        reaches = edits.is_assignable(place)
    if reaches and not subject.is_parameter and subject.type != "Parameter":
        return edits.replace(call, f"{place.code} = {call.code}")
    return edits.Fix(f"keep the result where `{place.text}` came from, or work in place")


def _dropped(call: Site, subject: Site) -> tuple[str, Story]:
    note = f"it returns a new value and leaves `{subject.text}` as it was"
    return f"the result of `{call.text}` was dropped", [at(call, "dropped", note)]


class DiscardedResult(Rule):
    name = "discarded-result"
    severity = "warning"

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._judged: set[Site] = set()
        self._flags: dict[Site, Operation] = {}

    def wants(self, site: Site) -> bool:
        return site.role is Role.DISCARDED or site.kind is Kind.STORE_ATTRIBUTE

    def judged(self) -> Iterator[Judged]:
        ledger = self.run.ledger()
        yield from idle_statements.idle_clippings(self, ledger)
        for store in self._flags.values():
            yield from idle_statements.unfrozen(self, ledger, store)

    def operation(self, operation: Operation) -> None:
        site, result, callee = operation.site, operation.result, operation.callee
        if site.kind is Kind.STORE_ATTRIBUTE and idle_statements.sets_no_flag(operation):
            self._flags.setdefault(site, operation)
        if result is None or callee is None:
            return
        if site in self._judged:
            return
        if callee.package not in words.ARRAY_PACKAGES:
            if operation.has_no_effect and not callee.is_bound and not callee.is_module:
                self._of_a_library(operation, result)
        elif (
            result.sort is Sort.GRAD_MODE and callee.is_class and callee.name != "set_grad_enabled"
        ):
            self._grad_mode(site)
        elif result.sort is Sort.ARRAY and result.temporary and not operation.writes:
            self._out_of_place(operation, result)

    def _of_a_library(self, operation: Operation, result: Value) -> None:
        """A function that changed nothing, and gave a new array just like its first argument."""
        site, subject = operation.site, next(iter(operation.arguments), None)
        if subject is None or subject.sort is not Sort.ARRAY or result.sort is not Sort.ARRAY:
            return
        self._judged.add(site)
        if result.allocation is subject.allocation or _form(result)[:3] != _form(subject)[:3]:
            return
        if subject.site.kind is not Kind.NAME or not syntax.used_after(subject.site):
            return
        if not is_run_for_its_own_sake(site):
            fix = kept_result(site, subject, fits=True)
            doubt = "the call may be there for an effect on something else"
            self.report_suspect(site, *_dropped(site, subject.site), fix, doubt)

    def _grad_mode(self, site: Site) -> None:
        self._judged.add(site)
        if is_run_for_its_own_sake(site):
            return
        statement, holder = syntax.around(site)[:2]
        block = next(b for b in vars(holder).values() if isinstance(b, list) and statement in b)
        fix, rest = edits.Fix(f"with {site.text}:"), block[block.index(statement) + 1 :]
        inside = (node for later in rest for node in ast.walk(later))
        texts = [node for node in inside if isinstance(node, ast.Constant | ast.JoinedStr)]
        has_long_texts = any(text.lineno != text.end_lineno for text in texts)  # which would change
        if rest and syntax.is_alone_on_its_lines(site) and not has_long_texts:
            indent = "\t" if site.source.lines[site.line - 1].startswith("\t") else "    "
            span = (*site.span[:2], *span_of(rest[-1])[2:])
            body = site.source.segment((*site.span[2:], *span[2:])).replace("\n", f"\n{indent}")
            fix = fix._replace(
                edits=edits.replace(site, f"with {site.code}:{body}", span=span).edits
            )
        story = [at(site, "dropped", "it takes effect only in a `with` block or as a decorator")]
        self.report(site, f"`{site.text}` does nothing by itself", story, fix)

    def _out_of_place(self, operation: Operation, result: Value) -> None:
        site, name, receiver = operation.site, operation.name, operation.receiver
        subject = next((v for v in operation.inputs[:2] if v.sort is Sort.ARRAY), None)
        if receiver is not None and receiver.type.startswith("_IndexUpdate"):  # x.at[i].set(v)
            indexed = receiver.site.target.target if receiver.site.target else None
            if indexed is not None:
                self._report(site, indexed, edits.replace(site, f"{indexed.code} = {site.code}"))
            return
        if subject is None or result.object_id == subject.object_id or name in words.ALWAYS_COPIES:
            return
        twin = _has_in_place_twin(name, subject)
        if not (
            twin or name in _REARRANGES or (operation.conversions and name in words.CONVERSIONS)
        ):
            return
        if not twin and name in _BRIDGES and _form(result) == _form(subject):
            return  # keeping it would have changed nothing
        shares = any(c.memory is not Memory.COPIED for c in operation.conversions)
        if (
            shares
            and result.layout
            and subject.layout
            and result.layout.library != subject.layout.library
        ):
            return
        root = subject.site
        while root.target is not None and _gives_its_targets_memory(root):
            root = root.target
        self._judged.add(site)
        if root.kind not in (Kind.NAME, Kind.ATTRIBUTE) or is_run_for_its_own_sake(site):
            return
        borrowed = subject.handles()[:1] and subject.handles()[0].site.role is Role.LOOP_VARIABLE
        borrowed = borrowed or (twin and any(s.link is Link.PARAMETER for s in subject.lineage()))
        if root.kind is Kind.NAME and not borrowed and not syntax.used_after(root):
            return
        fits = _form(result)[:3] == _form(subject)[:3]  # an integer cannot hold a quotient
        fix = kept_result(site, subject, fits=fits)
        is_under_no_grad = not result.requires_grad and not operation.conversions
        may_write = not subject.requires_grad or is_under_no_grad
        if twin and subject is receiver and fits and may_write:
            rest = site.code[len(subject.site.code) :].replace(name, f"{name}_", 1)
            fix = edits.replace(site, subject.site.code + rest)
        self._report(site, subject.site, fix)

    def _report(self, site: Site, subject: Site, fix: edits.Fix) -> None:
        self.report(site, *_dropped(site, subject), fix)
