"""One test of scikit-learn with all of it observed, with an empty cache and with a warm one."""

import os
import subprocess
import sys
import tempfile
import time

ROUNDS = 5
TEST = [
    "-m",
    "pytest",
    "-q",
    "-p",
    "no:cacheprovider",
    "--pyargs",
    "sklearn.cluster.tests.test_affinity_propagation",
    "-k",
    "test_affinity_propagation_precomputed and not sparse",
]
EXPLAIN = ["-m", "tensorshare", "explain", "--output", "report.json", "--include", "sklearn"]


def seconds(folder, *arguments):
    environment = {**os.environ, "TENSORSHARE_CACHE_DIR": os.path.join(folder, "cache")}
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, check=True, capture_output=True
    )
    return time.perf_counter() - started


def one_round():
    with tempfile.TemporaryDirectory() as folder:
        return (
            seconds(folder, *TEST),
            seconds(folder, *EXPLAIN, *TEST),
            seconds(folder, *EXPLAIN, *TEST),
        )


if __name__ == "__main__":
    plain, cold, warm = map(min, zip(*(one_round() for _ in range(ROUNDS)), strict=True))
    print(f"plain {plain:.2f} s, cold cache {cold / plain:.2f}x, warm cache {warm / plain:.2f}x")
