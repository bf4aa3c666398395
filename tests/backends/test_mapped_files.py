"""Arrays that share their memory with a file."""

import sys

import numpy as np
import pytest
import torch
from running import explain_quickly, python_quickly, tool_quickly, with_edits, write

from tensorshare import compare
from tensorshare.testing import assert_copied

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux names a mapping's file")
HEAD = "import numpy as np, torch\n"
WAYS = {
    "numpy": ("np.save('w.npy', np.full(3000, {}))", "np.load('w.npy', mmap_mode='r')"),
    "writable": ("np.save('w.npy', np.full(3000, {}))", "np.load('w.npy', mmap_mode='r+')"),
    "torch": (
        "torch.save({{'w': torch.full((3000,), {})}}, 'w.pt')",
        "torch.load('w.pt', mmap=True)['w']",
    ),
    "safetensors": (
        "open('w.st', 'wb').write(st.save({{'w': torch.full((3000,), {})}}))",
        "st.load_file('w.st')['w']",
    ),
}


def program(way, second, between=""):
    save, load = WAYS[way]
    head = HEAD + "import safetensors.torch as st\n" * (way == "safetensors")
    steps = save.format(1.0), f"w = {load}", between, save.format(second), "print(float(w.sum()))"
    return head + "\n".join(steps) + "\n"


@pytest.mark.parametrize("way", WAYS)
def test_a_file_that_is_overwritten_under_an_array(tmp_path, way):
    if way == "safetensors":
        pytest.importorskip("safetensors")
    text = program(way, 2.0)
    run = explain_quickly(tmp_path, text)
    assert run.stdout == "6000.0\n"
    (finding,) = run.alarms
    assert finding["rule"] == "stale-snapshot"
    assert [place["role"] for place in finding["locations"]] == ["kept", "changed", "read"]
    (row,) = [row for row in run.report["conversions"] if row["source"]["type"] == "file"]
    assert row["memory"] == "shared" and "mapped from w." in row["reason"]
    assert python_quickly(tmp_path, with_edits(text, finding["edits"])).stdout == "3000.0\n"


@pytest.mark.parametrize(
    ("way", "second", "between", "total"),
    [
        ("numpy", 1.0, "", 3000),
        ("numpy", 2.0, "w = w.copy()", 3000),
        ("numpy", 2.0, "import os; os.remove('w.npy')", 3000),
        ("torch", 2.0, "w = w.clone()", 3000),
    ],
)
def test_a_new_file_that_does_no_harm(tmp_path, way, second, between, total):
    run = explain_quickly(tmp_path, program(way, second, between))
    assert (float(run.stdout), run.alarms) == (total, [])


def test_a_file_that_is_saved_and_mapped_again_and_again(tmp_path):
    text = f"""{HEAD}
for step in range(60):
    np.save("w.npy", np.full(3000, step))
    w = np.load("w.npy", mmap_mode="r+")
    w[0] += 1
    w.flush()
    assert w.sum() == 3000 * step + 1
"""
    run = explain_quickly(tmp_path, text)
    assert (run.code, run.alarms) == (0, [])


def test_a_read_past_the_end_of_the_new_file_is_reported_before_it_kills(tmp_path):
    save, load = WAYS["numpy"]
    write(tmp_path, f"{HEAD}{save.format(1.0)}\nw = {load}\nnp.save('w.npy', [1])\nw.sum()\n")
    run = tool_quickly(tmp_path, "explain", "program.py")
    assert run.code < 0
    assert "no longer reaches this far" in run.stderr


@pytest.mark.parametrize("mode", [None, "r", "r+", "c"])
def test_compare_with_a_path_agrees_with_a_real_write_to_the_file(tmp_path, mode):
    path = tmp_path / "a b.npy"
    np.save(path, np.zeros(100))
    array = np.load(path, mmap_mode=mode)
    verdict = compare(path, {"rows": array[10:]}).memory
    np.save(path, np.ones(100))
    assert verdict == ("shared" if array[10] else "copied")


def test_two_mappings_of_one_file(tmp_path):
    path = tmp_path / "a.npy"
    np.save(path, np.zeros(100))
    writer, reader = np.load(path, mmap_mode="r+"), np.load(path, mmap_mode="r")
    tensor = torch.from_numpy(writer[:50])
    verdicts = [compare(tensor, part).memory == "shared" for part in (reader[40:], reader[50:])]
    with pytest.raises(AssertionError, match="mapped from"):
        assert_copied(tensor, reader)
    tensor += 1
    assert verdicts == [reader[40:].any(), reader[50:].any()] == [True, False]
