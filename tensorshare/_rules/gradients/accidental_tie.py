"""One layer or parameter was repeated where separate ones were meant."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from ..._fixes import edits
from ..._model import syntax
from ..._model.events import Model, Observation, Repeat
from ..._model.source import Kind, Site, span_of
from ..._report.model import Finding
from ..base import Rule, at, suspect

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
    copy, needs = edits.deep_copy(site, code)
    is_made_here = isinstance(layer, ast.Call)
    if site.kind is Kind.OPERATOR:
        items, count = sorted(site.arguments, key=lambda side: side.kind is not Kind.DISPLAY)
        if len(items.arguments) > 1:
            return advice
        each = f"[{code if is_made_here else copy} for _ in range({count.code})]"
        return edits.replace(site, each, needs="" if is_made_here else needs)
    if is_made_here or site.name == "fromkeys":
        return advice
    return edits.replace(site, copy, needs=needs, span=span_of(layer))


class AccidentalTie(Rule):
    name = "accidental-tie"

    def __init__(self, run: Observation) -> None:
        super().__init__(run)
        self._repeats: dict[Site, Repeat] = {}
        self._tied: dict[Site, tuple[Model, list[str]]] = {}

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

    def _judged(self) -> Iterator[tuple[Finding, str]]:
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

    def conclusions(self) -> Iterator[Finding]:
        return (found for found, doubt in self._judged() if not doubt)

    def suspects(self) -> list[Finding]:
        return [suspect(found, doubt) for found, doubt in self._judged() if doubt]
