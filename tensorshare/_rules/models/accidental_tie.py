"""One model, layer or parameter stands where separate ones were meant."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ..._fixes import edits
from ..._model import syntax
from ..._model.source import Kind, Site, span_of
from ..._report.model import Finding
from ..._trace.events import Crash, Leak, Observation, Operation, Rebinding, Repeat, SharedLayer
from ..._trace.parameters import Model
from ..._trace.references import Reference
from ..base import Judged, Rule, at, suspect
from . import borrowing, in_common
from .twins import Twin, Twins

_SHARING = re.compile(r"shar(?:e|ing)|(?<![a-z])t(?:ie[ds]?|ying)(?![a-z])|reus|recurren", re.I)
_OUR_NAMES = re.compile("tensorshare|accidental-tie")  # to name the rule is to state no intent
COMMENT_LINES = 3


def _said_to_be_shared(site: Site) -> bool:
    """In the statement, a comment above it, a condition around it, or its function or class."""
    first, _, last, _ = site.statement
    said = site.source.lines[max(first - 1 - COMMENT_LINES, 0) : last]
    tree = syntax.tree_of(site.source)
    for node in tree.ancestors(tree.by_span.get(site.span)):
        if isinstance(node, ast.If | ast.IfExp):
            said.append(ast.unparse(node.test))
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            said += [re.sub("(?=[A-Z])", " ", node.name), ast.get_docstring(node) or ""]
    return any(_SHARING.search(_OUR_NAMES.sub("", text)) for text in said)


def _repeated(site: Site) -> ast.expr | None:
    """The expression for the one layer."""
    node = syntax.tree_of(site.source).by_span.get(site.span)
    if isinstance(node, ast.BinOp):
        lists = (side for side in (node.left, node.right) if isinstance(side, ast.List | ast.Tuple))
        return next((side.elts[0] for side in lists if side.elts), None)
    if isinstance(node, ast.Call):
        return node.args[-1] if node.args else None
    return getattr(node, "elt", None) or getattr(node, "value", None)


def _fix(site: Site, layer: ast.expr | None) -> edits.Fix:
    advice = edits.Fix("make a new layer for each entry, or a copy.deepcopy of it")
    if layer is None:
        return advice
    code = site.source.segment(span_of(layer))
    copy = edits.deep_copy(site, code)
    is_made_here = isinstance(layer, ast.Call)
    if site.seen.refuses_deep_copy and not is_made_here:
        return edits.Fix("make a new layer for each entry")
    if site.kind is Kind.OPERATOR:
        items, count = sorted(site.arguments, key=lambda side: side.kind is not Kind.DISPLAY)
        if len(items.arguments) > 1:
            return advice
        each = f"[{code if is_made_here else copy} for _ in range({count.code})]"
        return edits.replace(site, each)
    if is_made_here or site.name == "fromkeys":
        return advice
    return edits.replace(site, copy, span=span_of(layer))


class AccidentalTie(Rule):
    name = "accidental-tie"

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._repeats: dict[Site, Repeat] = {}
        self._tied: dict[Site, tuple[Model, list[str]]] = {}
        self._twins = Twins()
        self._layers: dict[frozenset[int], SharedLayer] = {}
        self._leaks: dict[int, Leak] = {}  # by the copy's id
        self._borrowed: dict[Site, tuple[Reference, Site]] = {}

    def rebinding(self, rebinding: Rebinding) -> None:
        self._report_twin(self._twins.rebinding(rebinding))

    def _report_twin(self, twin: Twin | None) -> None:
        if twin is not None:
            self.report(twin.fork.site, twin.message, twin.story, twin.fork.fix)

    def leak(self, leak: Leak) -> None:
        if leak.copy not in self._leaks or leak.is_called:
            self._leaks[leak.copy] = leak

    def operation(self, operation: Operation) -> None:
        self._report_twin(self._twins.operation(operation))
        for parameter in borrowing.trained_parameters(operation):
            self._borrowed[parameter.site] = parameter, operation.site
        receiver, callee = operation.receiver, operation.callee
        leak = self._leaks.get(receiver.object_id) if receiver else None
        if leak is not None and leak.is_called and callee is not None and callee.is_module:
            note = f"its `{leak.path}` is the original's function, which holds `{leak.held}`"
            story = [at(leak.site, "copied", note), at(operation.site, "called")]
            message = f"the copy still computes with the weights of `{leak.original}`"
            fix = edits.Fix(f"make `{leak.path}` a method or a module: deepcopy copies no function")
            self.report(leak.site, message, story, fix)

    def _lent_again(self) -> Iterator[Finding]:
        for site, (parameter, optimizer) in self._borrowed.items():
            call = parameter.call.site if parameter.call else None
            if call is not None and (self.offers_alternatives or self.sampler.executions(site) > 1):
                story = [at(call, "passed"), at(site, "received"), at(optimizer, "trained")]
                message = f"`{site.function}` trains its caller's own model"
                found = self.finding(site, message, story, borrowing.own_copy(parameter))
                yield suspect(found, "training a model in place is often meant")

    def repeat(self, repeat: Repeat) -> None:
        self._repeats[repeat.site] = repeat

    def model(self, model: Model) -> None:
        identities = [slot.identity for slot in model.parameters.values()]
        for site, repeat in self._repeats.items():
            tied = next((one for one in identities if one in repeat.identities), None)
            paths = [path for path, slot in model.parameters.items() if slot.identity == tied]
            if len(paths) > 1:
                self._tied[site] = model, paths
            elif paths:
                self._tied.pop(site, None)  # its entries have since been replaced by copies

    def shared_layer(self, shared: SharedLayer) -> None:
        self._layers.setdefault(frozenset(shared.paths), shared)

    def crash(self, crash: Crash) -> None:
        if "Some tensors share memory" in crash.message or "shared tensors" in crash.message:
            told = in_common.refused_by_safetensors(self.run.ledger(), crash)
            if told is not None:
                self.report(*told)

    def judged(self) -> Iterator[Judged]:
        ledger = self.run.ledger()
        yield from self._repeated_layers()
        yield from in_common.optimizer_state(self, ledger)
        for found, site in in_common.stepped_twice(self, ledger):
            yield found, "the code around it speaks of sharing" if _said_to_be_shared(site) else ""
        for shared in self._layers.values():
            yield from in_common.layer_of_a_copy(self, ledger, shared)

    def _repeated_layers(self) -> Iterator[Judged]:
        for site, (model, paths) in self._tied.items():
            layer = _repeated(site)
            note = f"`{paths[0]}` and `{paths[1]}` are one tensor"
            message = f"one layer stands in {len(paths)} places of `{model.name}`"
            found = self.finding(site, message, [at(site, "repeated", note)], _fix(site, layer))
            if _said_to_be_shared(site):
                yield found, "the code around it speaks of sharing"
            elif isinstance(layer, ast.Attribute):
                yield found, "the layer is an attribute in its own right"
            else:
                yield found, ""

    def suspects(self) -> list[Finding]:
        return [*super().suspects(), *self._lent_again()]
