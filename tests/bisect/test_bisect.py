import contextlib
import itertools
import json
import random
import re
import signal
import subprocess
import sys

import pytest
from running import (
    ROOT,
    needs_git,
    python,
    started,
    tool,
    tool_quickly,
    unix_only,
    with_edits,
    write,
)

from tensorshare._bisect import confirming
from tensorshare._bisect.search import NoVerdict, Search
from tensorshare._bisect.trials import Outcome

LIBRARY = """
    def centred(x):
        x -= x.mean()
        return x
"""
ONE_BUG = """
    import numpy as np
    from library import centred
    raw = np.array([1.0, 3.0])
    spread = centred(raw).max()
    assert raw[0] == 1
"""


def bisect(folder, *arguments, tool=tool):
    run = tool(folder, "bisect", "--output", "proof.json", *arguments)
    run.report = json.loads((folder / "proof.json").read_text())
    return run


def apply(folder, finding):
    for file in {edit["file"] for edit in finding["edits"]}:
        edits = [edit for edit in finding["edits"] if edit["file"] == file]
        (folder / file).write_text(with_edits((folder / file).read_text(), edits))


@needs_git
def test_the_diff_that_it_prints_cures_the_program_and_no_file_was_changed(tmp_path):
    library = write(tmp_path, LIBRARY, "library.py")
    before = library.read_text()
    write(tmp_path, ONE_BUG)
    run = tool(tmp_path, "bisect", "program.py")
    assert run.code == 0
    assert "many times" in run.stderr.partition("\n")[0]
    assert library.read_text() == before
    diff = run.stdout[run.stdout.index("--- a/library.py") :].partition("\n\n")[0] + "\n"
    subprocess.run(["git", "apply", "-"], input=diff, text=True, cwd=tmp_path, check=True)
    assert python(tmp_path, "program.py").code == 0


def test_a_library_is_changed_before_its_test_and_fix_applies_the_proof(tmp_path):
    write(tmp_path, LIBRARY, "library.py")
    body = "".join(f"    {line}\n" for line in ONE_BUG.strip("\n").split("\n"))
    write(tmp_path, f"    def test_it():\n{body}", "test_it.py")
    run = bisect(tmp_path, "-m", "pytest", "-q")
    (finding,) = run.report["findings"]
    assert finding["proven"]
    assert {edit["file"] for edit in finding["edits"]} == {"library.py"}
    assert tool(tmp_path, "fix", "proof.json").code == 0
    assert python(tmp_path, "-m", "pytest", "-q").code == 0


def test_two_bugs_behind_one_symptom_and_sharing_that_is_meant(tmp_path):
    text = """
        import numpy as np
        def fill(part):
            part[:] = 7
        a, b, c = np.ones(2), np.ones(2), np.ones(2)
        fill(c)
        x = np.asarray(a)
        x *= 2
        y = np.asarray(b)
        y *= 3
        print("symptom:", (a.sum(), b.sum(), c.sum(), x.sum() + y.sum()) != (2, 2, 14, 10))
    """
    write(tmp_path, text)
    (finding,) = bisect(tmp_path, "--until", "symptom: False", "program.py").report["findings"]
    assert len(finding["edits"]) == 2
    apply(tmp_path, finding)
    assert python(tmp_path, "program.py").stdout == "symptom: False\n"


def test_a_second_bug_that_the_first_one_hides(tmp_path):
    text = """
        import numpy as np
        def scaled(x):
            x[0] = 5
            return x * 2
        a = np.ones(2)
        scaled(a)
        assert a[0] == 1, "first"
        b = np.ones(2)
        old = b
        b += 1
        assert old.sum() == 2, "second"
    """
    write(tmp_path, text)
    (finding,) = bisect(tmp_path, "program.py").report["findings"]
    assert 9 in [place["line"] for place in finding["locations"]]
    apply(tmp_path, finding)
    assert python(tmp_path, "program.py").code == 0


def test_a_bug_in_a_child_process_and_in_an_included_package(tmp_path):
    write(tmp_path, LIBRARY, "site-packages/library.py")
    write(tmp_path, "    import sys; sys.path.append('site-packages')" + ONE_BUG, "child.py")
    write(
        tmp_path, "import subprocess, sys\nsubprocess.run([sys.executable, 'child.py'], check=True)"
    )
    run = bisect(tmp_path, "--include", "library", "program.py")
    assert run.report["findings"][0]["edits"][0]["file"].endswith("site-packages/library.py")


