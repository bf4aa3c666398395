"""A fix runs and cures whatever else its file holds. The truth is a program that is right."""

import pytest
from running import explain_quickly, with_edits

HISTORY = """
def collect({parameters}):
    state, history = np.zeros(2), []
    for step in range(3):
        state += 1
        history.append({{"state": state}})
    return np.stack([entry["state"] for entry in history]).sum()
print(collect(), __doc__)
"""
NUMPY = "import numpy as np\n"
SURROUNDINGS = {
    "a star that has a copy": ("from numpy import *\n" + NUMPY, "", "print(copy([1]))"),
    "a star after the import": ("import copy\nfrom numpy import *\n" + NUMPY, "", ""),
    "a star before the import": ("from numpy import *\nimport copy\n" + NUMPY, "", ""),
    "a star, and the import below": ("from numpy import *\n" + NUMPY, "", "import copy"),
    "the import below": (NUMPY, "", "import copy"),
    "deepcopy imported below": (NUMPY, "", "from copy import deepcopy"),
    "an import that does not run": (NUMPY + "if False:\n    import copy\n", "", ""),
    "an import in another function": (NUMPY + "def other():\n    import copy\n", "", ""),
    "an import that is deleted": ("import copy\ndel copy\n" + NUMPY, "", ""),
    "another module as copy": ("import shutil as copy\n" + NUMPY, "", "print(copy.__name__)"),
    "a parameter": ("import copy\n" + NUMPY, "copy=True", ""),
    "both names taken": (NUMPY + "class deepcopy: pass\n", "copy=True", "print(deepcopy.__name__)"),
    "a future on the docstring's line": (
        '"Doc."; from __future__ import annotations; ' + NUMPY,
        "",
        "",
    ),
    "code on the docstring's line": ('"Doc."; ' + NUMPY, "", ""),
    "a decorator first": ("@(lambda f: f)\ndef other(): pass\n" + NUMPY, "", ""),
}


def fixed(folder, text):
    """What it prints once its one alarm is fixed, or else its first suspect."""
    found = explain_quickly(folder, text)
    (finding,) = found.alarms or found.report["suspects"][:1]
    assert finding["edits"], finding["fix"]
    run = explain_quickly(folder, with_edits(text, finding["edits"]))
    assert (run.code, run.alarms) == (0, []), (finding["fix"], run.stderr)
    return run.stdout


def printed_by(folder, text):
    run = explain_quickly(folder, text)
    assert run.code == 0, run.stderr
    return run.stdout


@pytest.mark.parametrize("name", SURROUNDINGS)
def test_the_name_that_a_fix_calls_is_the_one_that_it_means(name, tmp_path):
    above, parameters, below = SURROUNDINGS[name]
    text = above + HISTORY.format(parameters=parameters) + below
    meant = text.replace("state += 1", "state = state + 1")
    assert fixed(tmp_path, text) == printed_by(tmp_path, meant)


@pytest.mark.parametrize(
    "head",
    ["from torch import from_numpy\n", "from torch import from_numpy\ntorch = 'a lamp'\n"],
)
def test_a_fix_brings_the_library_that_it_names(head, tmp_path):
    assert fixed(tmp_path, head + "print(from_numpy([1, 2]))") == "tensor([1, 2])\n"


UNCOPYABLE = [
    "threading.Lock()",
    "open(__file__)",
    "(n for n in range(3))",
    "threading",
    "types.SimpleNamespace(inner=[threading.Event()])",
]


@pytest.mark.parametrize("other", UNCOPYABLE)
@pytest.mark.parametrize(
    "keep", ["history.append((state, other))", "entry = [state, other]; history.append(entry)"]
)
def test_what_cannot_be_copied_is_left_out_of_the_copy(keep, other, tmp_path):
    text = NUMPY + (
        f"import threading, types\nother = {other}\nstate, history = np.zeros(2), []\n"
        f"for step in range(3):\n    state += 1\n    {keep}\n"
        "print(np.stack([entry[0] for entry in history]).sum(), history[0][1] is other)\n"
    )
    assert fixed(tmp_path, text) == "12.0 True\n"


@pytest.mark.parametrize("other", [*UNCOPYABLE, "'text'"])
def test_an_object_is_deep_copied_only_if_it_can_be(other, tmp_path):
    text = (
        "import threading, types, torch\n"
        f"online = torch.nn.Linear(2, 2)\nonline.other = {other}\n"
        "target = online\n"
        "x = torch.ones(2)\nprint((online(x) - target(x)).abs().sum())\n"
    )
    (finding,) = explain_quickly(tmp_path, text).alarms
    assert bool(finding["edits"]) == (other == "'text'")
    assert explain_quickly(tmp_path, with_edits(text, finding["edits"])).code == 0


