"""Programs as people start them."""

import json
import os
import shutil
import sys

import pytest
from running import explain, python, tool, unchanged, unix_only, write

CHILD = """
    import sys
    import numpy as np
    grid = np.ones((4, 4))
    grid[[0, 1]][:, 0] = 0
    print(sys.argv, sys.orig_argv[1:], sys.path[0], sys.flags.optimize, __name__)
    raise ValueError
"""


def console_script(folder, text):
    path = write(folder, "", "bin/acme-train")
    path.write_text(text)
    path.chmod(0o755)
    return {"PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"}


@unix_only
def test_a_console_script_is_found_on_the_path(tmp_path):
    write(tmp_path, CHILD, "src/acme.py")
    path = console_script(tmp_path, f"#!{sys.executable}\nimport acme\n")
    run = tool(
        tmp_path, "explain", "acme-train", "--fast", PYTHONPATH=str(tmp_path / "src"), **path
    )
    assert "--fast" in run.stdout and "error[lost-write]" in run.stderr
    run = tool(tmp_path, "explain", "acme-train", **console_script(tmp_path, "#!/bin/sh\nls\n"))
    assert run.code == 2 and "not a Python script" in run.stderr


@pytest.mark.parametrize(
    "command",
    [
        "[sys.executable, 'child.py', 'a b']",
        "[sys.executable, '-O', '-W', 'ignore', '-m', 'child']",
        "[sys.executable, '-c', 'import child']",
        pytest.param("['bin/acme-train', '1']", marks=unix_only),
    ],
)
def test_python_children_are_followed_and_cannot_tell(tmp_path, command):
    child = write(tmp_path, CHILD, "child.py")
    console_script(tmp_path, f"#!{sys.executable}\n{child.read_text()}")
    text = f"""
        import subprocess, sys
        done = subprocess.run({command}, capture_output=True, text=True)
        print(done.args, done.returncode, done.stdout, done.stderr.split()[-1])
    """
    assert unchanged(tmp_path, text).rules == ["lost-write"]


def test_children_that_are_not_followed_are_named(tmp_path):
    write(tmp_path, "print('child')", "child.py")
    text = """
        import os, subprocess, sys
        subprocess.run(["hostname"], capture_output=True)
        subprocess.run([sys.executable, "-S", "child.py"])
        print(subprocess.run([sys.executable, "-m", "missing"], capture_output=True))
        os.system(f"{sys.executable} child.py")
    """
    notices = unchanged(tmp_path, text).report["notices"]
    assert len(notices) == 2 and all("was not observed" in notice for notice in notices)


@pytest.mark.parametrize(
    ("rank", "size"),
    [
        ("SLURM_PROCID", "SLURM_NTASKS"),
        ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
        ("PMI_RANK", "PMI_SIZE"),
    ],
)
@pytest.mark.parametrize("output", ["out/{rank}.json", "out/r.json"])
def test_ranks_never_overwrite_each_other(tmp_path, rank, size, output):
    write(tmp_path, "pass")
    for number in "01":
        environment = {"SLURM_PROCID": "0", "SLURM_STEP_ID": "0", rank: number, size: "2"}
        python(
            tmp_path,
            "-m",
            "tensorshare",
            "explain",
            "--output",
            output,
            "program.py",
            **environment,
        )
    reports = sorted((tmp_path / "out").iterdir())
    assert [json.loads(report.read_text())["ranks"] for report in reports] == [[0], [1]]


def test_a_child_that_does_not_compile_fails_in_pythons_own_words(tmp_path):
    (tmp_path / "child.py").write_bytes(b"\x89")
    text = """
        import subprocess, sys
        print(subprocess.run([sys.executable, "child.py"], capture_output=True).stderr)
    """
    assert "Non-UTF-8 code" in unchanged(tmp_path, text).stdout


@pytest.mark.skipif(not shutil.which("file"), reason="needs file")
def test_asking_what_kind_of_file_python_is_starts_no_python(tmp_path):
    run = explain(tmp_path, "import platform\nplatform.architecture()")
    assert run.report["notices"] == []
