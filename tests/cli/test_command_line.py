import json
import os
import signal

import pytest
from running import SIGHUP, explain, python, started, tool, unchanged, unix_only, write

VIEW = "import numpy as np\na = np.ones(4)\nb = a.reshape(2, 2)\n"
BUG = "import numpy as np\na = np.ones((3, 3))\na[[0, 1]][:, 0] = 0\n"


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["explain", "absent.py"], "absent.py does not exist"),
        (["explain", "."], "is a folder"),
        (["explain"], "Missing argument"),
        (["explain", "--colour", "program.py"], "--colour"),
        (["explain", "--format", "xml", "program.py"], "xml"),
        (["explain", "--output", "program.py/r.json", "program.py"], "cannot write program.py/r"),
        (["explain", "--output", ".", "program.py"], "it is a folder"),
        (["explain", "--output", "program.py", "program.py"], "would overwrite program.py"),
        (["explain", "--output", "link.txt", "program.py"], "would overwrite link.txt"),
        (["explain", "--output", "program.py", "-m", "program"], "would overwrite program.py"),
        (["explain", "--ignore", "lost-writes", "program.py"], "nearest is 'lost-write'"),
        (["explain", "-m", "absent"], "No module named absent"),
        (["rule", "gradcut"], "nearest is 'grad-cut'"),
        (["matrix", "--api", "astensor"], "as_tensor"),
        (["matrix", "--source", "lists"], "transposed"),
        (["report", "absent.json"], "cannot read absent.json"),
    ],
)
def test_bad_input_is_one_line_and_exit_2_before_the_program_starts(tmp_path, arguments, says):
    script = write(tmp_path, "print('started')")
    (tmp_path / "link.txt").hardlink_to(script)
    run = tool(tmp_path, *arguments)
    assert (run.code, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert says in run.stderr
    assert script.read_text() == "print('started')"


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ("ignores = []", "unknown key 'ignores'; the nearest is 'ignore'"),
        ("ignore = ['lostwrite']", "nearest is 'lost-write'"),
        ("ignore = 'lost-write'", "must be a list of strings"),
        ("fail-on = 'errors'", "nearest is 'error'"),
        ("ignore = [", "pyproject.toml"),
    ],
)
def test_bad_settings(tmp_path, table, says):
    write(tmp_path, f"[tool.tensorshare]\n{table}", "pyproject.toml")
    write(tmp_path, "print('started')")
    run = tool(tmp_path, "explain", "program.py")
    assert (run.code, run.stdout) == (2, "")
    assert says in run.stderr


def test_failing_and_ignoring(tmp_path):
    assert explain(tmp_path, BUG).code == 0
    assert explain(tmp_path, BUG, "--fail-on", "warning").code == 1
    assert explain(tmp_path, BUG + "raise SystemExit(5)", "--fail-on", "error").code == 5
    assert explain(tmp_path, BUG, "--ignore", "lost-write").rules == []
    settings = tmp_path / "pyproject.toml"
    settings.write_bytes(b"\xef\xbb\xbf[tool.tensorshare]\r\nfail-on = 'error'\r\n")
    assert explain(tmp_path, BUG).code == 1
    settings.write_text("[tool.tensorshare]\nfail-on = 'error'\nignore = ['lost-write']")
    assert explain(tmp_path, BUG).code == 0


@pytest.mark.parametrize(
    ("ending", "rules"),
    [
        ("0  # tensorshare: ignore[lost-write]", []),
        ("(\n  0\n)  # tensorshare: ignore[grad-cut, lost-write]", []),
        ("0  # tensorshare: ignore", []),
        ("0  # tensorshare: ignore[grad-cut]", ["lost-write"]),
        ("len('# tensorshare: ignore[lost-write]')", ["lost-write"]),
    ],
)
def test_comments_suppress(tmp_path, ending, rules):
    assert explain(tmp_path, BUG.replace("= 0", f"= {ending}")).rules == rules


def test_a_comment_with_an_unknown_rule_is_an_error(tmp_path):
    write(tmp_path, "print('started')  # tensorshare: ignore[lostwrite]")
    run = tool(tmp_path, "explain", "program.py")
    assert (run.code, run.stdout) == (2, "")
    assert "program.py:1: unknown rule 'lostwrite'; the nearest is 'lost-write'" in run.stderr


def test_a_syntax_error_is_pythons_own(tmp_path):
    write(tmp_path, "x = (1,\nprint(]")
    observed, plain = tool(tmp_path, "explain", "program.py"), python(tmp_path, "program.py")
    assert (observed.code, observed.stderr.partition("run: ")[0]) == (plain.code, plain.stderr)
    write(tmp_path, "def f(:", "broken.py")
    unchanged(tmp_path, "import broken")


@pytest.mark.parametrize(
    "ending",
    [
        "raise SystemExit('a message')",
        "raise SystemExit(3)",
        "import os; os._exit(4)",
        "1 / 0",
        "raise KeyboardInterrupt",
        "import signal; signal.raise_signal(signal.SIGTERM)",
        "import os, sys; os.chdir('/'); sys.stderr.close()",
        "import sys; sys.stderr.close(); sys.exit('a message')",
        "import sys; sys.stderr.close(); 1 / 0",
        "import sys; sys.stderr = None; sys.exit('a message')",
        "import sys; sys.excepthook = lambda *_: sys.exit(6); 1 / 0",
        "import os; os.execlp('sh', 'sh', '-c', 'echo replaced; exit 8')",
        "import os; os.execv('absent', ['absent'])",
    ],
)
def test_every_ending_keeps_its_status_and_gives_a_report(tmp_path, ending):
    assert len(unchanged(tmp_path, VIEW + ending).rows("a.reshape(2, 2)")) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, SIGHUP])
