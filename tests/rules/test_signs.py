"""Each sign alone, on the divergences that a few lines leave behind."""

import itertools

import numpy as np
import pytest
import torch
from recording import recording
from running import ROOT

from tensorshare._rules.aliasing.signs import HARM, INTENT, read

SIGNS = {sign.name: sign for sign in (*HARM, *INTENT)}
CALL = "def {name}({parameters}):\n    {body}\n{name}(a)\na.sum()"
BOX = "class Box: pass\none, two = Box(), Box()\n"


def call(body="x += 1; return x * 2", name="f", parameters="x"):
    return CALL.format(name=name, parameters=parameters, body=body)


def fetching(method):
    return f"""
        class Rows:
            def {method}(self, i):
                row = self.rows[i]
                row += 1
                return row
        rows = Rows()
        rows.rows = np.ones((2, 2))
        for i in range(8):
            rows.{method}(i % 2)
    """


def merging(leave):
    return f"""
        class Box: pass
        def merge(box):
            merged = box.x
            merged += 1
            if merged.max() > 1:
                {leave}
            box.x = merged
        box = Box()
        box.x = a
        try: merge(box)
        except KeyError: pass
        box.x.sum()
    """


def hooked(keep):
    return f"""
        kept = []
        def hook(module, inputs, output):
            {keep}
        model = torch.nn.Sequential(torch.nn.Linear(2, 64), torch.nn.ReLU(inplace=True))
        model[0].register_forward_hook(hook)
        model(torch.ones(2))
        b = a; a += 1; b.sum(); [one.sum() for one in kept]
    """


# A program in which the sign holds, and one nearly like it that diverges without the sign.
CASES = {
    "expected-unchanged": (
        "b = a.copy()\n" + call(name="f_") + "\nassert np.array_equal(a, b)",
        "b = a * 3\n" + call(name="f_") + "\nassert np.array_equal(a, b)",
    ),
    "own-on-another-branch": (
        call("r = x if len('') == 0 else x - 1; r += 1"),
        call("r = x if len('') == 0 else x[:]; r += 1"),
    ),
    "taken-as-two": ("b = a; a += 1; a - b", "b = a; a += 1; b - 1"),
    "restored-onto-itself": ("b = a; a += 1; a[:] = b", "b = a; a += 1; a.copy()[:] = b"),
    "kept-again": (
        "h = []\nfor _ in range(3):\n    a += 1\n    h.append(a)\nnp.stack(h)",
        "h = []\nh.append(a)\na += 1\nnp.stack(h)",
    ),
    "kept-among-copies": (
        "h = [a.copy(), a, a.copy(), a.copy(), a.copy()]; a += 1; np.stack(h)",
        "h = [a * 2, a, a * 2, a * 2, a * 2]; a += 1; np.stack(h)",
    ),
    "fetch-changes-the-store": (fetching("__getitem__"), fetching("advance")),
    "kept-as-the-best": (
        "s, r = 1, 2\nif s < r:\n    b = a\na += 1\nb.sum()",
        "s = 1\nif s:\n    b = a\na += 1\nb.sum()",
    ),
    "both-sides-update": (
        BOX + "one.x = a; two.x = a; one.x += 1; two.x += 1",
        BOX + "one.x = a; two.x = a; one.x += 1; two.x.sum()",
    ),
    "two-entries-in-one": (
        "h = {'x': a, 'y': a}; h['y'][0] = 5; h['x'].sum()",
        "h = {'x': a}; g = {'y': a}; g['y'][0] = 5; h['x'].sum()",
    ),
    "left-half-done": (merging("raise KeyError"), merging("return")),
    "stores-it-back": (call("b = x; b += 1; x[:] = b"), call("b = x; b += 1")),
    "immutable-changed": (
        "import pyarrow\nb = pyarrow.array(a); a += 1; b.sum()",
        "b = np.asarray(a); a += 1; b.sum()",
    ),
    "changed-under-a-second-name": (
        "def f():\n    c = a * 1; b = c; c += 1; b.sum()\nf()",
        "def f():\n    c = a * 1; b = c[:]; c += 1; b.sum()\nf()",
    ),
    "reaches-the-caller": (call(), "b = a; b += 1; a.sum()"),
    "taken-for-a-copy": ("b = np.asarray(a); b += 1; a.sum()", "b = a[1:]; b += 1; a.sum()"),
    "checked-by-a-test": (
        "b = a; b += 1\nassert a.sum() == 6",
        "b = a; b += 1\nassert a.sum() == 3",
    ),
    "declared-in-place": (call(name="f_"), call()),
    "returns-nothing": (call("x += 1"), call()),
    "helps-its-caller": (call("x[0] = 5; return x * 2", "_f"), call(name="_f")),
    "no-other-purpose": ("b = a; b += 1; a.sum()", "b = a; b += 1; b * 2; a.sum()"),
    "fills-a-buffer": (
        "a = np.empty(3)\n" + call("x[:] = 0.375; return x * 2"),
        "a = np.empty(3); a[:] = 1\n" + call("x[:] = 0.375; return x * 2"),
    ),
    "updates-parameters": (
        "w = torch.ones(2, requires_grad=True); v = w.detach(); v += 1; w.sum()",
        "w = torch.ones(2); v = w.detach(); v += 1; w.sum()",
    ),
    "advances-state": (
        BOX + "one.x = np.zeros(3); m = one.x; m += a; one.x.sum()",
        BOX + "one.x = a * 2; m = one.x; m += a; one.x.sum()",
    ),
}


