"""What `audit` lists, against what the functions really do."""

import json
import random
import textwrap

import pytest
from running import audit_quickly, python_quickly, tool, tool_quickly, write

HEAD = "import numpy as np, torch\n"


def effects_of(folder, text, *options):
    run = audit_quickly(folder, HEAD + textwrap.dedent(text), *options)
    assert run.code == 0, run.stderr
    return {(row["function"], row["effect"], row["subject"]): row for row in run.report["effects"]}


def test_each_kind_of_effect_and_its_innocent_twin(tmp_path):
    found = effects_of(
        tmp_path,
        """
        CACHE = {}
        def writes(x): np.negative(x, out=x)
        def sorts_natively(x): return float(np.median(x, overwrite_input=True))
        def restores(x):
            x += 1
            x -= 1
        def views(x): return {"part": [x[1:]]}
        def copies(x): return x[[0, 1]]
        def caches(x): CACHE["x"] = x
        def caches_a_copy(x): CACHE["y"] = x.copy()
        def cached(): return CACHE["y"]
        def gathers(x, into): into.append(x)
        def cuts(t): return torch.from_numpy(t.detach().numpy() * 2)
        def scores(t): return t.sum().item()
        def flows(t): return t.detach() * t
        def counts(t): return t.argmax()
        class Holder:
            def __init__(self, x): self.x = x
            def borrow(self, x):
                self.lent = x
                self.lent = None
            def own(self): return self.x
            def safe(self): return self.x.copy()
            def advance(self):
                self.x += 1
                return self
        for f in (writes, sorts_natively, restores, views, copies, caches, caches_a_copy):
            given = np.array([3.0, 1.0, 2.0])
            f(given)
        cached(), gathers(given, [])
        for f in (cuts, scores, flows, counts):
            f(torch.ones(2, requires_grad=True))
        with torch.no_grad():
            flows(torch.ones(2, requires_grad=True))
        holder = Holder(np.ones(2))
        holder.borrow(np.ones(2)), holder.own(), holder.safe(), holder.advance()
        """,
    )
    assert set(found) == {
        ("writes", "changes", "x"),
        ("sorts_natively", "changes", "x"),
        ("views", "returns-alias", "x"),
        ("caches", "keeps", "x"),
        ("cached", "returns-state", "CACHE"),
        ("gathers", "keeps", "x"),
        ("gathers", "changes", "into"),
        ("cuts", "cuts", "t"),
        ("scores", "cuts", "t"),
        ("Holder.__init__", "keeps", "x"),
        ("Holder.own", "returns-state", "self.x"),
    }
    assert found["Holder.__init__", "keeps", "x"]["holders"] == ["self.x"]


def test_arrays_inside_objects_and_containers_count(tmp_path):
    found = effects_of(
        tmp_path,
        """
        import dataclasses, scipy.sparse
        @dataclasses.dataclass
        class Sample:
            image: object
        def in_a_record(sample): sample.image[0] = 0
        def in_a_dict(batch): batch["x"] = batch["x"] * 2
        def in_a_new_dict(batch):
            batch = dict(batch)
            batch["x"] = batch["x"] * 2
        def in_a_list(*rows): rows[0][1].mul_(2)
        def by_keyword(**options): options.pop("w").fill(7)
        def in_a_model(model): torch.nn.init.zeros_(model.weight)
        def in_a_library(matrix): matrix.data *= 2
        in_a_record(Sample(np.ones(2)))
        in_a_dict({"x": np.ones(2)}), in_a_new_dict({"x": np.ones(2)})
        in_a_list([0, torch.ones(2)]), in_a_model(torch.nn.Linear(2, 2))
        w = np.ones(2)
        by_keyword(w=w), in_a_library(scipy.sparse.csr_array(np.eye(2)))
        """,
    )
    assert {key[::2]: row.get("parts") for key, row in found.items()} == {
        ("in_a_record", "sample"): [".image"],
        ("in_a_dict", "batch"): ["['x']"],
        ("in_a_list", "rows"): ["[*]"],
        ("by_keyword", "w"): None,
        ("in_a_model", "model"): [".weight"],
        ("in_a_library", "matrix"): [".data"],
    }