@unix_only
def test_a_signal_in_the_middle_of_a_run(tmp_path, number):
    write(tmp_path, VIEW + "print(flush=True)\nwhile True:\n    b = a[1:]")
    command = "-m", "tensorshare", "explain", "--exhaustive", "program.py"
    with started(tmp_path, *command) as process:
        process.stdout.readline()
        process.send_signal(number)
        said = process.communicate(timeout=60)[1]
    assert process.returncode == -number
    assert "a.reshape(2, 2)" in said
    assert "_analysis" not in said


def test_the_program_keeps_its_arguments_and_stdin(tmp_path):
    write(tmp_path, "import sys; print(sys.argv[1:], input())", "my folder/a script.py")
    arguments = ["my folder/a script.py", "--format", "x", "--", "--help"]
    run = tool(tmp_path, "explain", *arguments, stdin="typed\n")
    assert run.stdout == python(tmp_path, *arguments, stdin="typed\n").stdout != ""


def test_a_package_as_main_and_its_modules(tmp_path):
    write(tmp_path, "", "pack/__init__.py")
    write(tmp_path, VIEW, "pack/data.py")
    main = "import sys\nfrom . import data\nprint(__spec__.name, sys.argv, data.a[1:])\n1 / 0"
    write(tmp_path, main, "pack/__main__.py")
    run = tool(tmp_path, "explain", "--output", "r.json", "-m", "pack", "-m", "x")
    plain = python(tmp_path, "-m", "pack", "-m", "x")
    assert (run.stdout, run.stderr) == (plain.stdout, plain.stderr)
    rows = json.loads((tmp_path / "r.json").read_text())["conversions"]
    assert {row["file"] for row in rows} == {"pack/data.py", "pack/__main__.py"}
    assert not any(b"tensorshare gate" in path.read_bytes() for path in tmp_path.rglob("*.pyc"))


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + VIEW.replace("b =", "é = 'é'; b =").encode(),
        VIEW.replace("b =", "é = 'é'; b =").replace("\n", "\r\n").encode(),
        b"#coding:latin-1\n"
        + VIEW.replace("\na =", "; a =").replace("b =", "é = 'é'; b =").encode("latin-1"),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "saved.py").write_bytes(content)
    (row,) = explain(tmp_path, "import saved").rows("a.reshape(2, 2)")
    assert (row["line"], row["column"]) == (3, 13)


def test_a_module_beside_the_script_wins_over_the_tools_own_imports(tmp_path):
    for name in ("click", "json", "textwrap", "html", "timeit"):
        write(tmp_path, "MINE = True", f"app/{name}.py")
    program = """
        import click, html, json, textwrap
        memoryview(b"ab")
        import timeit
        print(json.MINE, click.MINE, timeit.MINE)
    """
    write(tmp_path, program, "app/main.py")
    run = tool(tmp_path, "explain", "app/main.py")
    assert run.stdout == "True True True\n"
    assert "internal error" not in run.stderr
    assert "tensorshare: no findings" in run.stderr


def test_include_and_exclude(tmp_path):
    library = """
        def predict(x):
            x -= x.mean()
            return x.reshape(1, -1) * 2
    """
    write(tmp_path, library, "site-packages/vendor/__init__.py")
    write(tmp_path, VIEW, "legacy/old.py")
    program = """
        import sys
        sys.path.append("site-packages")
        import numpy as np, vendor, legacy.old
        data = np.arange(4.0)
        vendor.predict(data)
        print(data.sum())
    """
    run = explain(tmp_path, program, "--exclude", "legacy/*", "--include", "absent")
    assert (run.report["conversions"], run.rules) == ([], [])
    assert [row["argument"] for row in run.report["mutations"]] == ["data"]
    assert "absent matched no module" in run.report["notices"][0]
    (finding,) = explain(tmp_path, program, "--include", "vendor").report["findings"]
    written = finding["locations"][finding["primary"]]
    assert (written["file"], written["line"]) == ("site-packages/vendor/__init__.py", 2)
    assert written["stack"] == [{"file": "program.py", "line": 5, "function": "<module>"}]


def test_numpy_itself_can_be_included_though_it_makes_arrays_while_it_is_imported(tmp_path):
    run = explain(tmp_path, VIEW, "--include", "numpy")
    assert "program.py" in {row["file"] for row in run.report["conversions"]}


def test_an_output_that_fails_late_loses_nothing(tmp_path):
    (tmp_path / "out").mkdir()
    write(tmp_path, VIEW + "import shutil; shutil.rmtree('out')")
    run = tool(tmp_path, "explain", "--output", "out/report.txt", "program.py")
    assert "cannot write" in run.stderr
    assert "a.reshape(2, 2)" in run.stderr


@unix_only
def test_a_file_that_is_no_report_survives_a_killed_run(tmp_path):
    (tmp_path / "report.json").write_text("old")
    write(tmp_path, "import os; os.kill(os.getpid(), 9)")
    tool(tmp_path, "explain", "--output", "report.json", "program.py")
    assert (tmp_path / "report.json").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["program.py", "report.json"]


def test_a_fault_in_the_tool_is_reported_and_does_not_reach_the_program(tmp_path):
    sabotage = "from tensorshare._analysis.copies import conversions\nconversions.of = None\n"
    write(tmp_path, sabotage + VIEW + "print(b.sum())")
    run = tool(tmp_path, "explain", "program.py")
    assert (run.code, run.stdout) == (0, "4.0\n")
    assert "internal error: TypeError" in run.stderr
