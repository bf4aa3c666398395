import contextlib
import json
import os
import shutil
import subprocess
import sys

import pytest
from running import ROOT, explain, python, tool, unix_only, write

BUG = """\
import numpy as np  # caf\xe9
state = np.zeros(2)
live = {"state": state}
history = []
for step in range(3):
    state += 1
    history.append(dict(live))  # each step
print(sum(entry["state"][0] for entry in history), np.stack([e["state"] for e in history]).shape)
"""
LOST = "import numpy as np\ngrid = np.ones((4, 4))\ngrid[[0, 1]][:, 0] = 0\nprint(grid.sum())\n"


def reported(folder, content, name="my program.py"):
    (folder / name).write_bytes(content)
    tool(folder, "explain", "--output", "r.json", name)
    return folder / name


@pytest.mark.parametrize(
    ("head", "encoding", "line_end"),
    [("", "utf-8", "\n"), ("", "utf-8-sig", "\r\n"), ("# coding: latin-1\n", "latin-1", "\n")],
)
def test_the_file_keeps_its_form_and_a_second_run_changes_nothing(
    tmp_path, head, encoding, line_end
):
    def saved(text):
        return (head + text).replace("\n", line_end).encode(encoding)

    path = reported(tmp_path, saved(BUG))
    path.chmod(0o751)
    mode = path.stat().st_mode
    shown = (
        tool(tmp_path, "fix", "--unsafe", "--diff", "r.json", PYTHONIOENCODING="utf-8")
        if not head
        else None
    )
    assert path.read_bytes() == saved(BUG)
    assert shown is None or "import copy" in shown.stdout
    expected = "import copy\n" + BUG.replace("dict(live)", "copy.deepcopy(dict(live))")
    for _ in range(2):
        assert tool(tmp_path, "fix", "--unsafe", "r.json").code == 0
        assert path.read_bytes() == saved(expected)
    assert path.stat().st_mode == mode
    assert python(tmp_path, path.name).stdout.startswith("6.0")


def test_a_name_that_hides_the_copy_module(tmp_path):
    path = reported(tmp_path, ("from copy import copy\n" + BUG).encode())
    tool(tmp_path, "fix", "--unsafe", "r.json")
    assert python(tmp_path, path.name).stdout.startswith("6.0")


def test_a_file_that_has_changed_is_refused(tmp_path):
    path = reported(tmp_path, BUG.encode())
    path.write_text(f"# later\n{BUG}")
    run = tool(tmp_path, "fix", "--unsafe", "r.json")
    assert run.code == 1 and "changed since the report" in run.stderr
    assert path.read_text() == f"# later\n{BUG}"


@pytest.mark.parametrize("way", ["path", pytest.param("link", marks=unix_only)])
def test_a_file_outside_the_project_is_refused(tmp_path, way):
    project = tmp_path / "project"
    project.mkdir()
    inside = reported(project, BUG.encode(), "a.py")
    shutil.move(inside, tmp_path / "a.py")
    if way == "link":
        os.symlink(tmp_path / "a.py", inside)
    else:
        (project / "r.json").write_text((project / "r.json").read_text().replace("a.py", "../a.py"))
    run = tool(project, "fix", "--unsafe", "r.json")
    assert run.code == 1 and "outside the project" in run.stderr
    assert (tmp_path / "a.py").read_bytes() == BUG.encode()


def test_unproven_fixes_and_other_rules_are_left(tmp_path):
    path = reported(tmp_path, LOST.encode())
    assert "--unsafe" in tool(tmp_path, "fix", "r.json").stderr
    tool(tmp_path, "fix", "--unsafe", "--rule", "Write-Through", "r.json")
    assert path.read_text() == LOST
    tool(tmp_path, "fix", "--unsafe", "--rule", "LOST-WRITE", "r.json")
    assert python(tmp_path, path.name).stdout == "14.0\n"