def test_a_failure_with_another_cause_proves_nothing(tmp_path):
    write(tmp_path, LIBRARY, "library.py")
    write(tmp_path, ONE_BUG.replace("== 1", "== 99"))
    run = bisect(tmp_path, "program.py")
    assert (run.code, run.report["findings"]) == (1, [])
    assert "no sharing explains this failure" in run.stderr
    assert run.report["bisection"]["ruled_out"]
    limited = bisect(tmp_path, "--max-runs", "3", "program.py").report["bisection"]
    assert (limited["runs"], len(limited["ruled_out"])) == (3, 1)
    assert limited["untried"] > 0


def test_a_program_that_passes_or_is_flaky(tmp_path):
    write(tmp_path, "pass")
    assert "passes already" in tool(tmp_path, "bisect", "program.py").stdout
    text = """
        import numpy as np, pathlib
        a = np.ones(2); b = a; b += 1; a.sum()
        log = pathlib.Path("runs"); log.touch(); log.write_text(log.read_text() + "x")
        assert len(log.read_text()) > 2
    """
    write(tmp_path, text)
    run = bisect(tmp_path, "program.py")
    assert (run.code, run.report["findings"]) == (1, [])
    assert "flaky" in run.stderr


def test_a_run_that_hangs_is_stopped(tmp_path):
    write(tmp_path, LIBRARY, "library.py")
    hangs_twice = """import os, tempfile, time
    tempfile.mkdtemp(prefix="run", dir=".")
    while raw[0] != 1 and sum(name.startswith("run") for name in os.listdir()) < 3: time.sleep(1)
    assert raw[0] == 1"""
    write(tmp_path, ONE_BUG.replace("assert raw[0] == 1", hangs_twice))
    run = bisect(tmp_path, "--timeout", "6", "program.py")
    assert run.stderr.count("stopped after 6 s") == 2
    assert run.report["findings"][0]["proven"]


@unix_only
def test_ctrl_c_says_what_was_ruled_out(tmp_path):
    write(tmp_path, LIBRARY, "library.py")
    write(
        tmp_path,
        ONE_BUG.replace("assert raw[0] == 1", "raw.sum(); import time; time.sleep(1); 1 / 0"),
    )
    with started(tmp_path, "-m", "tensorshare", "bisect", "program.py") as process:
        next(line for line in process.stderr if line.startswith("run 4"))
        process.send_signal(signal.SIGINT)
        said = process.stdout.read()
        assert process.wait() == 1
    assert "ruled out" in said and "library.py:2" in said and "interrupted" in said


def test_a_patch_that_only_discards_an_update_is_no_proof(tmp_path):
    text = """
        import numpy as np
        def descend(w, rate):
            error = w - 1
            w -= rate * error
            return error
        w = np.zeros(2)
        for _ in range(30):
            descend(w, rate=3)
        assert abs(w).max() < 100
    """
    write(tmp_path, text)
    run = bisect(tmp_path, "program.py")
    assert (run.code, run.report["findings"]) == (1, [])


class Stubborn:
    """Trials of a program with many candidates, whose outcomes follow no change that is made."""

    def __init__(self, outcomes):
        edit = {"file": "a.py", "line": 1, "column": 0, "end_line": 1, "end_column": 1}
        options = [{"fix": "", "edits": [{**edit, "text": f"x{number}"}]} for number in range(8)]
        story = {"rule": "write-through", "fix": "", "alternatives": options}
        self._report = {"findings": [story], "sources": {"a.py": "x\n"}}
        self._outcomes, self.runs, self.say = iter(outcomes), 0, str

    def run(self, what, texts, **options):
        return Outcome(next(self._outcomes), "", "", "", self._report)


def is_proved(outcomes):
    with contextlib.suppress(NoVerdict):
        return Search(Stubborn(outcomes)).run() is not None
    return False


def stated_odds():
    page = " ".join((ROOT / "docs/command-line.md").read_text(encoding="utf-8").split())
    return int(re.search(r"at most once in (\d+) tries", page)[1])


