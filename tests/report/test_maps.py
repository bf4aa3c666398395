"""The memory maps, against the bytes that a program really changes."""

import json
import textwrap

import pytest
from running import explain_quickly

# No byte of an old value is that of a new one, so every byte that is written changes.
HEAD = """\
import json
import numpy as np
def changed(array):
    print(json.dumps(np.flatnonzero(np.asarray(array).view(np.uint8)).tolist()))
numbers = np.zeros(40, np.int32)
records = np.zeros(5, [("id", "i2"), ("age", "i4"), ("rank", "i8")])
rng = np.random.default_rng(0)
"""
WRITES = {
    "a slice": ("numbers", "view[3:20:4] = -1"),
    "a mask": ("numbers", "view[rng.random(len(view)) < 0.3] = -1"),
    "masks in a loop": ("numbers", "for _ in range(3): view[rng.random(len(view)) < 0.1] = -1"),
    "indices": ("numbers", "view[[2, 9, 10]] = -1"),
    "where": ("numbers", "np.copyto(view, -1, where=rng.random(len(view)) < 0.5)"),
    "a masked array": ("numbers", "m = np.ma.array(view, mask=np.arange(39) % 3 > 0); m -= 1"),
    "a record's field": ("records", "view[2]['age'] = -1"),
    "by its number": ("records", "view[2][2] = -1"),
    "a record by name": ("records", "for record in view: record['id'] -= 1"),
    "a column": ("records", "view['age'][1:] = -1"),
    "a choice of fields": ("records", "view[['id', 'rank']] = -1"),
    "a view of some fields": ("records", "some = view[['id', 'rank']]; some[1:3] = (-1, -1)"),
}


def covered(bands):
    return sorted({n for band in bands for at, size in band["runs"] for n in range(at, at + size)})


def run_with(folder, body):
    run = explain_quickly(folder, HEAD + textwrap.dedent(body))
    assert run.code == 0, run.stderr
    return json.loads(run.stdout), run.report["allocations"]


@pytest.mark.parametrize(("array", "statement"), WRITES.values(), ids=WRITES)
def test_the_hatched_bytes_are_those_that_were_written(tmp_path, array, statement):
    truth, maps = run_with(tmp_path, f"view = {array}[1:]\n{statement}\nchanged({array})")
    (picture,) = [one for one in maps if one["writes"]]
    assert covered(picture["writes"]) == truth != []
    assert all(band["exact"] for band in picture["writes"])


def test_an_element_is_hatched_whole_if_one_byte_of_it_changes(tmp_path):
    truth, maps = run_with(tmp_path, "view = numbers[1:]\nview[[4]] = 256\nchanged(numbers)")
    assert (truth, covered(maps[0]["writes"])) == ([21], [20, 21, 22, 23])


@pytest.mark.parametrize(
    "loop",
    [
        "for i in range(0, 40, 2):\n    numbers[everything][i] = -1",
        "copied = numbers[everything]\nfor i in range(0, 40, 2):\n    copied[i] = -1",
    ],
)
def test_every_pass_of_a_lost_write_is_drawn(tmp_path, loop):
    body = f"everything = np.arange(40)\n{loop}\ntwin = np.zeros(40, np.int32)\ntwin[::2] = -1"
    truth, maps = run_with(tmp_path, f"{body}\nchanged(twin)")
    (picture,) = [one for one in maps if "beside" in one]
    assert covered(picture["writes"]) == truth


@pytest.mark.parametrize("calls", [2, 300])
def test_the_array_that_was_harmed_is_drawn_and_not_the_first(tmp_path, calls):
    body = f"""
        def smallest(x):
            flat = x.reshape(-1)
            if len(flat) > 4:
                flat[5:7] = -1
            return flat.min()
        for call in range({calls}):
            grid = np.zeros((2, 2) if call < {calls - 1} else (3, 4), np.int32)
            low = smallest(grid)
            total = grid * 2
        changed(grid)
    """
    truth, maps = run_with(tmp_path, body)
    (picture,) = [one for one in maps if one.get("harmed")]
    assert (picture["bytes"], covered(picture["writes"])) == (48, truth)
