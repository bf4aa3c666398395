"""`audit --baseline`: all that is new is told, and nothing else."""

import json
import re
import textwrap

import pytest
from running import ROOT, audit_quickly, explain_quickly, halves, python, tool, tool_quickly, write

from tensorshare._rules.registry import page

GATE = ("--baseline", "saved.json", "--fail-on", "warning")
PROGRAM = """
import numpy as np

def _shift(x):
    x -= x.min()
    return x

def scaled(x):
    return _shift(x.copy()) / 2

def total(x):
    return scaled(x).sum()

def solve(b):
    r = b * 1.0
    p = r.copy()
    for _ in range(3):
        r -= 0.1 * p
    return r

def tidy(x, copy=True):
    x = np.array(x, float) if copy else np.asarray(x, float)
    x += 1
    return x.sum()

def spread(x):
    x = np.asarray(x, float) if x.dtype != np.float32 else x.copy()
    x *= 2
    return x.sum()

total(np.arange(1.0, 4.0)), solve(np.ones(2))
tidy(np.ones(2)), tidy(np.ones(2), copy=False)
spread(np.ones(2)), spread(np.ones(2, np.float32))
"""


def new_since(folder, old, new):
    audit_quickly(folder, old, output="saved.json")
    run = audit_quickly(folder, new, *GATE)
    return run, [finding for finding in run.report["findings"] if finding["rule"] == "new-effect"]


@pytest.mark.parametrize(
    ("old", "new", "function"),
    [
        ("_shift(x.copy())", "_shift(x)", "scaled"),  # which three functions pass on
        ("p = r.copy()", "p = r", "solve"),  # which no caller can see
        ("np.array(x, float) if", "np.asarray(x, float) if", "tidy"),  # it was only on request
        ("else x.copy()", "else x", "spread"),  # it was only for float64
    ],
)
def test_a_dropped_copy_is_one_finding_that_fails_the_run(old, new, function, tmp_path):
    run, (finding,) = new_since(tmp_path, PROGRAM, PROGRAM.replace(old, new))
    assert run.code == 1
    assert finding["severity"] == "warning"
    assert function in {place["function"] for place in finding["locations"]}


def test_the_file_is_the_same_after_lines_move_and_nothing_is_new(tmp_path):
    shared = PROGRAM.replace("p = r.copy()", "p = r").replace("r -= 0.1 * p", "r -= 0.1; p.sum()")
    shared += "a = np.ones(2)\n_shift(a)\na.sum()\n"
    moved = "# a comment\n\n" + shared.replace("\ndef ", "\n\ndef ")
    options = "--ignore", "stale-snapshot", "--ignore", "write-through"
    saved = audit_quickly(tmp_path, shared, *options, output="saved.json").report
    again = audit_quickly(tmp_path, moved, *options).report
    assert saved["effects"] and saved["divergences"]
    assert all(saved[key] == again[key] for key in ("effects", "divergences", "not_run"))
    assert audit_quickly(tmp_path, moved, *options, *GATE).code == 0


def test_a_clean_audit_is_the_same_file_byte_for_byte(tmp_path):
    audit_quickly(tmp_path, PROGRAM, output="saved.json")
    audit_quickly(tmp_path, "\n\n# moved\n" + PROGRAM)
    assert (tmp_path / "saved.json").read_text() == (tmp_path / "report.json").read_text()


def test_saving_it_again_accepts_what_is_new(tmp_path):
    slipped = PROGRAM.replace("_shift(x.copy())", "_shift(x)")
    assert new_since(tmp_path, PROGRAM, slipped)[1]
    saved = audit_quickly(tmp_path, slipped, "--baseline", "saved.json", output="saved.json")
    assert saved.rules == []
    assert audit_quickly(tmp_path, slipped, *GATE).code == 0


def test_a_run_that_leaves_functions_out_does_not_replace_its_baseline(tmp_path):
    saved = audit_quickly(tmp_path, PROGRAM, output="saved.json").report
    shorter = PROGRAM.rpartition("spread(np.ones(2)), ")[0]
    run = audit_quickly(tmp_path, shorter, "--baseline", "saved.json", output="saved.json")
    assert run.report == saved
    assert "1 in code that did not run" in run.stderr


def test_a_report_of_explain_is_no_baseline_for_an_audit(tmp_path):
    explain_quickly(tmp_path, PROGRAM)
    run = tool_quickly(tmp_path, "audit", "--baseline", "report.json", "program.py")
    assert run.code == 2
    assert "report.json is not an audit" in run.stderr


def test_the_examples_do_what_the_page_says(tmp_path):
    faulty, corrected = re.findall(r"```python\n(.*?)```", page("new-effect"), re.S)
    assert new_since(tmp_path, corrected, corrected)[0].rules == []
    assert new_since(tmp_path, corrected, faulty)[0].rules == ["new-effect"]


SLIPS = [
    path
    for rule in ("write-through", "stale-snapshot")
    for path in sorted((ROOT / "tests/programs" / rule).glob("*.py"))[::12]
]


@pytest.mark.parametrize("path", SLIPS, ids=lambda path: path.stem)
def test_a_bug_is_new_against_its_twin_and_keeps_its_own_finding(path, tmp_path):
    bug, twin = halves(path)
    run, new = new_since(tmp_path, twin, bug)
    assert new and path.parent.name in run.rules
    assert new_since(tmp_path, bug, bug)[1] == []


