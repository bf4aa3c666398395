"""`device-dependent`, against the same program run with transfers that really copy."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from recording import recording
from running import explain_quickly
from torch.overrides import TorchFunctionMode

CHOICE = 'import torch\ndevice = "cuda" if torch.cuda.is_available() else "cpu"\n'


class PretendGpu(TorchFunctionMode):
    """Some storages count as the GPU's, and a move to the other side makes a copy."""

    def __init__(self):
        super().__init__()
        self._on_gpu = {}  # which keeps them, so that no address comes again

    def _is_on_gpu(self, tensor):
        return tensor.untyped_storage().data_ptr() in self._on_gpu

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        tensors = [one for one in args if isinstance(one, torch.Tensor)]
        to_gpu = any(map(self._is_on_gpu, tensors))
        if name in ("to", "cpu"):
            to_gpu = name == "to"
            result = args[0] if to_gpu == self._is_on_gpu(args[0]) else args[0].clone()
        else:
            to_gpu |= kwargs.pop("device", None) is not None
            result = function(*args, **kwargs)
        if to_gpu and isinstance(result, torch.Tensor):
            self._on_gpu[result.untyped_storage().data_ptr()] = result
        return result


MAKERS = [
    "{}.to(device)",
    "{}.to(device)",
    "{}.cpu()",
    "{}.cpu()",
    "{}[1:]",
    "{}.clone()",
    "{} * 2",
]
STEPS = st.tuples(st.sampled_from([*MAKERS, *["write"] * 3, *["read"] * 2]), st.integers(0, 9))


def program_of(steps):
    lines = ["v0 = torch.ones(12)", "v1 = torch.ones(12, device=device)"]
    count = 2
    for step, number in steps:
        name = f"v{(count - 1 - number) % count}"
        if step == "write":
            lines.append(f"{name} += {10.0 ** (len(lines) % 5)}")
        elif step == "read":
            lines.append(f"seen.append({name}.tolist())")
        else:
            lines.append(f"v{count} = {step.format(name)}")
            count += 1
    return "\n".join([*lines, *(f"seen.append(v{number}.tolist())" for number in range(count))])


@settings(max_examples=250)
@given(st.lists(STEPS, min_size=2, max_size=9))
def test_it_speaks_exactly_when_a_gpu_would_differ(steps):
    text = program_of(steps)
    elsewhere = []
    with PretendGpu():
        exec(text, {"torch": torch, "device": "gpu", "seen": elsewhere})
    with recording(torch=torch, np=np, seen=[]) as run:
        run.run(CHOICE + text)
        findings = run.findings
    warned = any(one["rule"] == "device-dependent" for one in findings)
    remarked = "a GPU hides this" in str(findings)
    assert (warned or remarked) == (run.names["seen"] != elsewhere), text


@pytest.mark.parametrize("move", [".cpu()", '.to("cpu")', ".to(torch.float32)", ".to(a.device)"])
def test_a_program_that_chooses_no_device_is_silent(move, tmp_path):
    text = f"import torch\na = torch.ones(2)\nb = a{move}\nb += 1\nprint(a.sum())\n"
    run = explain_quickly(tmp_path, text)
    assert run.rules == []
    assert not any(row["device_dependent"] for row in run.report["conversions"])


def test_an_accident_keeps_its_rule_and_the_table_marks_the_transfer(tmp_path):
    text = CHOICE + (
        "w, history = torch.zeros(2, device=device), []\n"
        "for _ in range(3):\n    w += 1\n    history.append(w.cpu())\n"
        "print(torch.stack(history))\n"
    )
    run = explain_quickly(tmp_path, text)
    assert run.rules == ["stale-snapshot"]
    assert "a GPU hides this" in run.report["findings"][0]["locations"][-1]["note"]
    assert [row["device_dependent"] for row in run.rows("w.cpu()")] == [True]


def test_on_a_gpu_a_kept_download_is_a_suspect(tmp_path):
    text = """
        import torch
        from tensorshare._backends import torch as backend
        w, history = torch.zeros(2), []
        address = w.data_ptr()
        backend._is_cpu, backend._device = lambda t: t.data_ptr() != address, lambda _: "cuda:0"
        for _ in range(2):
            w += 1
            history.append(w.to("cpu", copy=True))
    """
    run = explain_quickly(tmp_path, text)
    assert (run.rules, [one["rule"] for one in run.report["suspects"]]) == (
        [],
        ["device-dependent"],
    )
