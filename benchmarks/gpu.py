"""tensorshare beside torch's stream sanitizer, on a GPU: what each finds, and what it costs.

    python benchmarks/gpu.py findings
    python benchmarks/gpu.py cost [REPEATS]

The sanitizer is switched on by the call that `TORCH_CUDA_SANITIZER=1` makes.
"""

import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tabulate import tabulate

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent / "tests"))

from running import explain_quickly, halves, python_quickly  # noqa: E402

SANITIZER = "import torch.cuda._sanitizer; torch.cuda._sanitizer.enable_cuda_sanitizer()\n"
STEPS = {"small": 500, "prefetched": 500, "graphed": 1000, "large": 60}
SANITIZED_STEPS = 8  # each costs the same, and a great deal


def verdicts(text):
    with tempfile.TemporaryDirectory() as folder:
        ours = "alarm" if explain_quickly(folder, text).alarms else "silent"
        run = python_quickly(folder, SANITIZER + text)
    theirs = "alarm" if "CUDASanitizerErrors" in run.stderr else "fails" if run.code else "silent"
    return ours, theirs


def findings():
    programs = []
    for path in sorted(HERE.parent.glob("tests/gpu/programs/*/*.py")):
        if path.parent.name == "correct":
            programs.append(("correct", path.stem, path.read_text()))
        else:
            bug, twin = halves(path)
            programs += [(path.parent.name, path.stem, bug), ("correct", path.stem, twin)]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(verdicts, [text for _, _, text in programs]))
    rows = [(*program[:2], *result) for program, result in zip(programs, results, strict=True)]
    print(tabulate(sorted(rows), ["kind", "program", "tensorshare", "sanitizer"]))
    for column, tool in ((2, "tensorshare"), (3, "sanitizer")):
        print(tool, dict(sorted(Counter((row[0], row[column]) for row in rows).items())))


def seconds(run_program, kind, steps, first=""):
    text = (HERE / "on_a_gpu/training.py").read_text()
    given = f"import sys; sys.argv[1:] = {[kind, str(steps)]}\n"
    with tempfile.TemporaryDirectory() as folder:
        run = run_program(folder, first + given + text)
    return float("nan") if run.code or (run.report and run.alarms) else float(run.stdout)


def cost(repeats=3):
    rows = []
    for kind, steps in STEPS.items():
        runners = [python_quickly, explain_quickly] * int(repeats)
        times = [seconds(runner, kind, steps) for runner in runners]
        plain, ours = min(times[::2]), min(times[1::2])
        theirs = seconds(python_quickly, kind, SANITIZED_STEPS, SANITIZER)
        rows.append((kind, 1000 * plain, ours / plain, theirs / plain))
    print(tabulate(rows, ["step", "plain, ms", "tensorshare", "sanitizer"], floatfmt=".2f"))


if __name__ == "__main__":
    {"findings": findings, "cost": cost}[sys.argv[1]](*sys.argv[2:])