def test_every_sign_has_a_case_and_a_line_in_the_manual():
    manual = (ROOT / "docs/rules.md").read_text()
    assert CASES.keys() == SIGNS.keys()
    assert [name for name in SIGNS if f"`{name}`" not in manual] == []


@pytest.mark.parametrize(
    "program",
    [hooked("kept.append(output)"), "m = np.eye(2); x, y = m.T; m[:, 0] = -y; m[:, 1] = x"],
)
def test_harm_with_no_sign_is_still_a_divergence(program):
    with recording(np=np, torch=torch, a=np.ones(3)) as recorded:
        recorded.run(program)
        assert any(one.allocation.size > 24 for one in recorded.divergences)


def test_there_are_few_signs():
    assert len(SIGNS) <= 24


@pytest.mark.parametrize("holds", [True, False], ids=["holds", "does not"])
@pytest.mark.parametrize("name", CASES)
def test_the_sign(name, holds):
    torch.manual_seed(0)
    with recording(np=np, torch=torch, a=np.ones(3)) as recorded:
        recorded.run(CASES[name][not holds])
        assert recorded.divergences
        assert any(map(SIGNS[name].holds, recorded.divergences)) == holds


@pytest.mark.parametrize(
    ("test", "ending", "is_harm"),
    [
        ("start is None", "pass", True),
        ("not start", "pass", False),  # an option
        ("start != 'copy'", "pass", False),
        ("start is not False", "pass", False),
        ("x is not None", "pass", False),  # an optional output
        ("start is None", "state['r'] = r", False),
    ],
)
def test_a_branch_that_shares_is_blamed_only_if_nothing_says_that_it_should(test, ending, is_harm):
    with recording(a=np.ones(3), state={}) as recorded:
        recorded.run(f"""
            def advance(x, start=None):
                if {test}:
                    r = x
                else:
                    r = x - start
                r += 1
                {ending}
            advance(a)
            a.sum()
        """)
        assert recorded.divergences
        assert bool(recorded.findings) == is_harm


@pytest.mark.parametrize(
    "body", ["x *= 0.5; x += np.ones(3); return x / 2", "x **= 2; x * 2; return x"]
)
def test_a_helper_that_gathers_data_or_hands_its_argument_back_is_meant(body):
    with recording(np=np, a=np.arange(3.0)) as recorded:
        recorded.run(call(body, "_update"))
        assert recorded.divergences
        assert not any(read(one).unanswered for one in recorded.divergences)


@pytest.mark.parametrize("name", ["level", "_level"])
@pytest.mark.parametrize("parameter", ["x", "output"])
@pytest.mark.parametrize("docstring", ["", "'Measured in places with noise.'"])
@pytest.mark.parametrize("result", ["{}**2", "({}**2).mean()"])
@pytest.mark.parametrize("is_used", [True, False])
def test_what_the_writer_does_decides_and_not_its_wording(
    name, parameter, docstring, result, is_used
):
    given = result.format(parameter if is_used else "before")
    with recording(np=np, a=np.arange(3.0)) as recorded:
        recorded.run(f"""
            def {name}({parameter}):
                {docstring}
                before = {parameter} + 0
                {parameter} -= {parameter}.mean()
                return {given}
            {name}(a)
            a.sum()
        """)
        assert any(read(one).unanswered for one in recorded.divergences) == is_used


@pytest.mark.parametrize("library", [np, torch])
@pytest.mark.parametrize("part", ["pass", "part = row[:]; row = part", "row = row.T[:]"])
def test_a_row_may_be_moved_through_a_view(library, part):
    with recording(a=library.arange(16.0).reshape(4, 2, 2)) as recorded:
        recorded.run(f"""
            def extend(m, i):
                row = m[i]
                {part}
                m[i + 1] = row
            for i in range(3):
                extend(a, i)
        """)
        assert recorded.divergences
        assert not recorded.findings


@pytest.mark.parametrize(("library", "copy"), [(np, "a.copy()"), (torch, "a.clone()")])
@pytest.mark.parametrize(("copies", "is_harm"), [("b, b, b", False), ("b, c, e", True)])
def test_a_copy_that_is_held_thrice_is_one_copy(library, copy, copies, is_harm):
    with recording(library=library, a=library.arange(3.0)) as recorded:
        recorded.run(f"""
            b, c, e = {copy}, {copy}, {copy}
            h = [a, {copies}]
            a += 1
            library.stack(h)
        """)
        signs = {sign.name for one in recorded.divergences for sign in read(one).harm}
        assert ("kept-among-copies" in signs) == is_harm