@pytest.mark.parametrize(
    ("body", "calls", "when"),
    [
        (
            "x = np.asarray(x, float); x += 1",
            "f(a), f([1.0])",
            "when it is float64, and not when it is a list",
        ),
        (
            "x = np.ascontiguousarray(x); x += 1",
            "f(a), f(a.T)",
            "when it is contiguous, and not when it is in Fortran order",
        ),
        (
            "x = x * 2 if mode == 'safe' else x; x += 1",
            "f(a, 'safe'), f(a, 'secret')",
            "when `mode` is another string, and not when it is 'safe'",
        ),
        (
            "x = np.asarray(x if mode else np.copy(x)); x += 1",
            "f(a, True), f([1.0], True), f(a, False)",
            "except when it is a list, or `mode` is False",
        ),
        ("x[x < 0] = 0", "f(a), f(-a)", "in some calls"),
        ("x += 1", "f(a), f(a.T), f(1.0)", None),
    ],
)
def test_it_says_when(body, calls, when, tmp_path):
    found = effects_of(tmp_path, f"def f(x, mode=None): {body}\na = np.ones((2, 3))\n{calls}")
    assert found["f", "changes", "x"].get("when") == when
    assert "secret" not in json.dumps(found["f", "changes", "x"])


def test_a_rare_call_and_a_rare_branch_are_found_in_a_long_loop(tmp_path):
    found = effects_of(
        tmp_path,
        """
        def odd_call(x): return np.asarray(x, float)
        def odd_branch(x, step):
            if step == 7777:
                x[0] = 5
        def odd_item(batch, step):
            if step == 7777:
                batch["x"][0] = 6
        whole, real = np.arange(3), np.ones(3)
        for step in range(10_000):
            odd_call(real if step == 7001 else whole)
            odd_branch(real, step)
            odd_item({"x": real}, step)
        """,
    )
    assert set(found) == {
        ("odd_call", "returns-alias", "x"),
        ("odd_branch", "changes", "x"),
        ("odd_item", "changes", "batch"),
    }


def test_one_element_of_a_large_array(tmp_path):
    text = "def f(x): x[123_457] = 2\ndef g(x): x[123_457] + 2\na = np.ones(10**6)\nf(a), g(a)"
    assert set(effects_of(tmp_path, text)) == {("f", "changes", "x")}


@pytest.mark.parametrize("rows", [3, 100_000])
def test_a_table_of_several_dtypes(rows, tmp_path):
    text = f"""
        import pandas as pd
        def scales(table): table.loc[:, "a"] = table["a"] * 2
        def adds(table): table["c"] = 1
        def reads(table): return table[["a"]]
        for f in (scales, adds, reads):
            f(pd.DataFrame({{"a": np.ones({rows}), "b": np.arange({rows})}}))
    """
    assert {key[:2] for key in effects_of(tmp_path, text)} == {
        ("scales", "changes"),
        ("adds", "changes"),
    }


def test_what_the_caller_of_a_generator_does_is_not_the_generators(tmp_path):
    found = effects_of(
        tmp_path,
        """
        def sums(x):
            for _ in range(3):
                yield x.sum()
        def late(x):
            yield 0
            x += 1
        a = np.ones(2)
        for _ in sums(a):
            a += 1
        list(late(a))
        """,
    )
    assert set(found) == {("late", "changes", "x")}


def test_a_result_at_the_address_of_a_dead_argument_is_no_alias(tmp_path):
    text = """
        def f(x):
            place = x.ctypes.data
            del x
            y = np.zeros(3)
            print(y.ctypes.data == place)
            return y
        for _ in range(5):
            f(np.ones(3))
    """
    run = audit_quickly(tmp_path, HEAD + textwrap.dedent(text))
    assert "True" in run.stdout
    assert run.report["effects"] == []


