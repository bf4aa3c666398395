"""What a report says of its run, and gating on it."""

import json
import shutil
import signal
import sys

import pytest
from running import ROOT, explain, python, started, tool, unix_only, write

BUG = """
    import numpy as np
    def halve(x):
        x /= 2
        return x
    def main():
        raw = np.ones(2)
        half = halve(raw)
        print(raw.sum() + half.max())
    main()
"""
LOST = "    grid = np.ones((4, 4))\n    grid[[0, 1]][:, 0] = 0\n"


@pytest.mark.parametrize("format", ["text", "json", "html", "sarif"])
def test_every_format_says_how_the_run_ended_and_holds_no_argument(tmp_path, format):
    write(tmp_path, "import sys\nprint('hello')\n{}[sys.argv[1]]")
    tool(tmp_path, "explain", "--output", f"new/folder/r.{format}", "program.py", "hunter2")
    said = (tmp_path / f"new/folder/r.{format}").read_text()
    assert "KeyError" in said and "program.py" in said and sys.version.split()[0] in said
    assert '"line": 3' in said if format == "json" else "program.py:3" in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("pass", {"exit_code": 0}),
        ("raise SystemExit(3)", {"exit_code": 3}),
        ("import os; os._exit(4)", {"exit_code": 4}),
        ("import signal; signal.raise_signal(15)", {"exit_code": 143, "signal": "SIGTERM"}),
        ("def f(:", {"exit_code": 1, "exception": "SyntaxError"}),
    ],
)
def test_endings(tmp_path, text, ending):
    explain(tmp_path, BUG)
    report = explain(tmp_path, text).report
    assert report["findings"] == []
    assert report["ending"].pop("location", {"line": 1})["line"] == 1
    assert report["ending"] == ending


@unix_only
def test_a_run_that_is_killed_leaves_no_older_report(tmp_path):
    explain(tmp_path, BUG)
    write(tmp_path, "import time\nprint(flush=True)\ntime.sleep(60)")
    with started(
        tmp_path, "-m", "tensorshare", "explain", "--output", "report.json", "program.py"
    ) as run:
        run.stdout.readline()
        run.send_signal(signal.SIGKILL)
    assert "has not ended" in tool(tmp_path, "report", "report.json").stdout


@pytest.mark.parametrize("runner", [["cProfile", "-o", "out"], ["pdb", "-c", "c", "-c", "q"]])
def test_a_script_that_another_tool_compiles_is_said_to_be_unseen(tmp_path, runner):
    write(tmp_path, BUG)
    assert (
        "program.py was not observed"
        in tool(tmp_path, "explain", "-m", *runner, "program.py").stderr
    )


def test_silenced_findings_are_counted_and_listed(tmp_path):
    text = BUG.replace("/= 2", "/= 2  # tensorshare: ignore[Write-Through]") + LOST
    run = explain(tmp_path, text, "--ignore", "LOST-WRITE", "--fail-on", "Error")
    assert (run.code, run.rules) == (0, [])
    short, full = (
        tool(tmp_path, "report", *more, "report.json").stdout for more in ([], ["--all"])
    )
    assert "2 silenced" in short and "lost-write" not in short
    assert "by a comment" in full and "error[lost-write]" in full


def test_quiet_has_the_findings_and_the_summary_alone(tmp_path):
    write(tmp_path, BUG)
    said = tool(tmp_path, "explain", "--quiet", "program.py").stderr
    assert said.startswith("warning[write-through]") and "where" not in said
    assert said.split("\n\n")[-1].startswith("tensorshare: 1 warning")


def test_a_baseline_follows_moved_lines_and_checkouts(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    write(
        first, '[tool.tensorshare]\nfail-on = "WARNING"\nbaseline = "known.json"', "pyproject.toml"
    )
    write(first, BUG + LOST, "src/program.py")
    assert tool(first, "explain", "src/program.py").code == 2
    assert tool(first, "explain", "--output", "known.json", "src/program.py").code == 1
    shutil.copytree(first, second)
    write(second, "    # moved\n" + BUG, "src/program.py")
    run = tool(second / "src", "explain", "program.py")
    assert run.code == 0
    assert "no new findings; 1 in the baseline, 1 gone" in run.stderr
    write(second, BUG + LOST + LOST, "src/program.py")
    run = tool(second / "src", "explain", "--output", "r.json", "program.py")
    findings = json.loads((second / "src/r.json").read_text())["findings"]
    assert (run.code, [finding["known"] for finding in findings]) == (1, [True, False, True])
    assert tool(second, "report", "src/r.json").code == 1
    assert tool(second, "report", "--baseline", "src/r.json", "src/r.json").code == 0


def test_a_baseline_under_pytest(tmp_path):
    write(
        tmp_path, BUG.replace("def main", "def test_it").replace("    main()\n", ""), "test_it.py"
    )
    gate = ["-m", "pytest", "--tensorshare-fail-on", "WARNING"]
    assert python(tmp_path, *gate, "--tensorshare-output", "known.json").code == 1
    run = python(tmp_path, *gate, "--tensorshare-baseline", "known.json")
    assert run.code == 0 and "1 in the baseline" in run.stdout


def test_a_report_of_the_first_release_merges_and_serves_as_a_baseline(tmp_path):
    saved = ROOT / "tests/saved/format-1.json"
    old = json.loads(saved.read_text())
    ((file, text),) = old["sources"].items()
    explain(tmp_path, BUG)
    merged = json.loads(tool(tmp_path, "report", "--format", "json", saved, "report.json").stdout)
    assert all(finding in merged["findings"] for finding in old["findings"])
    assert len(merged["findings"]) == len(old["findings"]) + 1
    pytest.importorskip("torch")  # which the saved report's program needs
    write(tmp_path, "# moved\n" + text, file)
    run = tool(tmp_path, "explain", "--baseline", saved, "--fail-on", "warning", file)
    assert "no new findings" in run.stderr and " 0 gone" in run.stderr


def test_sarif_has_the_story_the_fix_and_a_steady_fingerprint(tmp_path):
    def result_of(text):
        explain(tmp_path, text)
        (run,) = json.loads(tool(tmp_path, "report", "--format", "sarif", "report.json").stdout)[
            "runs"
        ]
        assert run["tool"]["driver"]["rules"][0]["fullDescription"]["text"]
        return run["results"][0]

    text = BUG.replace("/= 2", "/= {'a': 2}['a']")
    result = result_of(text)
    steps = result["codeFlows"][0]["threadFlows"][0]["locations"]
    assert "written: x /= {{'a': 2}}['a']" in [
        step["location"]["message"]["text"] for step in steps
    ]
    (replacement,) = result["fixes"][0]["artifactChanges"][0]["replacements"]
    assert replacement["insertedContent"]["text"].startswith("x = x / ")
    assert (
        result_of("    import os\n" + text)["partialFingerprints"] == result["partialFingerprints"]
    )