@pytest.mark.parametrize("library", [np, torch])
@pytest.mark.parametrize("place", ["box.count", "box['count']"])
@pytest.mark.parametrize("is_kept", [False, True])
def test_the_setter_of_an_update_keeps_the_new_values(library, place, is_kept):
    with recording(library=library) as recorded:
        recorded.run(f"""
            class Box(dict):
                def __setattr__(self, name, value):
                    fields = self.__dict__
                    fields[name] = value
                def __setitem__(self, name, value):
                    self.last = value
                    dict.__setitem__(self, name, value)
            box, history = Box(), []
            {place} = library.zeros(3)
            for step in range(200):
                is_first = bool({place}.sum() == 0)
                {place} += 1
                history.append({place} if {is_kept} else {place} + 0)
            is_stale = bool((library.stack(history) == 200).all())
        """)
        assert recorded.names["is_stale"] == is_kept
        assert bool(recorded.findings) == is_kept
        if not is_kept and place == "box.count":
            assert not recorded.divergences


@pytest.mark.parametrize(("made", "is_harm"), [("np.empty(3)", False), ("np.ones(3)", True)])
def test_compiled_code_may_fill_empty_memory_for_a_caller(made, is_harm):
    compiled = {}
    exec("def solve(result): result[:] = [0.1, 0.2, 0.3]", compiled)
    with recording(np=np, solve=compiled["solve"]) as recorded:
        recorded.run(f"""
            def slopes(room):
                solve(room)
                return room * 2
            a = {made}
            slopes(a)
            a.sum()
        """)
        assert recorded.divergences
        assert bool(recorded.findings) == is_harm


@pytest.mark.parametrize("function", ["batch_norm", "instance_norm"])
def test_a_helper_may_have_torch_update_running_statistics(function):
    with recording(torch=torch, mean=torch.zeros(2), variance=torch.ones(2)) as recorded:
        recorded.run(f"""
            def normalised(x, m, v):
                y = torch.nn.functional.{function}(x, m, v, None, None, True)
                return y - m.sum()
            normalised(torch.rand(4, 2, 3), mean, variance)
            shift = mean * variance
        """)
        assert recorded.names["mean"].any()
        assert recorded.divergences
        assert not recorded.findings


@pytest.mark.parametrize("name", ["batch_norm", "whiten"])
def test_a_function_is_not_excused_for_having_the_name_of_one_of_torchs(name):
    library = {"__name__": "library"}
    exec(f"def {name}(x): x -= x.mean()", library)
    with recording(raw=torch.arange(4.0), **{name: library[name]}) as recorded:
        recorded.run(f"""
            def prepared(x):
                {name}(x)
                return x * 2
            prepared(raw)
            tripled = raw * 3
        """)
        assert recorded.names["raw"].sum() == 0
        assert recorded.findings


@pytest.mark.parametrize(
    ("body", "argument"),
    [
        ("for _ in range(3): x += data\n    return x * 2", "blank"),  # it only starts there
        ("x += data\n    return x", "blank"),  # it passes for a result
        ("x += data\n    return x * 2", "blank[:]"),  # a slice passes for a copy
        ("y = x\n    y += data\n    return y * 2", "blank"),
        ("x[: len(data) - i] = data[i:]\n    return x * 2", "blank"),  # an old row shows
        ("x[i] = 5\n    return x", "data"),
        ("x += data\n    return x * 2", "ones"),  # it had values to lose
        ("x += data\n    return x * 2", "filled"),
    ],
)
def test_a_write_to_a_blank_argument_is_told(body, argument):
    with recording(np=np, data=np.arange(3.0)) as recorded:
        recorded.run("blank = np.zeros(3); ones = np.ones(3)")
        recorded.run("filled = np.zeros(3); filled[1:] = 2")
        recorded.run(f"def f(x, i):\n    {body}\nfor i in range(3): r = f({argument}, i) * 2")
        recorded.run("blank.sum(), data.sum()")
        assert [finding["rule"] for finding in recorded.findings] == ["write-through"]


def test_one_entry_that_is_reached_by_two_ways_is_not_two():
    with recording(np=np, chain=itertools.chain) as recorded:
        recorded.run("""
            batch = {"x": np.zeros(3)}
            def with_nothing(held): return held, None
            pair = with_nothing(batch)
            for value in chain(batch.values()):
                value[0] = 5
            batch["x"].sum()
        """)
        assert recorded.divergences
        assert not recorded.findings


@pytest.mark.parametrize(("body", "is_read"), [('"A hook."', False), ("return x.sum()", True)])
def test_a_function_with_nothing_but_a_docstring_reads_nothing(body, is_read):
    with recording(np=np) as recorded:
        recorded.run(f"def hook(x): {body}\na = np.zeros(3); b = a; b += 1; hook(a)")
        assert bool(recorded.divergences) == is_read
