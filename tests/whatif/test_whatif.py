"""The verdicts of `whatif`, against really applying its patches."""

import json
import subprocess
import textwrap

import pytest
from running import (
    explain_quickly,
    needs_git,
    python,
    python_quickly,
    tool,
    tool_quickly,
    with_edits,
    write,
)

# `ended` is only a suspect, and is read.
CHAINED = """
    import numpy as np
    gains = ended = np.zeros(3)
    for step in range(3):
        ended[step] = 0
        gains[step] = 1
    print("loss", ended.sum() + 0.11)
"""
HARMLESS = """
    def shifted{n}(scores):
        scores -= scores.max()
        return np.exp(scores).sum()
    scores{n} = np.array([1.0, 4.0])
    print(shifted{n}(scores{n}).round(3), scores{n}.argmax())
"""


def harmless(count):
    return "import numpy as np\n" + "".join(
        textwrap.dedent(HARMLESS).format(n=n) for n in range(count)
    )


def whatif(folder, text, *options, tool=tool_quickly, program=("program.py",)):
    write(folder, text)
    run = tool(folder, "whatif", "--output", "report.json", *options, *program)
    run.report = json.loads((folder / "report.json").read_text())
    assert run.report["internal_errors"] == []
    run.stories = [*run.report["findings"], *run.report["suspects"]]
    run.verdicts = [story.get("matters") for story in run.stories]
    return run


def test_it_quotes_what_the_patched_program_really_prints(tmp_path):
    run = whatif(tmp_path, CHAINED)
    (story,) = run.stories
    assert (run.code, story["matters"]) == (0, True)
    assert story["outcome"].endswith("at line 2, `loss 3.11` becomes `loss 0.11`")
    assert run.stderr.startswith("tensorshare: the program will be run many times")
    source = (tmp_path / "program.py").read_text()
    assert source == textwrap.dedent(CHAINED).lstrip()
    assert python_quickly(tmp_path, with_edits(source, story["edits"])).stdout == "loss 0.11\n"


def test_fix_takes_it_as_unproven(tmp_path):
    whatif(tmp_path, CHAINED)
    assert "not proven" in tool_quickly(tmp_path, "fix", "report.json").stderr
    assert python(tmp_path, "program.py").stdout == "loss 3.11\n"
    tool_quickly(tmp_path, "fix", "--unsafe", "report.json")
    assert python(tmp_path, "program.py").stdout == "loss 0.11\n"


@needs_git
def test_what_matters_comes_first_with_a_patch_that_git_takes(tmp_path):
    write(tmp_path, harmless(1) + textwrap.dedent(CHAINED))
    shown = tool_quickly(tmp_path, "whatif", "program.py").stdout
    assert shown.startswith("matters: with ")
    assert shown.index("diff --git") < shown.index("changes nothing")
    subprocess.run(["git", "apply"], cwd=tmp_path, input=shown, text=True, check=True)
    assert python(tmp_path, "program.py").stdout.endswith("loss 0.11\n")


def test_changes_are_tried_together_and_only_a_group_that_matters_is_split(tmp_path):
    run = whatif(tmp_path, harmless(16))
    assert (run.verdicts, run.report["trial"]["runs"]) == ([False] * 16, 5)
    run = whatif(tmp_path, harmless(16) + textwrap.dedent(CHAINED))
    assert sorted(run.verdicts) == [False] * 16 + [True]
    assert run.report["trial"]["runs"] <= 18


def test_two_changes_that_matter_only_together(tmp_path):
    text = """
        def first(x):
            x -= 1
            return x.sum()
        def second(x):
            x -= 1
            return x.sum()
        a, b = np.ones(1), np.ones(1)
        both = first(a), second(b)
        print("both are intact:", bool(a.sum() * b.sum()))
    """
    run = whatif(tmp_path, harmless(1) + textwrap.dedent(text))
    assert sorted(run.verdicts) == [False, True, True]
    assert all(" and the fix at line " in one["outcome"] for one in run.stories if one["matters"])


def test_every_generator_is_seeded_and_times_and_ids_are_ignored(tmp_path):
    text = """
        import os, random, time, uuid, torch
        print(random.random(), np.random.rand(), np.random.default_rng().random(), torch.rand(1))
        print(*{"a", "b", "c", "d", "e"})
        print("pid", os.getpid(), uuid.uuid4(), f"took {time.perf_counter():.6f} s")
    """
    run = whatif(tmp_path, harmless(1) + textwrap.dedent(text), tool=tool)
    assert (run.code, run.verdicts) == (0, [False])
    assert any(notice.startswith("ignored 3 values") for notice in run.report["notices"])


def test_a_result_beside_a_time_on_one_line_is_still_compared(tmp_path):
    text = "import time\n" + textwrap.dedent(CHAINED).replace('("loss"', '(time.time_ns(), "loss"')
    (story,) = whatif(tmp_path, text).stories
    assert story["outcome"].endswith(", `loss 3.11` becomes `loss 0.11`")


