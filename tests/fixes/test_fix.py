import json
import os
import shutil

import pytest
from running import ROOT, python, tool, unix_only, write

BUG = """\
import numpy as np  # caf\xe9
state = np.zeros(2)
history = []
for step in range(3):
    state += 1
    history.append({"state": state})  # each step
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
        tool(tmp_path, "fix", "--diff", "r.json", PYTHONIOENCODING="utf-8") if not head else None
    )
    assert path.read_bytes() == saved(BUG)
    assert shown is None or "import copy" in shown.stdout
    expected = "import copy\n" + BUG.replace('{"state": state}', 'copy.deepcopy({"state": state})')
    for _ in range(2):
        assert tool(tmp_path, "fix", "r.json").code == 0
        assert path.read_bytes() == saved(expected)
    assert path.stat().st_mode == mode
    assert python(tmp_path, path.name).stdout.startswith("6.0")


def test_a_name_that_hides_the_copy_module(tmp_path):
    path = reported(tmp_path, ("from copy import copy\n" + BUG).encode())
    tool(tmp_path, "fix", "r.json")
    assert python(tmp_path, path.name).stdout.startswith("6.0")


def test_a_file_that_has_changed_is_refused(tmp_path):
    path = reported(tmp_path, BUG.encode())
    path.write_text(f"# later\n{BUG}")
    run = tool(tmp_path, "fix", "r.json")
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
    run = tool(project, "fix", "r.json")
    assert run.code == 1 and "outside the project" in run.stderr
    assert (tmp_path / "a.py").read_bytes() == BUG.encode()


def test_unsafe_fixes_and_other_rules_are_left(tmp_path):
    path = reported(tmp_path, LOST.encode())
    assert "--unsafe" in tool(tmp_path, "fix", "r.json").stderr
    tool(tmp_path, "fix", "--unsafe", "--rule", "Write-Through", "r.json")
    assert path.read_text() == LOST
    tool(tmp_path, "fix", "--unsafe", "--rule", "LOST-WRITE", "r.json")
    assert python(tmp_path, path.name).stdout == "14.0\n"


def test_a_report_of_the_first_release(tmp_path):
    saved = ROOT / "tests/saved/format-1.json"
    report = json.loads(saved.read_text())
    for file, text in report["sources"].items():
        write(tmp_path / report["directory"], "", file).write_text(text)
    run = tool(tmp_path, "fix", "--unsafe", saved)
    assert run.code == 0, run.stderr
    assert run.stderr.count("fixed ") == sum(bool(f["edits"]) for f in report["findings"]) > 0
