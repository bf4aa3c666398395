"""Processor time for some of scikit-learn's tests with all of it watched, beside other tools."""

import importlib.util
import os
import subprocess
import sys
import tempfile

from overhead import tools
from tabulate import tabulate

MODULES = ["preprocessing.tests.test_data", "cluster.tests.test_k_means"]
TESTS = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "--pyargs"]
TESTS += [f"sklearn.{module}" for module in MODULES]


def processor_seconds(folder, tool):
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, *tool, *TESTS]
    before = os.times()
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    after = os.times()
    user = after.children_user - before.children_user
    return user + after.children_system - before.children_system


if __name__ == "__main__":
    source = os.path.dirname(importlib.util.find_spec("sklearn").origin)
    compared = tools(source, "--include", "sklearn")
    with tempfile.TemporaryDirectory() as folder:
        processor_seconds(folder, compared["tensorshare"])  # warms the caches
        plain, *others = (processor_seconds(folder, tool) for tool in compared.values())
    row = [f"{plain:.1f} s", *(f"{seconds / plain:.1f}x" for seconds in others)]
    print(tabulate([row], list(compared), "github"))
