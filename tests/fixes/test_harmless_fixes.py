"""No fix breaks a program: each edit is applied, and the program is run again."""

import os
import subprocess
import sys
from textwrap import dedent

import pytest
from running import explain, needs_git, python, tool, with_edits, write

HEAD = "import numpy as np\n"
SNAPSHOT = """\
import numpy as np
state, history = np.zeros(2), []
for step in range(3):
    state += 1
    history.append(state)
print(np.stack(history).sum())
"""
# Each is correct, and prints what its write did for the owner.
UPDATES = {
    "a step that returns its prediction": """
        def step(w, x):
            prediction = x @ w
            w -= 0.1 * x.T @ (prediction - 1)
            return prediction
        w = np.zeros(2)
        for _ in range(50):
            step(w, np.eye(2))
        print(w.round(2))
    """,
    "a loop inside the function": """
        def fit(w):
            losses = []
            for _ in range(5):
                losses.append((w - 1) ** 2)
                w -= 0.5 * (w - 1)
            return losses
        w = np.zeros(2)
        fit(w)
        print(w.round(2))
    """,
    "an optimizer that holds the weights": """
        class Descent:
            def __init__(self, weights):
                self.weights = weights
            def step(self, gradient):
                self.weights -= gradient
                return gradient * 2
        w = np.zeros(2)
        descent = Descent(w)
        for _ in range(3):
            descent.step(w - 1)
        print(w)
    """,
    "a loop's variable": """
        layers = {"a": np.zeros(2)}
        first = layers["a"]
        for layer in layers.values():
            layer += 1
        print(layers["a"] - 0 * first)
    """,
}


def stories(run):
    return run.report["findings"] + run.report["suspects"]


@pytest.mark.parametrize("name", UPDATES)
def test_no_offered_fix_discards_an_update(name, tmp_path):
    text = HEAD + dedent(UPDATES[name])
    run = explain(tmp_path, text)
    assert stories(run)
    for story in stories(run):
        write(tmp_path, with_edits(text, story["edits"]), "fixed.py")
        assert python(tmp_path, "fixed.py").stdout == run.stdout, story["fix"]


@pytest.mark.parametrize("other", ["None", "2.0", "[1.0, 3.0]"])
@pytest.mark.parametrize("change", ["x /= 2", "x[0] = 5", "x[0] = 5; x[1] = 6"])
def test_a_fix_works_on_every_call_that_was_seen(other, change, tmp_path):
    text = HEAD + dedent(f"""
        def scaled(x):
            if isinstance(x, np.ndarray):
                {change}
                return x * 2
        a = np.ones(2)
        scaled(a), scaled({other})
        print(a.sum())
    """)
    (finding,) = explain(tmp_path, text).report["findings"]
    write(tmp_path, with_edits(text, finding["edits"]))
    assert python(tmp_path, "program.py").stdout == "2.0\n", finding["fix"]


def test_an_update_is_made_out_of_place_where_it_stands(tmp_path):
    text = HEAD + "def f(x):\n    x -= 1\n    return x * 2\na = np.ones(2)\nf(a)\nprint(a.sum())\n"
    (finding,) = explain(tmp_path, text).report["findings"]
    assert finding["fix"] == "x = x - 1"
    assert "--unsafe" in tool(tmp_path, "fix", "report.json").stderr
    assert python(tmp_path, "program.py").stdout == "0.0\n"
    tool(tmp_path, "fix", "--unsafe", "report.json")
    assert python(tmp_path, "program.py").stdout == "2.0\n"


@pytest.mark.parametrize(
    "text",
    [
        SNAPSHOT,
        SNAPSHOT + "history[0] += 1\nprint(state.sum())\n",
        SNAPSHOT.replace("append(state)", "append((state, object()))").replace(
            "np.stack(history)", "np.stack([entry[0] for entry in history])"
        ),
    ],
    ids=["a plain history", "written through", "with another object"],
)
def test_a_copy_that_is_not_proven_needs_unsafe(text, tmp_path):
    assert explain(tmp_path, text).report["findings"]
    tool(tmp_path, "fix", "report.json")
    assert (tmp_path / "program.py").read_text() == text