@pytest.mark.parametrize("name", ["format-1.json", "format-1-with-files.json"])
def test_a_report_of_an_earlier_release_needs_unsafe_whatever_it_calls_safe(tmp_path, name):
    saved = ROOT / "tests/saved" / name
    report = json.loads(saved.read_text())
    as_saved = BUG.replace('live = {"state": state}\n', "").replace(
        "dict(live)", '{"state": state}'
    )
    sources = report.get("sources") or {"program.py": as_saved}
    paths = [write(tmp_path / report["directory"], text, file) for file, text in sources.items()]
    assert "fixed " not in tool(tmp_path, "fix", saved).stderr
    assert [path.read_text(encoding="utf-8") for path in paths] == list(sources.values())
    run = tool(tmp_path, "fix", "--unsafe", saved)
    assert run.code == 0, run.stderr
    assert run.stderr.count("fixed ") == sum(bool(f["edits"]) for f in report["findings"]) > 0


def on_a_terminal(folder, answers, *arguments):
    """The exit status, and all that was shown."""
    import pty

    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "tensorshare", "fix", *arguments]
    with subprocess.Popen(command, cwd=folder, stdin=theirs, stdout=theirs, stderr=theirs) as run:
        os.close(theirs)
        os.write(ours, answers.encode())
        shown = b""
        with contextlib.suppress(OSError):  # which is how Linux ends it
            while chunk := os.read(ours, 4096):
                shown += chunk
        os.close(ours)
    return run.returncode, shown.decode()


@unix_only
@pytest.mark.parametrize(
    ("answers", "status", "printed"),
    [
        ("y\ny\n", 0, ["6.0", "14.0"]),
        ("n\ny\n", 0, ["9.0", "14.0"]),
        ("\n\n", 0, ["9.0", "16.0"]),
        ("y\n\x04", 130, ["9.0", "16.0"]),
    ],
    ids=["both", "one", "enter is no", "left at the second"],
)
def test_a_terminal_is_shown_each_unproven_fix_and_asked(tmp_path, answers, status, printed):
    path = reported(tmp_path, (BUG + LOST).encode())
    code, shown = on_a_terminal(tmp_path, answers, "r.json", "r.json")
    assert (code, shown.count("[y/N]")) == (status, 2)
    first = shown.partition("[y/N]")[0]
    assert "changed after it was kept" in first and "+import copy" in first
    assert [line.split()[0] for line in python(tmp_path, path.name).stdout.splitlines()] == printed


@unix_only
def test_a_terminal_is_not_asked_about_a_proof_a_diff_or_a_file_that_is_refused(tmp_path):
    path = reported(tmp_path, LOST.encode())
    report = json.loads((tmp_path / "r.json").read_text())
    report["findings"][0]["proven"] = True
    (tmp_path / "proof.json").write_text(json.dumps(report))
    assert "[y/N]" not in on_a_terminal(tmp_path, "", "--diff", "r.json")[1]
    assert on_a_terminal(tmp_path, "", "proof.json")[1].startswith("fixed lost-write")
    path.write_text("# later\n" + LOST)
    code, shown = on_a_terminal(tmp_path, "", "r.json")
    assert (code, "[y/N]" in shown) == (1, False)


def test_a_yes_in_a_pipe_is_no_consent(tmp_path):
    path = reported(tmp_path, LOST.encode())
    assert tool(tmp_path, "fix", "r.json", stdin="y\n").code == 0
    assert path.read_text() == LOST


def test_a_fix_in_two_files_is_not_made_by_half(tmp_path):
    first, second = (write(tmp_path, LOST, name) for name in ("a.py", "b.py"))
    report = explain(tmp_path, "import a, b").report
    one, other = report["findings"]
    report["findings"] = [{**one, "edits": one["edits"] + other["edits"], "proven": True}]
    (tmp_path / "report.json").write_text(json.dumps(report))
    second.write_text("# later\n" + LOST)
    assert tool(tmp_path, "fix", "report.json").code == 1
    assert first.read_text() == LOST