LIBRARY = """
    import numpy as np
    def centre(x):
        x = np.asarray(x, float)
        x -= x.mean()
    def scaled(x):
        x = x.copy()
        x *= 2
        return x.sum()
    def idle(x): return x
"""
TESTS = """
    import numpy as np
    import pytest
    import library
    def helper(x): x += 1
    @pytest.mark.parametrize("given", [np.arange(3.0), [1.0, 2.0]])
    def test_centre(given): library.centre(given)
    def test_scaled():
        helper(np.ones(2))
        assert library.scaled(np.ones(2)) == 4
"""


def test_under_pytest_with_and_without_workers(tmp_path):
    write(tmp_path, LIBRARY, "library.py")
    write(tmp_path, TESTS, "test_it.py")
    audit = "-m", "pytest", "--tensorshare-audit"
    alone = python(tmp_path, *audit, "--tensorshare-output", "saved.json")
    assert "changes `x` when it is float64, and not when it is a list" in alone.stdout
    python(tmp_path, *audit, "-n", "2", "--tensorshare-output", "workers.json")
    tool(tmp_path, "audit", "--output", "command.json", "-m", "pytest", "-n", "2")
    saved, *others = (
        json.loads((tmp_path / f"{name}.json").read_text())
        for name in ("saved", "workers", "command")
    )
    assert [row["function"] for row in saved["effects"]] == ["centre"]
    assert saved["not_run"] == {"library.py": ["idle"]}
    for other in others:
        assert (other["effects"], other["not_run"]) == (saved["effects"], saved["not_run"])
    write(tmp_path, LIBRARY.replace("x.copy()", "x"), "library.py")
    gate = "--tensorshare-baseline", "saved.json", "--tensorshare-fail-on", "warning"
    slipped = python(tmp_path, *audit, "-n", "2", *gate)
    assert "FAILED test_it.py::test_scaled" in slipped.stdout
    assert "1 failed, 2 passed" in slipped.stdout
    assert "`scaled` now changes `x`" in slipped.stdout


def test_a_partial_baseline_needs_an_edit_or_an_outermost_call_for_a_warning(tmp_path):
    library = """
        import numpy as np
        def _scaled(x, factor):
            x *= factor
            return x.sum()
        def inner(x, factor): return _scaled(x.copy(), factor)
        def outer(x, factor): x *= factor
    """
    tests = """
        import os, numpy as np, pytest, library
        from tensorshare._api import pytest_rounds
        pytest_rounds.FREE_INSPECTIONS = 0  # as in a large suite
        @pytest.mark.parametrize("number", range(3))
        def test_it(number):
            for name in ("inner", "outer"):
                getattr(library, name)(np.ones(2), 2 if os.environ.get("DOUBLED") == name else 1)
    """
    write(tmp_path, library, "library.py")
    write(tmp_path, tests, "test_it.py")

    def told(doubled, *options):
        arguments = "audit", "--suspects", "--output", "report.json", *options, "-m", "pytest"
        tool(tmp_path, *arguments, DOUBLED=doubled)
        report = json.loads((tmp_path / "report.json").read_text())
        return [[one["message"] for one in report[kind]] for kind in ("findings", "suspects")]

    assert told("") == [[], []]
    (tmp_path / "report.json").rename(tmp_path / "saved.json")
    assert told("outer", *GATE) == [["`outer` now changes `x`"], []]
    write(tmp_path, library.replace("x *= factor\n", "x*=factor  # reformatted\n"), "library.py")
    assert told("inner", *GATE) == [[], ["`_scaled` now changes `x`"]]
    write(tmp_path, library.replace("x.sum()", "x.max()"), "library.py")
    assert told("inner", *GATE) == [["`_scaled` now changes `x`"], []]


LOOP = """
import os, numpy as np
is_shared = "SHARED" in os.environ
for turn in range({turns}):
    r = np.ones(2)
    p = r.copy()
    if is_shared:
        p = r
    r -= 0.1
    p.sum()
"""


@pytest.mark.parametrize("is_in_a_function", [False, True])
@pytest.mark.parametrize(
    ("turns", "is_edited", "kind"),
    [(2, False, "findings"), (200, False, "suspects"), (200, True, "findings")],
)
def test_what_a_sampled_loop_newly_shows_needs_an_edit_for_a_warning(
    turns, is_edited, kind, is_in_a_function, tmp_path
):
    program = LOOP.format(turns=turns)
    if is_in_a_function:
        program = f"def main():{textwrap.indent(program, '    ')}main()\n"
    write(tmp_path, program, "program.py")
    tool(tmp_path, "audit", "--output", "saved.json", "program.py")
    if is_edited:
        write(tmp_path, program.replace("r.copy()", "r"), "program.py")
    environment = {} if is_edited else {"SHARED": "1"}
    options = "--baseline", "saved.json", "--suspects", "--output", "report.json"
    tool(tmp_path, "audit", *options, "program.py", **environment)
    report = json.loads((tmp_path / "report.json").read_text())
    told = [key for key in ("findings", "suspects") for one in report[key] if _is_new(one)]
    assert told == [kind]


def _is_new(story):
    return story["rule"] == "new-effect"