@pytest.mark.parametrize(
    "noise",
    [
        "print('epoch 1 loss', random.SystemRandom().random(), random.SystemRandom().random())",
        "import os; open('runs', 'a').write('x'); raise SystemExit(os.path.getsize('runs') % 2)",
        "import torch; torch.seed(); model = torch.nn.Linear(2, 2)",
    ],
)
def test_a_program_that_differs_too_much_gets_no_verdict(noise, tmp_path):
    run = whatif(tmp_path, f"{harmless(1)}import random\n{noise}")
    assert (run.code, run.verdicts) == (1, [None])
    assert run.report["trial"]["verdict"].startswith("too much differs")


def test_a_value_that_moves_on_slowly_is_not_put_down_to_a_change(tmp_path):
    clock = "import os; open('runs', 'a').write('x'); print('minute', os.path.getsize('runs') // 4)"
    assert whatif(tmp_path, harmless(1) + clock).verdicts == [False]


def test_a_warning_that_quotes_the_patched_line_is_no_result(tmp_path):
    text = harmless(1).replace("scores.max()", "scores.max() + np.exp(-np.ones(1) / 0)")
    assert whatif(tmp_path, text).verdicts == [False]


def test_final_weights_count_though_nothing_prints_them(tmp_path):
    text = """
        import torch
        def main():
            model = torch.nn.Linear(2, 1)
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
            best = model.state_dict()
            for _ in range(3):
                optimizer.zero_grad()
                model(torch.ones(2)).sum().backward()
                optimizer.step()
            model.load_state_dict(best)
        main()
        print("steps", 3)
    """
    (story,) = whatif(tmp_path, text).stories
    assert story["outcome"] == "with a copy at line 5, the final weights differ"


def test_a_program_that_prints_no_figure_is_judged_by_its_arrays(tmp_path):
    text = textwrap.dedent(CHAINED).replace(
        'print("loss", ended.sum() + 0.11)', "curve = ended * 2"
    )
    (story,) = whatif(tmp_path, text + "print('drawn')").stories
    assert story["matters"] and "ends with other values" in story["outcome"]


def test_how_it_ends_counts(tmp_path):
    text = textwrap.dedent(CHAINED).replace('print("loss",', "import sys; sys.exit(int(") + ")"
    (story,) = whatif(tmp_path, text).stories
    assert "it exits with 0, and without that it exits with 3" in story["outcome"]


def test_it_stops_at_the_limit_with_no_verdict_that_is_not_confirmed(tmp_path):
    run = whatif(tmp_path, CHAINED, "--max-runs", "5")
    assert (run.code, run.verdicts, run.report["trial"]["runs"]) == (1, [None], 5)


def test_each_test_has_results_of_its_own(tmp_path):
    shifting = "def {}(x):\n    x -= x.max()\n    return x.sum()\n"
    write(tmp_path, "".join(map(shifting.format, "abc")), "library.py")
    tests = """
        import numpy as np
        from library import a, b, c
        def test_checks():
            x = np.arange(2.0)
            assert a(x) < x.argmax()
        def test_prints():
            x = np.arange(2.0)
            print(b(x), "top", x.max())
        def test_only_runs():
            x = np.arange(2.0)
            y = c(x) * x
    """
    write(tmp_path, tests, "test_it.py")
    run = whatif(tmp_path, "", program=("-m", "pytest", "-q"))
    outcomes = {story["edits"][0]["line"]: story["outcome"] for story in run.stories}
    assert outcomes[2].endswith("changes nothing")
    assert outcomes[5].endswith("`-1.0 top 0.0` becomes `-1.0 top 1.0`")
    assert "in `test_only_runs` ends with other values" in outcomes[8]


@pytest.mark.parametrize("command", ["whatif", "audit", "explain"])
def test_a_text_report_replaces_its_own_kind(command, tmp_path):
    write(
        tmp_path,
        CHAINED if command != "audit" else "import numpy\ndef f(x): return x\nf(numpy.ones(1))",
    )
    for _ in range(2):
        assert tool_quickly(tmp_path, command, "--output", "report.txt", "program.py").code == 0


def test_a_notebook(tmp_path):
    nbformat = pytest.importorskip("nbformat")
    first, _, last = textwrap.dedent(CHAINED).strip().rpartition("\n")
    cells = [nbformat.v4.new_code_cell(text) for text in (first, last)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "study.ipynb")
    (story,) = whatif(tmp_path, "", program=("study.ipynb",)).stories
    assert story["outcome"].endswith("study.ipynb[cell 1]:2, `loss 3.11` becomes `loss 0.11`")


def test_explain_shows_three_suspects_and_the_command_that_tries_them(tmp_path):
    block = textwrap.dedent(CHAINED).replace("gains", "gains{0}").replace("ended", "ended{0}")
    assert (
        len(explain_quickly(tmp_path, "".join(map(block.format, range(5)))).report["suspects"]) == 5
    )
    (tmp_path / "program.py").rename(tmp_path / "my run.py")
    shown = tool_quickly(tmp_path, "explain", "my run.py", "--key=secret").stderr
    title, *leading, more, command = shown.partition("\n\n")[0].split("\n")
    assert leading == [f"  line {5 + 7 * n} also changed `ended{n}`" for n in range(3)]
    assert (title, more) == ("suspects (this may be meant)", "  and 2 more, which --suspects lists")
    assert command.endswith(": tensorshare whatif 'my run.py' ARGUMENTS")
    assert "no findings; 5 suspects" in shown and "secret" not in shown
