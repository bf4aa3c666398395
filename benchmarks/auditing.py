"""Processor time of `audit` against `explain`, on test suites and on the workloads."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from suite import TESTS
from tabulate import tabulate

ROUNDS = 2
WORKLOADS = sorted(Path(__file__).parent.glob("workloads/*.py"))
PROGRAMS = {
    "two of scikit-learn's test files": ["--include", "sklearn", *TESTS],
    **{path.stem: [str(path.resolve())] for path in WORKLOADS},
}


def processor_seconds(folder, command, program):
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    before = os.times()
    tool = [sys.executable, "-m", "tensorshare", command, *program]
    subprocess.run(tool, cwd=folder, env=environment, check=True, capture_output=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def row(folder, name, program):
    """The better of some alternating rounds, of which the first fills the caches."""
    rounds = [
        [processor_seconds(folder, command, program) for command in ("explain", "audit")]
        for _ in range(ROUNDS)
    ]
    explain, audit = map(min, zip(*rounds, strict=True))
    return [name, f"{explain:.1f} s", f"{audit / explain:.2f}x"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rows = [row(folder, name, program) for name, program in PROGRAMS.items()]
    print(tabulate(rows, ["program", "explain", "audit"], "github"))
