"""The rules on a saved trace, with no program and no torch.

When a record changes, save it again: `python tests/traces.py cut_loss.py > cut_loss.json`.
"""

import json
from pathlib import Path

from traces import replayed

HERE = Path(__file__).parent


def test_a_cut_in_the_loss_is_found_in_its_trace():
    (finding,) = replayed(json.loads((HERE / "cut_loss.json").read_text()))
    assert finding["rule"] == "grad-cut"
    assert "penalty = (weight**2).sum().item()" in [at["code"] for at in finding["locations"]]


def test_without_its_backward_pass_the_same_trace_has_no_finding():
    trace = json.loads((HERE / "cut_loss.json").read_text())
    for moment in trace:
        if moment["hook"] == "backward":
            moment["hook"] = "end"
    assert replayed(trace) == []
