"""The kinds of program that the tool slows down most, each against plain Python in one run."""

import sys
import tempfile
from pathlib import Path

from overhead import EXPLAIN, best_of
from tabulate import tabulate

PROGRAMS = sorted((Path(__file__).parent.resolve() / "worst").glob("*.py"))
LINES = 20_000
RELOADS = 100
BLOCK = """\
a{0} = np.ones(4) * {0}
b{0} = a{0}[1:].reshape(-1) + 1
b{0}[0] = {0}
total += b{0}.sum()
"""
RELOADING = """\
import importlib, sys
import reloaded
for _ in range(int(sys.argv[1])):
    importlib.reload(reloaded)
"""


def flat_script(folder, name, lines):
    path = Path(folder, name)
    blocks = "".join(map(BLOCK.format, range(lines // 4)))
    path.write_text(f"import numpy as np\ntotal = 0\n{blocks}")
    return path


def loops():
    for program in PROGRAMS:
        plain, observed = best_of([[program], [*EXPLAIN, program]], rounds=3)
        yield program.stem, f"{observed[0] / plain[0]:.2f}x", f"{observed[2] - plain[2]:+.0f} MB"


def long_script(folder):
    script = flat_script(folder, "flat.py", LINES)
    plain, observed = best_of([[script], [*EXPLAIN, script]])
    ratio = f"{observed[1] / plain[1]:.1f}x" if observed else "too slow"
    memory = f"{observed[2] - plain[2]:+.0f} MB" if observed else ""
    return f"a flat script of {LINES:,} lines", ratio, memory


def reloads(folder):
    flat_script(folder, "reloaded.py", 100)
    script = Path(folder, "reloading.py")
    script.write_text(RELOADING)
    few, many = best_of([[*EXPLAIN, script, n] for n in (RELOADS, 2 * RELOADS)], rounds=1)
    return "each reload of a module", "", f"{(many[2] - few[2]) / RELOADS:+.2f} MB"


if __name__ == "__main__":
    PROGRAMS = [path for path in PROGRAMS if path.stem in (sys.argv[1:] or [path.stem])]
    with tempfile.TemporaryDirectory() as folder:
        rows = [*loops(), *([] if sys.argv[1:] else [long_script(folder), reloads(folder)])]
    print(tabulate(rows, ["program", "time", "peak memory"], "github"))