@pytest.mark.parametrize(
    ("test", "status", "is_kept"),
    [("True", 0, True), ("total == 18", 1, False), ("total == 12", 0, True), ("False", 1, True)],
)
def test_a_check_puts_back_only_what_it_saw_break(test, status, is_kept, tmp_path):
    explain(tmp_path, SNAPSHOT)
    check = f"exec(open('program.py').read())\ntotal = np.sum(history)\nexit(not ({test}))"
    write(tmp_path, check, "check.py")
    run = tool(
        tmp_path, "fix", "--unsafe", "--check", f'"{sys.executable}" check.py', "report.json"
    )
    assert run.code == status
    assert ((tmp_path / "program.py").read_text() != SNAPSHOT) == is_kept
    assert "-18.0" in run.stderr or "+12.0" in run.stderr


def test_a_file_keeps_its_other_names_and_its_owner(tmp_path):
    explain(tmp_path, SNAPSHOT)
    path = tmp_path / "program.py"
    os.link(path, tmp_path / "twin.py")
    if sys.platform != "win32" and os.geteuid() == 0:
        os.chown(path, 1234, 1234)
    before = path.stat()
    assert tool(tmp_path, "fix", "--unsafe", "report.json").code == 0
    assert python(tmp_path, "twin.py").stdout == "12.0\n"
    assert (path.stat().st_uid, path.stat().st_ino) == (before.st_uid, before.st_ino)
    assert "has its fixes already" in tool(tmp_path, "fix", "--unsafe", "report.json").stderr


@pytest.mark.parametrize("applied_in", [".", "deep er"])
@needs_git
def test_a_diff_from_a_subfolder_applies(applied_in, tmp_path):
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    folder = tmp_path / "deep er"
    explain(folder, SNAPSHOT)
    diff = tool(folder, "fix", "--unsafe", "--diff", "report.json").stdout
    subprocess.run(["git", "apply"], input=diff, text=True, cwd=tmp_path / applied_in, check=True)
    assert python(folder, "program.py").stdout == "12.0\n"


ENVIRONMENT = """\
import numpy as np
class Environment:
    def __init__(self):
        self.state = np.zeros(2)
    def reset(self):
        return self.state
    def step(self):
        self.state += 1
        return self.state
def collect(environment):
    pairs, before, after = [], [], []
    state = {first}
    for _ in range({steps}):
        {step}
        {keep}
        state = following
    print(np.array({kept})[..., 0].ravel().tolist())
collect(Environment())
"""


@pytest.mark.parametrize("steps", [4, 300])
@pytest.mark.parametrize(
    ("first", "step"),
    [
        ("environment.state", "following = environment.step()"),
        ("environment.reset()", "following = environment.step()"),
        ("environment.state", "environment.step()\n        following = environment.state"),
    ],
    ids=["an attribute first", "two methods", "attributes alone"],
)
@pytest.mark.parametrize(
    ("keep", "kept"),
    [
        ("pairs.append((state, following))", "pairs"),
        ("pairs.append({'s': state, 'n': following})", "[[p['s'], p['n']] for p in pairs]"),
        ("before.append(state); after.append(following)", "[before, after]"),
    ],
    ids=["tuples", "dicts", "two lists"],
)
def test_a_fix_mends_every_way_by_which_it_was_kept(keep, kept, first, step, steps, tmp_path):
    text = ENVIRONMENT.format(first=first, step=step, steps=steps, keep=keep, kept=kept)
    write(tmp_path, text.replace("self.state += 1", "self.state = self.state + 1"), "meant.py")
    meant = python(tmp_path, "meant.py").stdout
    run = explain(tmp_path, text)
    assert run.stdout != meant
    (finding,) = run.report["findings"]
    fixed = explain(tmp_path, with_edits(text, finding["edits"]))
    assert fixed.stdout == meant, finding["fix"]
    assert fixed.rules == []


@pytest.mark.parametrize("order", [1, -1], ids=["live first", "live last"])
def test_a_fix_leaves_alone_another_list_of_the_same_array(order, tmp_path):
    keeps = "\n    ".join(["live.append(state)", "history.append(state)"][::order])
    text = SNAPSHOT.replace("history.append(state)", keeps).replace("for", "live = []\nfor")
    (finding,) = explain(tmp_path, text).report["findings"]
    write(tmp_path, with_edits(text, finding["edits"]) + "print(live[0] is state)")
    assert python(tmp_path, "program.py").stdout == "12.0\nTrue\n", finding["fix"]
