"""No file is lost to a report, and no report says more than it knows."""

import json

import pytest
from running import ROOT, explain, python, tool, write

BUG = """\
import numpy as np
KEY = "hunter2"
def half(x):
    x /= 2
    return x + 1
a = np.ones(2)
half(a)
assert a.sum() > 0
"""
KILLED = "import os; os.kill(os.getpid(), 9)\n"
FORMATS = ["json", "html", "sarif", "txt"]
TESTS = """
    import numpy as np, os
    def half(x):
        x /= 2
        return x + 1
    def test_one():
        a = np.ones(2)
        half(a)
        assert a.sum() > 0
    def test_other():
        if os.environ.get("DIE"):
            os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("model.pt", b"PK\x03\x04\x80"),
        ("pyproject.toml", b"[tool.tensorshare]\n"),
        ("config.json", b'{"format": 1, "tool": "tensorshare"}'),
        ("page.html", b"<!doctype html><title>tensorshare notes</title>"),
        ("train.log", b"epoch 1\ntensorshare: no findings; 0 conversion sites\n"),
    ],
)
def test_a_file_that_is_no_report_is_refused_before_the_run(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    write(tmp_path, "print('ran')")
    run = tool(tmp_path, "explain", "--output", name, "program.py")
    assert (run.code, run.stdout, (tmp_path / name).read_bytes()) == (2, "", content)


@pytest.mark.parametrize("argument", ["report.json", "--from=report.json"])
def test_an_argument_of_the_program_is_an_input(argument, tmp_path):
    explain(tmp_path, "pass")
    assert tool(tmp_path, "explain", "--output", "report.json", "program.py", argument).code == 2


def test_a_file_that_the_program_makes_there_is_kept(tmp_path):
    write(tmp_path, "open('out', 'w').write('weights')")
    run = tool(tmp_path, "explain", "--output", "out", "program.py")
    assert (run.code, (tmp_path / "out").read_text()) == (1, "weights")
    assert "no findings" in run.stderr


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_killed_run_is_plain_and_loses_nothing(suffix, tmp_path):
    report, previous = tmp_path / f"r.{suffix}", tmp_path / f"r.{suffix}.previous"
    report.touch()
    write(tmp_path, BUG)
    write(tmp_path, KILLED, "killed.py")
    assert tool(tmp_path, "explain", "--output", report, "program.py").code == 0
    finished = report.read_text()
    for _ in range(2):
        tool(tmp_path, "explain", "--output", report, "killed.py")
        assert previous.read_text() == finished
        assert "no findings" not in report.read_text()
    if suffix == "json":
        assert tool(tmp_path, "report", "--fail-on", "error", report).code == 1
    elif suffix == "sarif":
        assert '"executionSuccessful": false' in report.read_text()
    else:
        assert "UNFINISHED" in report.read_text()
    assert tool(tmp_path, "explain", "--output", report, "program.py").code == 0
    assert not previous.exists()


@pytest.mark.parametrize("end", [KILLED, "1 / 0\n", "raise SystemExit(3)\n", "(\n"])
def test_a_baseline_outlives_a_run_that_fails(end, tmp_path):
    explain(tmp_path, BUG)
    saved = (tmp_path / "report.json").read_text()
    write(tmp_path, end + BUG)
    tool(tmp_path, "explain", "--baseline", "report.json", "--output", "report.json", "program.py")
    assert (tmp_path / "report.json").read_text() == saved


def test_success_in_sarif_is_the_tools_own(tmp_path):
    explain(tmp_path, BUG + "assert False\n")
    sarif = json.loads(tool(tmp_path, "report", "--format", "sarif", "report.json").stdout)
    (invocation,) = sarif["runs"][0]["invocations"]
    assert (invocation["executionSuccessful"], invocation["exitCode"]) == (True, 1)


def test_json_has_only_the_lines_that_it_mentions(tmp_path):
    run = explain(tmp_path, BUG)
    assert "hunter2" not in (tmp_path / "report.json").read_text()
    assert run.report["files"]["program.py"]["lines"]["4"] == "    x /= 2"
    assert "hunter2" in tool(tmp_path, "report", "--format", "html", "report.json").stdout
    (tmp_path / "program.py").unlink()
    assert "x /= 2" in tool(tmp_path, "report", "--format", "html", "report.json").stdout


def test_a_proof_has_only_the_lines_that_it_mentions(tmp_path):
    write(tmp_path, BUG.replace("> 0", "== 2"))
    assert tool(tmp_path, "bisect", "--output", "proof.json", "program.py").code == 0
    assert "hunter2" not in (tmp_path / "proof.json").read_text()


def test_an_older_report_keeps_its_sources_and_its_ending(tmp_path):
    saved = ROOT / "tests/saved/format-1.json"
    old = json.loads(saved.read_text())
    again = json.loads(tool(tmp_path, "report", "--format", "json", saved).stdout)
    assert again["sources"] == old["sources"]
    old |= {"findings": [], "notices": ["the run has not ended, or was killed"]}
    (tmp_path / "old.json").write_text(json.dumps(old))
    assert tool(tmp_path, "report", "--fail-on", "error", "old.json").code == 1


def test_a_failed_conversion_tells_no_value(tmp_path):
    run = explain(tmp_path, "import numpy as np\na = np.array(['hun' + 'ter2'])\na.astype(float)\n")
    assert run.rules == ["failed-conversion"]
    assert "hunter2" not in (tmp_path / "report.json").read_text()


def test_a_batch_script_is_no_rank(tmp_path):
    write(tmp_path, "pass")
    slurm = {"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}
    tool(tmp_path, "explain", "--output", "r.json", "program.py", **slurm)
    assert "ranks" not in json.loads((tmp_path / "r.json").read_text())


def pytest_in(folder, *arguments, **environment):
    write(folder, TESTS, "test_it.py")
    return python(folder, "-m", "pytest", "-q", *arguments, **environment)


def test_pytest_has_ranks(tmp_path):
    pytest_in(tmp_path, "--tensorshare-output=r.json", RANK="1", WORLD_SIZE="2")
    assert json.loads((tmp_path / "r.rank1.json").read_text())["ranks"] == [1]


def test_tests_that_did_not_run_are_not_gone_and_a_killed_pytest_shows(tmp_path):
    pytest_in(tmp_path, "--tensorshare-output=b.json")
    saved = (tmp_path / "b.json").read_text()
    both = "--tensorshare-baseline=b.json", "--tensorshare-output=b.json"
    assert "0 gone from it; 1 in code that did not run" in (
        pytest_in(tmp_path, *both, "-k", "other").stdout
    )
    assert (tmp_path / "b.json").read_text() == saved
    pytest_in(tmp_path, both[1], DIE="1")
    assert json.loads((tmp_path / "b.json").read_text())["unfinished"]


def test_a_killed_bisect_shows(tmp_path):
    explain(tmp_path, "pass")
    write(tmp_path, "import os; os.kill(os.getppid(), 9)")
    tool(tmp_path, "bisect", "--output", "report.json", "program.py")
    assert json.loads((tmp_path / "report.json").read_text())["unfinished"]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_first_run_that_is_killed_leaves_a_report_that_says_so(suffix, tmp_path):
    write(tmp_path, KILLED)
    tool(tmp_path, "explain", "--output", f"r.{suffix}", "program.py")
    said = (tmp_path / f"r.{suffix}").read_text()
    assert '"unfinished": true' in said if suffix == "json" else "UNFINISHED" in said


@pytest.mark.parametrize("kept", [40, 0], ids=["truncated", "empty"])
def test_a_damaged_previous_report_blocks_nothing(kept, tmp_path):
    explain(tmp_path, BUG)
    finished = (tmp_path / "report.json").read_text()
    damaged = tmp_path / "report.json.previous"
    damaged.write_text(finished[:kept])
    write(tmp_path, KILLED, "killed.py")
    tool(tmp_path, "explain", "--output", "report.json", "killed.py")
    assert finished in [path.read_text() for path in tmp_path.glob("report.json.previous*")]
    assert explain(tmp_path, BUG).code == 0
    left = [path.read_text() for path in tmp_path.glob("report.json.previous*")]
    assert left == [finished[:kept]] * bool(kept)  # which could have been the user's own
