"""`explain --inside`, against what `torch.profiler` and `tracemalloc` measure with no tool."""

import textwrap

import pytest
from running import explain_quickly, python_quickly, tool_quickly, unchanged, write

HEAD = """\
import numpy as np, torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, TensorDataset
x = torch.randn(8, 32, 64).transpose(1, 2)
dense = x.contiguous()
kernel = torch.ones(3, 64, 3)
data = np.random.default_rng(0).random((20_000, 10))
"""
LINE = HEAD.count("\n") + 1
PROFILED = """
with torch.profiler.profile(profile_memory=True) as profile:
    y = {}
copying = ("aten::clone", "aten::_to_copy", "aten::cat")
print(sum(event.cpu_memory_usage for event in profile.events() if event.name in copying))
"""
TRACED = """
import tracemalloc
y = {0}
tracemalloc.start()
y = {0}
print(tracemalloc.get_traced_memory()[1])
"""


def measured(folder, body, *options):
    run = explain_quickly(folder, HEAD + textwrap.dedent(body).lstrip("\n"), "--inside", *options)
    assert run.code == 0, run.stderr
    return run


def by_line(run):
    sizes = {}
    for row in run.report["inside"]:
        sizes[row["line"] - LINE] = sizes.get(row["line"] - LINE, 0) + row["bytes"]
    return sizes


@pytest.mark.parametrize(
    "call", ["F.layer_norm(x, (32,))", "F.conv1d(x, kernel)", "torch.softmax(x, -1)"]
)
def test_a_transposed_input_is_copied_as_the_profiler_says(tmp_path, call):
    truth = int(python_quickly(tmp_path, HEAD + PROFILED.format(call)).stdout)
    run = measured(tmp_path, f"y = {call}\ny = {call.replace('(x', '(dense')}")
    (row,) = run.report["inside"]
    assert (row["line"], row["bytes"], row["kind"]) == (LINE, truth, "copied")
    assert truth >= 8 * 32 * 64 * 4
    assert row["cause"] == "`x` is not contiguous"
    assert run.stderr == ""


@pytest.mark.parametrize(
    ("call", "option"), [("np.median(data)", "overwrite_input=True"), ("frame.sum()", None)]
)
def test_numpy_allocates_what_tracemalloc_says(tmp_path, call, option):
    setup = "import pandas as pd; frame = pd.Series(data.ravel())\n"
    peak = int(python_quickly(tmp_path, HEAD + setup + TRACED.format(call)).stdout)
    (row,) = [
        r for r in measured(tmp_path, f"{setup}y = {call}").report["inside"] if r["line"] > LINE
    ]
    assert row["kind"] == "allocated"
    assert row["bytes"] == pytest.approx(peak, abs=100_000) and peak >= 200_000
    assert option is None or option in row["fix"]


def test_the_suggested_option_removes_the_copy(tmp_path):
    assert measured(tmp_path, "y = np.median(data, overwrite_input=True)").report["inside"] == []


def test_what_the_program_asks_for_is_not_inside(tmp_path):
    body = """
        import copy
        for step in range(200):
            a = np.exp(data * 2 + 1).astype(np.float32)
            b = torch.cat([x.contiguous(), x.double().float()])
            c = copy.deepcopy({"data": data, "dense": dense})
    """
    assert measured(tmp_path, body).report["inside"] == []


def test_a_long_loop_is_estimated_from_a_sample(tmp_path):
    body = """
        def normed(y):
            return F.layer_norm(y, (32,))
        for step in range(1000):
            y = normed(x) + (torch.softmax(x, -1) if step % 4 == 0 else 0)
    """
    run = measured(tmp_path, body)
    assert by_line(run) == pytest.approx({1: 1000 * 65536, 3: 250 * 65536}, rel=0.001)
    assert all(row["estimated"] for row in run.report["inside"])
    shown = tool_quickly(tmp_path, "report", "report.json").stdout
    assert shown.index("~65.5 MB") < shown.index("~16.4 MB")


@pytest.mark.parametrize("rows", ["TensorDataset(table)", "Rows()"])
def test_collation_belongs_to_the_line_of_the_loop(tmp_path, rows):
    body = f"""
        table = torch.zeros(6000, 50)
        class Rows:
            def __len__(self): return len(table)
            def __getitem__(self, i):
                return (table[i],)
        for (batch,) in DataLoader({rows}, batch_size=100):
            total = batch.sum()
    """
    assert by_line(measured(tmp_path, body)) == {5: 6000 * 50 * 4}


LIBRARY = """
    import numpy as np, time, torch

    def search(objective, data):
        kept = data.copy()
        for _ in range(20_000):
            objective(1.0)
        return float(kept.copy().sum())

    def train(x, steps):
        norm = torch.nn.LayerNorm(32)
        optimizer = torch.optim.SGD(norm.parameters(), lr=0.1)
        for _ in range(steps):
            with torch.no_grad():
                norm(x)
            optimizer.step()

    def serve(x, times):
        for _ in range(times):
            torch.softmax(x, -1)
            time.sleep(0.01)
"""


def test_long_calls_into_a_library(tmp_path):
    write(tmp_path, LIBRARY, "site-packages/engine.py")
    body = """
        import sys; sys.path.append("site-packages"); import engine
        best = engine.search(lambda value: value, data)
        engine.train(x, 600)
        engine.serve(x, 80)
    """
    sizes = by_line(measured(tmp_path, body))
    assert 1_600_000 <= sizes[1] <= 3_200_000  # and not once for each call back
    assert sizes[2] == pytest.approx(600 * 65536, rel=0.02)
    assert sizes[3] == 80 * 65536


def test_the_programs_own_profiler_goes_first(tmp_path):
    text = HEAD + PROFILED.format("F.layer_norm(x, (32,))") + "y = torch.softmax(x, -1)\n"
    run = unchanged(tmp_path, text, "--inside")
    assert [row["what"] for row in run.report["inside"]] == ["copied by softmax"]
    assert any("own profiler" in notice for notice in run.report["notices"])


def test_it_works_beside_tracemalloc_threads_and_a_backward_pass(tmp_path):
    body = """
        import threading, tracemalloc
        from torch.utils.checkpoint import checkpoint
        tracemalloc.start()
        def block(y):
            return F.layer_norm(y.transpose(1, 2), (64,))
        w = dense.requires_grad_()
        for step in range(12):
            checkpoint(block, w, use_reentrant=True).sum().backward()
            worker = threading.Thread(target=block, args=(w,))
            worker.start()
            worker.join()
        print(float(w.grad.sum()) < 1, np.median(data))
    """
    run = unchanged(tmp_path, HEAD + textwrap.dedent(body), "--inside")
    assert "allocated by median" in [row["what"] for row in run.report["inside"]]
