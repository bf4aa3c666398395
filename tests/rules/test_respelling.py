"""Another spelling of a program changes no verdict. The variants come from tests/programs."""

import ast
import os
import re

import pytest
from running import ROOT, explain_quickly

RULES = ("write-through", "stale-snapshot")
PROGRAMS = sorted(path for rule in RULES for path in (ROOT / "tests/programs" / rule).glob("*.py"))


def statement(text):
    return ast.parse(text).body[0]


class Renaming(ast.NodeTransformer):
    """Each variable that is only ever assigned: no parameter, import or class attribute."""

    def visit_Module(self, tree):
        nodes = list(ast.walk(tree))
        stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        others = {getattr(n, f, None) for n in nodes for f in ("arg", "attr", "name", "asname")}
        others |= {
            name for n in nodes if isinstance(n, ast.Global | ast.Nonlocal) for name in n.names
        }
        self.names = {name: f"v{number}" for number, name in enumerate(sorted(stored - others))}
        return self.generic_visit(tree)

    def visit_Name(self, node):
        return ast.Name(self.names.get(node.id, node.id), node.ctx)


class Annotating(ast.NodeTransformer):
    def visit_Module(self, tree):
        declared = (n for n in ast.walk(tree) if isinstance(n, ast.Global | ast.Nonlocal))
        self.declared = {name for node in declared for name in node.names}
        return self.generic_visit(tree)

    def visit_Assign(self, node):
        target, *others = node.targets
        if (
            others
            or not isinstance(target, ast.Name | ast.Attribute)
            or ast.unparse(target) in self.declared
        ):
            return node
        return ast.AnnAssign(
            target, ast.Constant("object"), node.value, isinstance(target, ast.Name)
        )


class ExtractingTemporaries(ast.NodeTransformer):
    """What is returned, stored in an attribute or appended gets a name first."""

    def _first(self, node, holder, field):
        value = getattr(holder, field)
        name = f"temporary{node.lineno}"
        setattr(holder, field, ast.Name(name))
        return [statement(f"{name} = {ast.unparse(value)}"), node]

    def visit_Return(self, node):
        return (
            self._first(node, node, "value")
            if isinstance(node.value, ast.Call | ast.BinOp)
            else node
        )

    def visit_Assign(self, node):
        is_stored = isinstance(node.targets[0], ast.Attribute) and isinstance(node.value, ast.Call)
        return self._first(node, node, "value") if is_stored else node

    def visit_Expr(self, node):
        call = node.value
        if getattr(getattr(call, "func", None), "attr", "") != "append" or len(call.args) != 1:
            return node
        name = f"temporary{node.lineno}"
        first = statement(f"{name} = {ast.unparse(call.args[0])}")
        call.args = [ast.Name(name)]
        return [first, node]


class ExtractingHelpers(ast.NodeTransformer):
    """Each function hands its work to another."""

    def visit_Module(self, tree):
        for node in list(tree.body):
            is_plain = isinstance(node, ast.FunctionDef) and not node.decorator_list
            if is_plain and node.args.args and not (node.args.vararg or node.args.kwonlyargs):
                names = ", ".join(argument.arg for argument in node.args.args)
                outer = statement(
                    f"def {node.name}({ast.unparse(node.args)}): return do_{node.name}({names})"
                )
                node.name = f"do_{node.name}"
                tree.body.insert(tree.body.index(node) + 1, outer)
        return tree


class AnotherOperator(ast.NodeTransformer):
    def visit_AugAssign(self, node):
        operand = ast.unparse(node.value)
        if isinstance(node.op, ast.Sub):
            return statement(f"{ast.unparse(node.target)} += -({operand})")
        if isinstance(node.op, ast.Div):
            return statement(f"{ast.unparse(node.target)} *= 1 / ({operand})")
        return node


class AnotherContainer(ast.NodeTransformer):
    def visit_Module(self, tree):
        tree.body.insert(1, statement("class Items(list): pass"))
        return self.generic_visit(tree)

    def visit_List(self, node):
        return node if node.elts else ast.Call(ast.Name("Items"), [], [])

    def visit_Dict(self, node):
        return (
            ast.parse(f"__import__('collections').OrderedDict({ast.unparse(node)})").body[0].value
        )


SPELLINGS = [
    Renaming,
    Annotating,
    ExtractingTemporaries,
    ExtractingHelpers,
    AnotherOperator,
    AnotherContainer,
]


def variants():
    """One spelling for each program, in turn. ALL_SPELLINGS=1 takes every one that changes it."""
    for number, path in enumerate(PROGRAMS):
        head, bug, twin = re.split(r"^# --- .* ---\n", path.read_text(), flags=re.M)
        found = []
        for spelling in SPELLINGS:
            trees = (spelling().visit(ast.parse(head + half)) for half in (bug, twin))
            texts = [ast.unparse(ast.fix_missing_locations(tree)) for tree in trees]
            if (
                texts[0].replace("class Items(list):\n    pass", "").split()
                != ast.unparse(ast.parse(head + bug)).split()
            ):
                found.append(pytest.param(*texts, id=f"{path.stem}-{spelling.__name__}"))
        yield from found if os.environ.get("ALL_SPELLINGS") else [found[number % len(found)]]


@pytest.mark.parametrize(("bug", "twin"), list(variants()))
def test_the_verdicts_stay(bug, twin, tmp_path):
    run = explain_quickly(tmp_path, bug)
    assert run.code or "symptom: True" in run.stdout
    assert len(run.rules) == 1 and run.rules[0] in RULES, run.rules
    run = explain_quickly(tmp_path, twin)
    assert (run.code, run.rules) == (0, [])


STATEFUL = """
import torch
class Counter:
    def __init__({me}):
        {me}.total = torch.zeros(2)
    def tick({me}):
        {me}.total.add_(1)
        return {me}.total
counter = Counter()
seen = []
for step in range(4):
    seen.append(counter.tick(){copy})
print(torch.stack(seen))
"""


@pytest.mark.parametrize("me", ["self", "s", "this"])
@pytest.mark.parametrize(("copy", "rules"), [(".clone()", []), ("", ["stale-snapshot"])])
def test_a_method_may_call_its_object_anything(me, copy, rules, tmp_path):
    program = STATEFUL.format(me=me, copy=copy)
    assert explain_quickly(tmp_path, program).rules == rules


@pytest.mark.parametrize(
    ("definition", "call"),
    [
        ("def centred(scale, cls):\n    x = cls[:]", "centred(2, raw)"),
        ("class Tools:\n  @staticmethod\n  def centred(x, scale):", "Tools.centred(raw, 2)"),
    ],
)
def test_an_ordinary_argument_is_no_receiver(definition, call, tmp_path):
    program = f"""
import numpy as np
{definition}
    x -= x.mean()
    return x * scale
raw = np.arange(4.0)
print({call}, raw.sum())
"""
    assert explain_quickly(tmp_path, program).rules == ["write-through"]
