"""Real libraries under --include: the same results, how many findings, and the slowdown.

python benchmarks/real_code.py [WORD]     only the runs whose name has this word
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

HERE = Path(__file__).parent.resolve() / "libraries"
PYTEST = ["-m", "pytest", "-q", "-rfE", "--tb=no", "-p", "no:cacheprovider", "--pyargs"]
TRAINER = ["transformers", "accelerate", "peft"]
RUNS = {
    "transformers generation": (["transformers"], [HERE / "generation.py"]),
    "transformers fine-tuning": (["transformers"], [HERE / "fine_tuning.py"]),
    "LoRA under the Trainer, nothing included": ([], [HERE / "lora.py"]),
    "LoRA under the Trainer, with its packages": (TRAINER, [HERE / "lora.py"]),
    "torch.nn, torch.optim": (["torch.nn", "torch.optim"], [HERE / "layers_and_optimizers.py"]),
    "scikit-learn": (["sklearn"], [HERE / "pipeline.py"]),
    "Stable-Baselines3": (["stable_baselines3"], [HERE / "ppo.py"]),
    "numpy.lib tests": (["numpy.lib"], [*PYTEST, "numpy.lib", "-m", "not slow"]),
    "numpy.ma tests": (["numpy.ma"], [*PYTEST, "numpy.ma", "-m", "not slow"]),
}


def timed(folder, *arguments):
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=1800)
    results = re.sub(r"(, \d+ warnings?)? in [\d.]+s.*", "", done.stdout)
    if "pytest" in command:
        results = "\n".join(re.findall(r"^(?:FAILED \S+|ERROR \S+|.*\d+ passed.*)", results, re.M))
    return (done.returncode, results), time.perf_counter() - started


def measure(name, packages, program):
    with tempfile.TemporaryDirectory() as folder:
        options = [f"--include={package}" for package in packages]
        tool = ["-m", "tensorshare", "explain", "--output", "report.json", *options]
        # The first round downloads, and warms the caches.
        rounds = [(timed(folder, *program), timed(folder, *tool, *program)) for _ in range(2)]
        (plain, plain_seconds), (observed, seconds) = rounds[-1]
        report = json.loads(Path(folder, "report.json").read_text())
    alarms = [finding for finding in report["findings"] if finding["severity"] != "hint"]
    for finding in alarms:
        place = finding["locations"][finding["primary"]]
        print(f"{finding['rule']} {place['file'].rpartition('-packages/')[2]}:{place['line']}")
    print(name, *report["internal_errors"], f"exit {plain[0]}: {plain[1].splitlines()[-1:]}")
    if plain != observed:
        print(*set(plain[1].split("\n")) ^ set(observed[1].split("\n")), sep="\n")
    counts = len(report["conversions"]), len(alarms), len(report["internal_errors"])
    return name, plain == observed, *counts, f"{seconds / plain_seconds:.2f}x", plain_seconds


if __name__ == "__main__":
    rows = [measure(name, *run) for name, run in RUNS.items() if "".join(sys.argv[1:]) in name]
    headers = ["run", "same results", "rows", "alarms", "internal errors", "slowdown", "plain, s"]
    print(tabulate(rows, headers, "github", floatfmt=".0f"))
