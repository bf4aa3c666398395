"""CPU tensors relabelled as CUDA: the rules must manage without reading any content."""

import re

import pytest
from running import ROOT, explain_quickly

RELABEL = """
from tensorshare._backends import torch as backend
backend._is_cpu, backend._device = lambda _: False, lambda _: "cuda:0"
"""
FOUND_THERE_TOO = [
    "stale-snapshot/early_stopping",
    "stale-snapshot/checkpoint_list",
    "write-through/adversarial_input",
    "lost-write/two_index_steps",
    "grad-cut/rewrapped_features",
    "stale-optimizer/new_head",
]
TORCH_ONLY = ["transformer_inference", "adversarial_training", "recurrent_training"]


@pytest.mark.parametrize("name", FOUND_THERE_TOO)
def test_bugs_and_twins(name, tmp_path):
    text = (ROOT / f"tests/programs/{name}.py").read_text()
    head, bug, twin = re.split(r"^# --- .* ---\n", text, flags=re.M)
    run = explain_quickly(tmp_path, RELABEL + head + bug)
    assert run.rules == [name.partition("/")[0]]
    assert explain_quickly(tmp_path, RELABEL + head + twin).rules == []


@pytest.mark.parametrize("name", TORCH_ONLY)
def test_correct_programs(name, tmp_path):
    text = (ROOT / f"tests/programs/correct/{name}.py").read_text()
    run = explain_quickly(tmp_path, RELABEL + text)
    assert "cuda:0" in {row["source"]["device"] for row in run.report["conversions"]}
    assert run.alarms == []
