import contextlib
import json
import random
import re
import signal
import subprocess
import sys

import pytest
from running import needs_git, python, started, tool, unix_only, with_edits, write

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


def bisect(folder, *arguments):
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
    write(tmp_path, ONE_BUG.replace("assert raw[0] == 1", "while raw[0] != 1: pass"))
    run = bisect(tmp_path, "--timeout", "6", "program.py")
    assert "stopped after 6 s" in run.stderr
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


class Coin:
    """Trials of a program with many candidates, which passes by chance whatever is changed."""

    def __init__(self, report, rate, generator):
        self._report, self._rate, self._generator = report, rate, generator

    def run(self, what, texts, observe=False, thorough=False):
        return Outcome(self._generator.random() < self._rate, "", "", "", self._report)


@pytest.mark.parametrize("rate", [0.2, 0.4, 0.6])
def test_chance_is_proved_less_than_once_in_500(rate):
    edit = {"file": "a.py", "line": 1, "column": 0, "end_line": 1, "end_column": 1}
    options = [{"fix": "", "edits": [{**edit, "text": f"x{number}"}]} for number in range(8)]
    story = {"rule": "write-through", "fix": "", "alternatives": options}
    report = {"findings": [story], "sources": {"a.py": "x\n"}}
    generator, proofs, tries = random.Random(0), 0, 10_000
    for _ in range(tries):
        with contextlib.suppress(NoVerdict):
            proofs += Search(Coin(report, rate, generator)).run() is not None
    assert proofs < tries / 500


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
    (finding,) = bisect(tmp_path, "program.py").report["findings"]
    assert [edit["line"] for edit in finding["edits"]] == [4]
    apply(tmp_path, finding)
    assert python(tmp_path, "program.py").code == 0
