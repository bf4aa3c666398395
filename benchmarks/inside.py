"""What `explain --inside` costs on training, against plain Python and `explain` in one run."""

from overhead import EXPLAIN, WORKLOADS, best_of
from tabulate import tabulate
from training import run

INSIDE = [*EXPLAIN, "--inside"]
ROUNDS = 3


def loops():
    for workload in (one for one in WORKLOADS if "training" in one.stem):
        plain, *others = best_of([[*tool, workload] for tool in ([], EXPLAIN, INSIDE)], ROUNDS)
        yield workload.stem, *(f"{other[0] / plain[0]:.2f}x" for other in others)


def steps():
    rounds = [[run(*tool) for tool in ([], EXPLAIN, INSIDE)] for _ in range(ROUNDS)]
    for name in rounds[0][0]:
        plain, *others = (min(one[name] for one in runs) for runs in zip(*rounds, strict=True))
        yield name, *(f"{other / plain:.2f}x" for other in others)


if __name__ == "__main__":
    print(tabulate([*loops(), *steps()], ["training", "explain", "--inside"], "github"))
