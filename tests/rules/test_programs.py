"""Each program in tests/programs is a bug and its innocent twin, under a common head.

Whether there is harm is the program's own word: it prints `symptom: True`, or it dies.
"""

import pytest
from running import ROOT, SAME_HAZARD, explain_quickly, halves, marked_lines, shows_harm, with_edits

from tensorshare._rules.registry import RULES

PROGRAMS = sorted((ROOT / "tests/programs").glob("*-*/*.py"))
CORRECT = sorted((ROOT / "tests/programs/correct").glob("*.py"))
FIXED_BY_HAND = (ROOT / "tests/programs/fixed_by_hand.txt").read_text().splitlines()[1:]


def name_of(path):
    return f"{path.parent.name}/{path.stem}"


each_program = pytest.mark.parametrize("path", PROGRAMS, ids=name_of)


def test_every_rule_has_three_programs():
    for rule in set(RULES) - {"new-effect"}:  # which `tests/audit` tries on those of others
        assert len(list(ROOT.glob(f"tests/**/programs/{rule}/*.py"))) >= 3


def test_each_program_that_is_fixed_by_hand_exists():
    assert set(FIXED_BY_HAND) <= set(map(name_of, PROGRAMS))


@each_program
def test_the_bug_is_found_and_its_fix_cures_it(path, tmp_path):
    rule, text = path.parent.name, halves(path)[0]
    run = explain_quickly(tmp_path, text)
    assert shows_harm(run) or "symptom" not in text
    assert len(run.rules) == 1, run.report["findings"]
    (finding,) = run.report["findings"]
    assert finding["rule"] in (SAME_HAZARD if rule in SAME_HAZARD else {rule})
    assert marked_lines(text) & {place["line"] for place in finding["locations"]}
    assert finding["fix"]
    assert (not finding["edits"]) == (name_of(path) in FIXED_BY_HAND), finding["fix"]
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


@pytest.mark.parametrize("name", ["in_place_algorithms", "state_in_arguments"])
def test_a_write_to_an_argument_that_is_not_declared_is_a_warning(name, tmp_path):
    text = (ROOT / f"tests/programs/correct/{name}.py").read_text()
    run = explain_quickly(tmp_path, text.replace("Works in place.", ""))
    assert {finding["severity"] for finding in run.alarms} == {"warning"}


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


@pytest.mark.parametrize(
    ("call", "is_blank"),
    [
        ("torch.Tensor(array.shape)", False),
        ("torch.FloatTensor(array.shape[1:])", False),
        ("torch.Tensor((len(array), 3))", False),
        ("torch.Tensor(range(3))", False),
        ("torch.Tensor(*[[1.0, 2.0]])", False),
        ("make(array.shape)", False),
        ("torch.Tensor(tensor.shape)", True),
        ("torch.Tensor(tensor.shape[1:])", True),
        ("torch.Tensor(tensor.size())", True),
        ("torch.Tensor(*array.shape)", True),
        ("torch.Tensor(*list(array.shape))", True),
        ("torch.Tensor(array.shape[0])", True),
        ("torch.Tensor(len(array))", True),
        ("make(tensor.shape)", True),
    ],
)
def test_a_legacy_constructor_is_uninitialised_only_where_torch_leaves_it_so(
    call, is_blank, tmp_path
):
    program = f"""
        import numpy as np, torch
        torch.use_deterministic_algorithms(True)  # uninitialised memory then holds NaN
        array, tensor, make = np.zeros((2, 3)), torch.zeros(2, 3), torch.Tensor
        print({call}.prod().isnan().item())
    """
    run = explain_quickly(tmp_path, program)
    assert (run.stdout, run.rules) == (f"{is_blank}\n", ["legacy-constructor"] * is_blank)


@pytest.mark.parametrize(("width", "rules"), [(4, []), (256, ["redundant-copy"])])
def test_a_growing_join_gets_a_hint_only_if_it_costs_time(width, rules, tmp_path):
    program = f"""
        import numpy as np
        history, copied = np.zeros((0, {width})), 0
        for step in range(500):
            history = np.vstack((history, np.ones((1, {width}))))
            copied += history.nbytes
        print(copied)
    """
    run = explain_quickly(tmp_path, program)
    assert run.rules == rules
    assert sum(row["bytes_copied"] for row in run.report["conversions"]) == int(run.stdout)
    notes = [hint["locations"][0]["note"] for hint in run.report["findings"]]
    assert notes == ["~256.5 MB in all, over 500 steps, for 1.0 MB of float64"] * len(rules)
