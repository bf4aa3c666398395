"""Each program in tests/programs is a bug and its innocent twin, under a common head.

Whether there is harm is the program's own word: it prints `symptom: True`, or it dies.
"""

import pytest
from running import ROOT, explain_quickly, halves, with_edits

from tensorshare._rules.registry import RULES

PROGRAMS = sorted((ROOT / "tests/programs").glob("*-*/*.py"))
CORRECT = sorted((ROOT / "tests/programs/correct").glob("*.py"))
each_program = pytest.mark.parametrize("path", PROGRAMS, ids=lambda p: f"{p.parent.name}/{p.stem}")
# One hazard, seen from its two ends.
SAME_HAZARD = {"write-through", "stale-snapshot"}


def shows_harm(run):
    return run.code != 0 or "symptom: True" in run.stdout


def test_every_rule_has_three_programs():
    for rule in RULES:
        assert sum(path.parent.name == rule for path in PROGRAMS) >= 3


@each_program
def test_the_bug_is_found_and_its_fix_cures_it(path, tmp_path):
    rule, text = path.parent.name, halves(path)[0]
    marked = {n for n, line in enumerate(text.split("\n"), start=1) if line.endswith("# <-")}
    run = explain_quickly(tmp_path, text)
    assert shows_harm(run) or "symptom" not in text
    assert len(run.rules) == 1, run.report["findings"]
    (finding,) = run.report["findings"]
    assert finding["rule"] in (SAME_HAZARD if rule in SAME_HAZARD else {rule})
    assert marked & {place["line"] for place in finding["locations"]}
    assert finding["fix"]
    if finding["edits"]:
        fixed = explain_quickly(tmp_path, with_edits(text, finding["edits"]))
        assert not shows_harm(fixed), (finding["fix"], fixed.stderr)
        assert fixed.rules == []


@each_program
def test_the_twin_is_silent(path, tmp_path):
    run = explain_quickly(tmp_path, halves(path)[1])
    assert not shows_harm(run), run.stderr
    assert run.report["findings"] == []


@pytest.mark.parametrize("options", [(), ("--exhaustive",)], ids=["sampled", "exhaustive"])
@pytest.mark.parametrize("path", CORRECT, ids=lambda path: path.stem)
def test_intended_sharing_is_silent(path, options, tmp_path):
    run = explain_quickly(tmp_path, path.read_text(), *options)
    assert run.code == 0, run.stderr
    assert run.alarms == []


@pytest.mark.parametrize("seed", range(6, 10))
def test_a_fetch_that_changes_its_store_is_found_in_any_order(seed, tmp_path):
    text = halves(ROOT / "tests/programs/write-through/dataset_of_dicts.py")[0]
    seeded = text.replace("import torch\n", f"import torch; torch.manual_seed({seed})\n")
    assert explain_quickly(tmp_path, seeded).rules == ["write-through"]


@pytest.mark.parametrize(
    "call",
    ["torch.ones(2).cuda(99)", "torch.ones(2).to('cuda:99')", "torch.tensor([1], device=99)"],
)
def test_a_missing_device_is_not_blamed_on_the_value(call, tmp_path):
    run = explain_quickly(tmp_path, f"import torch\n{call}")
    assert run.code == 1
    assert run.rules == []


def test_a_write_to_the_items_of_a_list_subclass_is_seen_late_in_a_loop(tmp_path):
    program = """
        import torch
        class Tensors(list): pass
        def halved(tensors):
            torch._foreach_mul_(tensors, 0.5)
            return tensors[0] * 2
        kept = torch.ones(2)
        for step in range(700):
            halved(Tensors([kept if step == 650 else torch.ones(2)]))
        print(kept.sum())
    """
    run = explain_quickly(tmp_path, program)
    assert run.stdout == "tensor(1.)\n"
    told = (*run.report["findings"], *run.report["suspects"])
    assert 4 in {place["line"] for one in told for place in one["locations"]}


def test_initialising_a_layer_that_is_passed_in_is_not_even_a_suspect(tmp_path):
    program = """
        from torch import nn
        def initialise(layer):
            nn.init.xavier_normal_(layer.weight)
            return layer.weight * 2
        class Gate(nn.Module):
            def __init__(self, linear):
                super().__init__()
                self.linear = linear
                initialise(self.linear)
                self.norm = nn.LayerNorm(2)
        shared = nn.Linear(2, 2)
        gates = nn.ModuleList()
        for _ in range(2):
            gates.append(Gate(shared))
        print(shared.weight.sum())
    """
    run = explain_quickly(tmp_path, program)
    assert run.report["findings"] == run.report["suspects"] == []