def patterns():
    """Each fails twice and then passes, which is the most that a program can do for a proof."""
    generator = random.Random(0)
    for rate in (0.1, 0.4, 0.5, 0.9):
        yield [generator.random() < rate for _ in range(99)]
    for cycle in ([False, True], [True, False], [False, False, True], [True], [False]):
        yield cycle * 99
    yield [False] * 5 + [True] * 99


@pytest.mark.parametrize("pattern", list(patterns()), ids=itertools.count())
def test_no_pattern_of_outcomes_is_proved_more_often_than_the_docs_say(pattern, monkeypatch):
    """Exactly, by trying every order that the confirmation can draw."""
    proofs = 0
    for order in confirming.ORDERS:
        monkeypatch.setattr(confirming.secrets, "choice", lambda _, order=order: order)
        proofs += is_proved([False, False, True, *pattern])
    assert proofs * stated_odds() <= len(confirming.ORDERS)
    assert proofs == (tuple(pattern[: confirming.RUNS]) in confirming.ORDERS)


def test_the_order_of_the_confirmation_cannot_be_foreseen():
    drawn = set()
    for _ in range(20_000):
        random.seed(0)
        drawn.add(confirming.draw_order())
    assert len(drawn) >= stated_odds() - 2


STOPS_TRAINING = {
    # A clone of the new parameter would be no parameter.
    "a cached graph": """
        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                start = torch.ones(2)
                self.scale, self.cache = torch.nn.Parameter(start), None
                self.start, self.linear = start, torch.nn.Linear(2, 2)
            def forward(self, x):
                if self.cache is None:
                    self.cache = self.scale.exp()
                return self.linear(x) * self.cache * self.start
        net = Net().requires_grad_(True)
        optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
        for _ in range(3):
            optimizer.zero_grad()
            net(torch.ones(2)).sum().backward()
            optimizer.step()
    """,
    # A copy on the reader's side would be used in place of the weight that trains.
    "a rate that is too high": """
        net = torch.nn.Linear(2, 2)
        optimizer = torch.optim.SGD(net.parameters(), lr=50)
        used = [net.weight]
        for _ in range(6):
            optimizer.zero_grad()
            loss = used[0].square().sum() + 0 * net.bias.sum()
            loss.backward()
            optimizer.step()
        assert loss < 100
    """,
}


@pytest.mark.parametrize("name", STOPS_TRAINING)
def test_a_change_that_passes_by_stopping_the_training_is_no_proof(name, tmp_path):
    pytest.importorskip("torch")
    if sys.platform == "win32" and name == "a cached graph":
        pytest.skip("under Wine, plain Python crashes on its way out of this program")
    write(tmp_path, "        import torch" + STOPS_TRAINING[name])
    run = bisect(tmp_path, "program.py", tool=tool_quickly)
    assert (run.code, run.report["findings"]) == (1, [])
    is_told = any("stops training" in notice for notice in run.report["notices"])
    assert is_told == (name == "a rate that is too high")


@unix_only
def test_a_terminal_is_told_what_is_left(tmp_path):
    write(tmp_path, LIBRARY, "library.py")
    write(tmp_path, ONE_BUG)
    command = [sys.executable, "-m", "tensorshare", "bisect", "--max-runs", "3", "program.py"]
    said = python(tmp_path, "-c", f"import pty; pty.spawn({command})", TERM="xterm", NO_COLOR="")
    assert re.search(r"run 3 \(\d+ changes left to try\): library.py:2", said.stdout)


def test_a_detach_on_one_path_among_several_is_tried_and_the_targets_is_left(tmp_path):
    pytest.importorskip("torch")
    program = """
        import torch
        w = torch.ones(2, requires_grad=True)
        target = (w * 5).detach()
        gate = (w * 2).detach()
        (w * gate - target).square().sum().backward()
        assert w.grad.tolist() == [-24, -24]
    """
    write(tmp_path, program)
    (finding,) = bisect(tmp_path, "program.py", tool=tool_quickly).report["findings"]
    assert [edit["line"] for edit in finding["edits"]] == [4]
    apply(tmp_path, finding)
    assert python(tmp_path, "program.py").code == 0