def test_what_is_declared_is_marked(tmp_path):
    found = effects_of(
        tmp_path,
        '''
        def scale_(x): x *= 2
        def told(x):
            """Doubles it in place."""
            x *= 2
        def denied(x):
            """It does not work in place."""
            x *= 2
        def into(out): out[:] = 7
        def asked(x, copy=True):
            x = x.copy() if copy else x
            x *= 2
        def ignores(x, copy=True): x *= 2
        class Step:
            def __init__(self, inplace): self.inplace = inplace
            def __call__(self, x): return x.__imul__(2).sum() if self.inplace else 0
        a = np.ones(2)
        scale_(a), told(a), denied(a), into(a), asked(a), asked(a, False)
        ignores(a), ignores(a, False), Step(False)(a), Step(True)(a)
        ''',
    )
    assert {key[0]: row.get("option") or row.get("declared") for key, row in found.items()} == {
        "scale_": "its name",
        "told": "its docstring",
        "denied": None,
        "into": "its name",
        "asked": "copy=False",
        "ignores": None,
        "Step.__call__": "self.inplace=True",
    }


def test_the_table_leads_with_public_functions_that_do_it_sometimes(tmp_path):
    write(tmp_path, "from ._impl import always, centre, idle, Scaler", "lib/__init__.py")
    library = """
        import numpy as np
        def always(x): return x
        def helper(x):
            x = np.asarray(x, float)
            x -= 1
        def centre(x): helper(x)
        def idle(x): return x
        def unexported(x): return x
        class _Base:
            def fit(self, x): self.x = x
            def abstract(self): raise NotImplementedError
        class Scaler(_Base): pass
    """
    write(tmp_path, library, "lib/_impl.py")
    write(
        tmp_path,
        "import lib, numpy\na = numpy.ones(2)\nlib.always(a), lib.centre(a), lib.centre([1])",
    )
    lines = [
        " ".join(line.split()) for line in tool(tmp_path, "audit", "program.py").stderr.split("\n")
    ]
    when = "changes `x` when it is float64, and not when it is a list"
    assert [line for line in lines if line][:9] == [
        "public, and only sometimes: the likeliest bugs",
        f"centre lib/_impl.py:6 {when}",
        "public, in every call",
        "always lib/_impl.py:2 returns memory of `x`",
        "private",
        f"helper lib/_impl.py:3 {when}",
        '("when" is what told the calls of this run apart, and need not be the cause.)',
        "2 public functions never ran",
        "lib/_impl.py: _Base.fit, idle",
    ]


def test_a_function_that_its_package_loads_on_demand_is_public(tmp_path):
    package = """
        import importlib
        __all__ = ["same"]
        def __getattr__(name): return getattr(importlib.import_module("lib._impl"), name)
    """
    write(tmp_path, package, "lib/__init__.py")
    write(tmp_path, "def same(x): return other(x)\ndef other(x): return x", "lib/_impl.py")
    found = effects_of(tmp_path, "import lib\nlib.same(np.ones(1))")
    assert {key[0]: row["public"] for key, row in found.items()} == {"same": True, "other": False}


def test_tests_and_generated_files_are_left_out(tmp_path):
    project = tmp_path / "project"
    write(project, "def helper(x): return x", "tests/helpers.py")
    text = """
        import pathlib, sys
        pathlib.Path("../made.py").write_text("def generated(x): return x")
        sys.path += ["..", "tests"]
        import helpers, made
        def own(x): return x
        own(made.generated(helpers.helper(np.ones(1))))
    """
    assert set(effects_of(project, text)) == {("own", "returns-alias", "x")}


def test_a_traced_call_does_not_count_as_sparing(tmp_path):
    text = "def same(x): return x[:]\nsame(torch.ones(1))\ntorch.jit.trace(same, torch.ones(1))"
    assert "when" not in effects_of(tmp_path, text)["same", "returns-alias", "x"]


def test_compiled_and_pickled_functions_still_run(tmp_path):
    text = """
        import marshal, types, torch
        def double(x): return x * 2
        copy = types.FunctionType(marshal.loads(marshal.dumps(double.__code__)), {})
        print(copy(2), torch.compile(double, backend="eager", fullgraph=True)(torch.ones(1)))
    """
    assert audit_quickly(tmp_path, text).stdout == "4 tensor([2.])\n"


