"""What a watch costs for each line that could write, beside the `watchpoints` package."""

import contextlib
import io
import time

import numpy as np
import watchpoints
from tabulate import tabulate

import tensorshare


def seconds_per_line(lines):
    other = np.zeros(4)
    started = time.perf_counter()
    for number in range(lines):
        other[0] = number
    return (time.perf_counter() - started) / lines


def with_tensorshare(array, lines):
    with tensorshare.watch(array) as watch:
        cost = seconds_per_line(lines)
        array[-1] += 1
    assert len(watch.changes) == 1
    return cost


def with_watchpoints(array, lines):
    seen = []
    watchpoints.watch(
        array, cmp=lambda a, b: not np.array_equal(a, b), callback=lambda *_: seen.append(1)
    )
    cost = seconds_per_line(lines)
    array[-1] += 1
    watchpoints.unwatch()
    assert seen
    return cost


if __name__ == "__main__":
    rows = []
    for name, size, lines in (("1 kB", 125, 5000), ("100 MB", 12_500_000, 20)):
        with contextlib.redirect_stderr(io.StringIO()):
            ours, theirs = (
                min(tool(np.ones(size), lines) for _ in range(3))
                for tool in (with_tensorshare, with_watchpoints)
            )
        rows.append(
            [name, f"{ours * 1e6:,.0f} µs", f"{theirs * 1e6:,.0f} µs", f"{ours / theirs:.2f}x"]
        )
    print(tabulate(rows, ["array", "tensorshare", "watchpoints", "ratio"], "github"))
