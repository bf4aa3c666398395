"""Slowdown and extra peak memory against plain Python, beside other tools, in one run."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from tabulate import tabulate

WORKLOADS = sorted((Path(__file__).parent.resolve() / "workloads").glob("*.py"))
ROUNDS = 2
SECONDS = 30
EXPLAIN = ["-m", "tensorshare", "explain", "--output", "report.json"]
PYTHON_CORE = """import os, runpy
os.environ["TENSORSHARE_CORE"] = "python"
runpy.run_module("tensorshare", run_name="__main__", alter_sys=True)"""


def tools(source, *options):
    """What to put before a program, to watch the code in the folder `source`."""
    return {
        "plain": [],
        "tensorshare": [*EXPLAIN, *options],
        "its Python core": ["-c", PYTHON_CORE, *EXPLAIN[2:], *options],
        "SlipCover": ["-m", "slipcover", "--source", source, "--out", "coverage.txt"],
        "coverage.py": ["-m", "coverage", "run", "--source", source],
        "Memray": ["-m", "memray", "run", "--quiet", "--force", "--output", "memray.bin"],
    }


TOOLS = tools(WORKLOADS[0].parent)


def run(*arguments):
    """Its own figure for its main loop, its wall time and its peak MB; None past the limit."""
    command, started = [sys.executable, *map(str, arguments)], time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        child = subprocess.Popen(
            command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        limit = threading.Timer(SECONDS, child.kill)
        limit.start()
        said, (_, status, usage) = child.stdout.read(), os.wait4(child.pid, 0)
        limit.cancel()
    if status and time.perf_counter() - started < SECONDS:
        raise SystemExit(f"failed: {command}")
    figures = float(said or 0), time.perf_counter() - started, usage.ru_maxrss / 1024
    return None if status else figures


def best_of(commands, rounds=ROUNDS):
    """Rounds alternate, so that a busy machine slows every command alike."""
    runs = [[] for _ in commands]
    for _ in range(rounds):
        for command, done in zip(commands, runs, strict=True):
            if None not in done:
                done.append(run(*command))
    return [None if None in done else [min(f) for f in zip(*done, strict=True)] for done in runs]


def comparison():
    for workload in WORKLOADS:
        plain, *others = best_of([[*tool, workload] for tool in TOOLS.values()])
        cells = [
            f"{f[0] / plain[0]:.2f}x, {f[2] - plain[2]:+.0f} MB" if f else f"over {SECONDS} s"
            for f in others
        ]
        yield workload.stem, f"{plain[0]:.1f} s", *cells


def generated(folder, lines):
    path = Path(folder, f"generated_{lines}.py")
    function = "def f{0}(x, k):\n    y = x[k:].reshape(-1) + {0}\n    y[0] = k\n    return y\n"
    path.write_text("".join(map(function.format, range(lines // 4))))
    return path


def scaling():
    with tempfile.TemporaryDirectory() as folder:
        for lines in (0, 5_000, 20_000):
            script = generated(folder, lines)
            plain, observed = best_of([[script], [*EXPLAIN, script]])
            yield f"time added to a script of {lines:,} lines", f"{observed[1] - plain[1]:.2f} s"
    for options, count in (([], 200_000), (["--exhaustive"], 2_000)):
        few, many = best_of(
            [[*EXPLAIN, *options, WORKLOADS[-1], n] for n in (count, 10 * count)], 1
        )
        label = " ".join([f"memory added by {10 * count:,} iterations against {count:,}", *options])
        yield label, f"{many[2] - few[2]:+.1f} MB"


if __name__ == "__main__":
    print(tabulate(scaling(), ["measure", "result"], "github"), end="\n\n", flush=True)
    print(tabulate(comparison(), ["workload", *TOOLS], "github"))