@pytest.mark.parametrize("value", ["torch.zeros(3)", "np.zeros(3)", "start"])
@pytest.mark.parametrize("names", [("a", "b"), ("box.a", "box.b"), ("a", "box.b", "c")])
def test_each_target_of_a_chained_assignment_gets_its_own_array(names, value, tmp_path):
    updates = "".join(f"    {name} += {number}\n" for number, name in enumerate(names, start=1))
    text = NUMPY + (
        "import torch, types\nbox, start = types.SimpleNamespace(), np.zeros(3)\n"
        f"{' = '.join(names)} = {value}\nfor step in range(3):\n{updates}"
        f"print([float(one[0]) for one in ({', '.join(names)})])\n"
    )
    assert fixed(tmp_path, text) == f"{[3.0, 6.0, 9.0][: len(names)]}\n"


def test_each_target_of_a_chained_assignment_gets_its_own_model(tmp_path):
    text = (
        "import torch\nbase = torch.nn.Linear(2, 2)\nonline = target = base\nx = torch.ones(2)\n"
        "gap = online(x) - target(x)\nprint(online is target)\n"
    )
    assert fixed(tmp_path, text) == "False\n"


GRID = "grid = np.arange(12.0).reshape(4, 3)\nrows, rng = [0, 2, 3], np.random.default_rng(0)\n"
# A write into a copy, the statement that was meant, and whether there is an edit for it.
LOST = {
    "rows in a loop": ("for row in grid[[0, 2, 3]]: row *= 2  # each", "grid[rows] *= 2", True),
    "rows of a name": (
        "some = grid[rows]\nfor row in some:\n    row *= 2",
        "grid[rows] *= 2",
        None,
    ),
    "a part of a name": (
        "some = grid[rows]\npart = some[:, 0]\npart *= 2",
        "grid[rows, 0] *= 2",
        True,
    ),
    "a column": ("grid[rows][:, 1] = 0", "grid[rows, 1] = 0", True),
    "columns by a list": ("grid[rows][:, [0, 1, 2]] = 0", "grid[rows] = 0", False),
    "columns first": ("grid[:, [2, 1]][:, 0] = 0", "grid[:, 2] = 0", False),
    "an index that changes": (
        "some = grid[rows]\nrows = [1, 2, 3]\nsome *= 2",
        "grid[[0, 2, 3]] *= 2",
        False,
    ),
    "an index at random": (
        "some = grid[rng.permutation(4)]\nsome *= 2",
        "grid *= 2",
        False,
    ),
    "a mask of itself, twice": (
        "some = grid[grid > 5]\nsome -= 4\nsome *= 2",
        "grid[grid > 5] = (grid[grid > 5] - 4) * 2",
        False,
    ),
    "flat": ("grid.T.reshape(-1)[1] = -1", "grid.T.flat[1] = -1", True),
    "reshaped to rows": ("grid.T.reshape(2, 6)[1] = -1", "grid.T.flat[6:] = -1", False),
    "in another order": ("grid.ravel('F')[1] = -1", "grid.T.flat[1] = -1", False),
}


@pytest.mark.parametrize("name", LOST)
def test_an_edit_for_a_lost_write_makes_the_write_that_was_meant(name, tmp_path):
    lost, meant, has_edits = LOST[name]
    text, right = (f"{NUMPY}{GRID}{write}\nprint(grid)\n" for write in (lost, meant))
    alarms = explain_quickly(tmp_path, text).alarms
    edits = [edit for alarm in alarms for edit in alarm["edits"]]
    assert has_edits is None or (bool(alarms), bool(edits)) == (True, has_edits)
    if edits:
        assert printed_by(tmp_path, with_edits(text, edits)) == printed_by(tmp_path, right)


@pytest.mark.parametrize(
    ("lost", "meant"),
    [
        ("table[name][1] = 0", "table.loc[1, name] = 0"),
        ("table[table.a > 1]['b'] = 0", "table.loc[table.a > 1, 'b'] = 0"),
        ("table['a'][0:1] = 0", None),
        ("table.loc[table.a > 1]['b'] = 0", None),
    ],
)
def test_an_edit_for_a_chain_in_pandas_writes_the_cells_that_were_meant(lost, meant, tmp_path):
    head = "import pandas as pd\ntable, name = pd.DataFrame({'a': [1, 2], 'b': [3, 4]}), 'a'\n"
    text = f"{head}{lost}\nprint(table)\n"
    edits = [edit for alarm in explain_quickly(tmp_path, text).alarms for edit in alarm["edits"]]
    assert with_edits(text, edits) == f"{head}{meant or lost}\nprint(table)\n"


@pytest.mark.parametrize(
    ("update", "has_edits"),
    [("w -= 0.1", True), ("for _ in 'a': w -= 0.1", False), ("w -= 0.1; y = w * 2", False)],
)
def test_no_grad_goes_around_the_refused_write_alone(update, has_edits, tmp_path):
    text = f"import torch\nw = torch.ones(2, requires_grad=True)\n{update}\n"
    (finding,) = explain_quickly(tmp_path, text).alarms
    assert bool(finding["edits"]) == has_edits
    assert not has_edits or printed_by(tmp_path, with_edits(text, finding["edits"])) == ""
