import re

import pytest
from running import explain_quickly, needs_a_gpu, tool

from tensorshare._rules.registry import RULES, load, page

ON_A_GPU = ("device-race", "stale-capture")
HIDE_THE_GPU = "import os, torch; os.environ['CUDA_VISIBLE_DEVICES'] = ''"
OF_ONE_RUN = [rule for rule in RULES if rule != "new-effect"]  # whose page `tests/audit` runs


@pytest.mark.parametrize(
    "rule", [pytest.param(rule, marks=[needs_a_gpu] * (rule in ON_A_GPU)) for rule in OF_ONE_RUN]
)
def test_the_examples_do_what_the_page_says(rule, tmp_path):
    faulty, corrected = re.findall(r"```python\n(.*?)```", page(rule), re.S)
    if rule == "device-dependent":  # it foretells what a GPU would do
        faulty = faulty.replace("import torch", HIDE_THE_GPU)
    run = explain_quickly(tmp_path, faulty)
    assert run.rules == [rule]
    assert run.code == 1 or load(rule).severity == "hint"
    run = explain_quickly(tmp_path, corrected)
    assert (run.code, run.rules) == (0, [])


def test_the_command_prints_the_page_and_the_list(tmp_path):
    assert tool(tmp_path, "rule", "lost-write").stdout == page("lost-write")
    listing = tool(tmp_path, "rule").stdout
    assert all(rule in listing for rule in RULES)
    assert max(map(len, listing.split("\n"))) <= 100
