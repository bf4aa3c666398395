import re

import numpy as np
from running import explain_quickly, tool_quickly

from tensorshare import compare

MANY = "\n".join(f"v{n} = np.asarray(small, dtype=float)" for n in range(30))
LARGE = "\n".join(f"c{n} = large[: {130_000 + 1000 * n}].copy()" for n in range(14))
HEAD = "import numpy as np\nsmall = np.ones(3)\nlarge = np.ones(200_000)\n"


def shown(folder, text, *options):
    report = explain_quickly(folder, text).report
    output = tool_quickly(folder, "report", *options, "report.json").stdout
    return report, output, [int(line) for line in re.findall(r"(?m)^program.py:(\d+) ", output)]


def test_a_clean_run_with_nothing_to_act_on_takes_a_few_lines(tmp_path):
    report, output, rows = shown(tmp_path, HEAD + MANY)
    assert (rows, len(report["conversions"])) == ([], 30)
    assert "30 rows left out" in output and output.count("\n") <= 5


def test_the_ten_costliest_rows_are_shown_and_all_shows_the_rest(tmp_path):
    text = f"{HEAD}{LARGE}\n{MANY}"
    report, output, rows = shown(tmp_path, text)
    assert rows == list(range(8, 18))
    assert f"{len(report['conversions']) - 10} rows left out" in output
    assert len(shown(tmp_path, text, "--all")[2]) == len(report["conversions"])


def test_list_literals_and_gradients_that_nothing_takes_are_left_out(tmp_path):
    report, output, rows = shown(tmp_path, "import numpy as np\na = np.array([1, 2])\nb = a[1:]")
    assert (rows, len(report["conversions"])) == ([3], 2)
    assert "gradient" not in output and "untracked" not in output


def test_a_comparison_has_its_table_only_if_that_explains_it():
    a = np.ones((2, 3))
    plain = [compare(a, a.view()), compare(a, a.copy()), compare(a, a.astype(int)), compare([1], a)]
    assert [str(one).count("\n") for one in plain] == [1, 1, 1, 1]
    for one in (compare(a.T, a.T.reshape(-1)), compare(a[0], a[1])):
        assert "strides" in str(one).split("\n", 2)[2] and "requires_grad" not in str(one)