STEPS = [
    "x = x.copy()",
    "x = np.asarray(x, float)",
    "x = x.reshape(-1)",
    "x = x[::2]",
    "x = x.T",
    "x = x + 1",
    "x += 1",
    "x[0] = 50",
    "x = torch.from_numpy(x).numpy()",
    "self.kept = x",
    "self.kept = None",
    "x = self.own",
]
GIVEN = ["np.ones((4, 4))", "np.ones((4, 4), int)", "np.ones((4, 8))[:, ::2]"]
TRUTH = """
for cls, make in cases:
    for effect in ("changes", "returns-alias", "keeps", "returns-state"):
        holder, given = cls(), make()
        before = given.copy()
        result = holder.f(given)
        reached = {"returns-alias": result, "keeps": holder.kept}.get(effect)
        if effect == "changes":
            has_it = (given != before).any()
        elif effect == "returns-state":
            result[...] = -7
            state = [one for one in (holder.own, holder.kept) if one is not None]
            has_it = -7 not in given and any(-7 in one for one in state)
        else:
            given[...] = -7
            has_it = reached is not None and -7 in reached
        if has_it:
            print(cls.__name__ + ".f", effect)
"""


@pytest.mark.parametrize("seed", range(3))
def test_random_methods_against_really_writing(seed, tmp_path):
    rng = random.Random(seed)
    text = HEAD + "cases = []\n"
    for number in range(60):
        body = "; ".join(rng.choices(STEPS, k=rng.randint(1, 4)))
        text += f"class C{number}:\n"
        text += "    def __init__(self): self.own, self.kept = np.ones((4, 4)), None\n"
        text += f"    def f(self, x): {body}; return x\n"
        text += f"cases.append((C{number}, lambda: {rng.choice(GIVEN)}))\n"
    truth = set(python_quickly(tmp_path, text + TRUTH).stdout.split("\n")) - {""}
    report = audit_quickly(tmp_path, text + TRUTH).report
    assert len(truth) > 30
    assert {f"{row['function']} {row['effect']}" for row in report["effects"]} == truth


CLASS = """
    class Scaler:
        def __init__(self, w): self.w = np.asarray(w)
        def __repr__(self): return "Scaler"
        def apply(self, x):
            x = np.asarray(x, float)
            x *= self.w
            return x
        @property
        def weights(self): return self.w
        @staticmethod
        def score(t): return t.detach().sum()
        def size(self): return 2
    scaler = Scaler(np.full(2, 2.0))
    Scaler([1.0]), scaler.apply(np.ones(2)), scaler.apply([1, 1]), scaler.weights, scaler.size()
    scaler.score(torch.ones(1, requires_grad=True))
"""


def test_a_decorated_class_tells_the_same_facts(tmp_path):
    audited = effects_of(tmp_path, CLASS)
    printing = """
        methods = Scaler.__init__, Scaler.apply, Scaler.weights.fget, Scaler.score, Scaler.size
        print(json.dumps([row for method in methods for row in method.explanation.effects]))
    """
    head = HEAD + "import json, tensorshare\n@tensorshare.explain"
    run = python_quickly(tmp_path, head + textwrap.dedent(CLASS) + textwrap.dedent(printing))
    decorated = {(r["function"], r["effect"], r["subject"]): r for r in json.loads(run.stdout)}
    for row in decorated.values():
        del row["line"]
    assert decorated == audited
    assert len(audited) == 5
    assert "so far it returns its own `self.w`" in run.stderr
    assert "Scaler.size" not in run.stderr


def test_saved_audits_merge_and_print(tmp_path):
    library = HEAD + "def f(x): x += 1\ndef g(x): return x\ndef h(x): return x\na = np.ones(1)\n"
    audit_quickly(tmp_path, library + "f(a)", output="one.json")
    audit_quickly(tmp_path, library + "g(a)", output="two.json")
    shown = " ".join(tool_quickly(tmp_path, "report", "one.json", "two.json").stdout.split())
    assert "f program.py changes `x` g program.py returns memory of `x`" in shown
    assert "1 public function never ran program.py: h" in shown


def test_a_saved_audit_names_an_installed_file_from_its_package_on(tmp_path):
    program = HEAD + "def f(x): x += 1\nf(np.ones(1))"
    audit_quickly(tmp_path, program, output="saved.json")
    saved = tmp_path / "saved.json"
    installed = '"/opt/environment/lib/python3.11/site-packages/signals/filters.py"'
    saved.write_text(saved.read_text().replace('"program.py"', installed))
    assert (
        "f  signals/filters.py  changes `x`" in tool_quickly(tmp_path, "report", saved.name).stdout
    )
