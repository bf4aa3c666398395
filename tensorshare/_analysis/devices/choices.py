"""Whether the device that an expression names would be a GPU on a machine that has one.

On a CPU, `"cuda" if torch.cuda.is_available() else "cpu"` and `"cpu"` are the same string, so the
value cannot tell. The text can. A name is followed to what its file assigns to it, a parameter to
what the file's calls pass, and an attribute to whatever is stored under that name, argparse's
options among them. If one of those speaks of an accelerator, the device is chosen. If all of them
spell the CPU, it is the host. In any other case nothing is known.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from ..._model import syntax
from ..._model.source import Site, Source
from ..._trace.references import Place

MAX_STEPS = 8  # from one name to the next
_ACCELERATOR = re.compile(r"(cuda|mps|xpu)(:.*)?")
_HOST = re.compile(r"cpu(:\d+)?")
_ONLY_ON_A_GPU = re.compile(r"\.cuda\(|\bset_default_tensor_type\(|\bcuda\.\w+Tensor\b")
_ASKS_THE_MACHINE = frozenset(("is_available", "current_accelerator", "device_count"))


@lru_cache(maxsize=4096)
def place_named_at(site: Site) -> Place:
    node = syntax.tree_of(site.source).by_span.get(site.span)
    return Place.UNKNOWN if node is None else _choices_in(site.source).of(node, MAX_STEPS)


@lru_cache(maxsize=4096)
def place_assigned_at(call: Site) -> Place:
    """For `torch.device(...)`, which may be one of several branches that set one variable."""
    tree = syntax.tree_of(call.source)
    node = tree.by_span.get(call.span)
    if node is None:
        return Place.UNKNOWN
    while isinstance(tree.parents[node], ast.IfExp):
        node = tree.parents[node]
    statement = tree.parents[node]
    choices = _choices_in(call.source)
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        node = _targets(statement)[0]
    elif isinstance(statement, ast.Return):
        return choices.of_results(tree.scope_of(statement), MAX_STEPS)
    return choices.of(node, MAX_STEPS)


@lru_cache(maxsize=256)
def has_moves_that_did_not_run(source: Source) -> bool:
    """As `if use_gpu: x = x.cuda()`, after which a tensor may lie anywhere."""
    return _ONLY_ON_A_GPU.search(source.text) is not None


@lru_cache(maxsize=16)
def _choices_in(source: Source) -> _Choices:
    return _Choices(syntax.tree_of(source))


def _targets(statement: ast.Assign | ast.AnnAssign) -> list[ast.expr]:
    return statement.targets if isinstance(statement, ast.Assign) else [statement.target]


def _either(places: Iterable[Place]) -> Place:
    """Of the branches of one choice. One that names an accelerator is the branch for a GPU."""
    found = set(places)
    if Place.DEVICE in found:
        return Place.DEVICE
    return Place.HOST if found == {Place.HOST} else Place.UNKNOWN


def _each(places: Iterable[Place]) -> Place:
    """Of separate uses, which must agree."""
    found = set(places)
    return found.pop() if len(found) == 1 else Place.UNKNOWN


class _Choices:
    """What one file stores under each name. None stands for a value that the text does not show."""

    def __init__(self, tree: syntax.Tree) -> None:
        self._tree = tree
        self._variables: defaultdict[tuple[ast.AST, str], list[ast.AST | None]] = defaultdict(list)
        self._attributes: defaultdict[str, list[ast.AST | None]] = defaultdict(list)
        self._calls: defaultdict[str, list[ast.Call]] = defaultdict(list)
        self._functions: defaultdict[str, list[ast.AST]] = defaultdict(list)
        for node, parent in tree.parents.items():
            self._note(node, parent)

    def _note(self, node: ast.AST, parent: ast.AST) -> None:
        if isinstance(node, ast.Call):
            self._calls[syntax.name_of(node.func)].append(node)
            self._note_option(node)
        elif isinstance(node, syntax.FUNCTIONS):
            self._functions[node.name].append(node)
        elif isinstance(node, ast.arg):
            self._variables[self._tree.scope_of(node), node.arg].append(node)
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
            value = parent.value if isinstance(parent, ast.Assign | ast.AnnAssign) else None
            scope = self._tree.scope_of(node)
            if isinstance(node, ast.Attribute):
                self._attributes[node.attr].append(value)
            elif isinstance(scope, ast.ClassDef):
                self._attributes[node.id].append(value)
            else:
                self._variables[scope, node.id].append(value)

    def _note_option(self, call: ast.Call) -> None:
        """A default of "cpu" is there to be overridden, so it says nothing."""
        if syntax.name_of(call.func) != "add_argument":
            return
        default = next((one.value for one in call.keywords if one.arg == "default"), None)
        is_plain = isinstance(default, ast.Constant) and _HOST.fullmatch(str(default.value))
        for flag in call.args:
            name = str(getattr(flag, "value", "")).lstrip("-").replace("-", "_")
            self._attributes[name].append(None if is_plain else default)

    def of(self, node: ast.AST | None, steps: int) -> Place:
        if node is None or not steps:
            return Place.UNKNOWN
        match node:
            case ast.Constant(value=str(text)) if _HOST.fullmatch(text):
                return Place.HOST
            case ast.Constant(value=str(text)) if _ACCELERATOR.fullmatch(text):
                return Place.DEVICE
            case ast.JoinedStr(values=[first, *_]):
                return self.of(first, steps)
            case ast.IfExp(test=test) if syntax.words_in(test) & _ASKS_THE_MACHINE:
                return Place.DEVICE
            case ast.IfExp(body=body, orelse=orelse):
                return _either(self.of(option, steps) for option in (body, orelse))
            case ast.BoolOp(values=options):
                return _either(self.of(option, steps) for option in options)
            case ast.Call():
                return self._of_call(node, steps - 1)
            case ast.Name():
                return self._of_variable(node, steps - 1)
            case ast.arg():
                return self._of_parameter(node, steps - 1)
            case ast.Attribute(attr=name):
                return self._of_attribute(name, steps - 1)
        return Place.UNKNOWN

    def _of_call(self, call: ast.Call, steps: int) -> Place:
        name = syntax.name_of(call.func)
        if name in ("device", "str") and call.args:
            return self.of(call.args[0], steps)
        if name in _ASKS_THE_MACHINE:
            return Place.DEVICE
        return _each(self.of_results(function, steps) for function in self._functions.get(name, ()))

    def of_results(self, function: ast.AST, steps: int) -> Place:
        returns = (node for node in ast.walk(function) if isinstance(node, ast.Return))
        return _either(self.of(one.value, steps) for one in returns)

    def _of_variable(self, name: ast.Name, steps: int) -> Place:
        for scope in self._tree.ancestors(name):
            values = self._variables.get((scope, name.id))
            if values:
                return _either(self.of(value, steps) for value in values)
        return Place.UNKNOWN

    def _of_attribute(self, name: str, steps: int) -> Place:
        """Those of several objects go by one name, so only the stores of one scope are a choice."""
        by_scope: defaultdict[ast.AST | None, list[Place]] = defaultdict(list)
        for value in self._attributes.get(name, ()):
            is_passed_on = isinstance(value, ast.Attribute) and value.attr == name
            if not is_passed_on:
                by_scope[value and self._tree.scope_of(value)].append(self.of(value, steps))
        return _each(map(_either, by_scope.values()))

    def _of_parameter(self, parameter: ast.arg, steps: int) -> Place:
        function = self._tree.scope_of(parameter)
        if not isinstance(function, syntax.FUNCTIONS):
            return Place.UNKNOWN
        owner = self._tree.parents[function]
        is_method = isinstance(owner, ast.ClassDef)
        name = getattr(owner, "name", "") if function.name == "__init__" else function.name
        positional = [*function.args.posonlyargs, *function.args.args][is_method:]
        default = syntax.default_in(function.args, parameter)
        given = []
        for call in self._calls.get(name, ()):
            arguments = dict(zip((one.arg for one in positional), call.args, strict=False))
            arguments |= {keyword.arg or "**": keyword.value for keyword in call.keywords}
            is_spread = "**" in arguments or any(isinstance(a, ast.Starred) for a in call.args)
            given.append(arguments.get(parameter.arg, None if is_spread else default))
        return _each(self.of(argument, steps) for argument in given)
