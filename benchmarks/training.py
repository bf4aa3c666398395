"""The time of one training step, plain and observed, and the share of it that keeps the ledger."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

ROUNDS, CHUNKS = 3, 40
CHUNK_SECONDS = 0.02
# Runs the tool with every look at a gradient taken out, and all else as it is.
WITHOUT_LEDGER = """import runpy, torch
from tensorshare._analysis.training import books, steps
books.Books.at_work = lambda self: []
steps.Steps.begin = lambda *_: True
runpy.run_module("tensorshare", run_name="__main__", alter_sys=True)"""


def models():
    """Each with its input, its optimizer's class, and whether it clears to None."""
    import torch
    from torch import nn

    def layers(width, depth):
        pairs = ((nn.Linear(width, width), nn.ReLU()) for _ in range(depth))
        return nn.Sequential(*(layer for pair in pairs for layer in pair)), torch.randn(32, width)

    encoder = nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    encoder = nn.TransformerEncoder(encoder, 2)
    yield "2 layers of 16, SGD", *layers(16, 2), torch.optim.SGD, True
    yield "4 layers of 256, Adam", *layers(256, 4), torch.optim.Adam, True
    yield "20 layers of 16, Adam", *layers(16, 20), torch.optim.Adam, True
    yield "the same, zeroed in place", *layers(16, 20), torch.optim.Adam, False
    yield "a small transformer, AdamW", encoder, torch.randn(8, 32, 128), torch.optim.AdamW, True


def seconds_for_a_step(model, given, optimizer, to_none):
    best, steps = 1.0, 1
    for _ in range(CHUNKS):
        started = time.perf_counter()
        for _ in range(steps):
            optimizer.zero_grad(set_to_none=to_none)
            loss = model(given).square().mean()
            loss.backward()
            optimizer.step()
        best = min(best, (time.perf_counter() - started) / steps)
        steps = max(int(CHUNK_SECONDS / best), 2)
    return best


def measure():
    import torch

    torch.set_num_threads(1)
    return {
        name: seconds_for_a_step(model, given, make(model.parameters(), lr=1e-5), to_none)
        for name, model, given, make, to_none in models()
    }


def run(*tool):
    command = [sys.executable, *tool, str(Path(__file__).resolve()), "--measure"]
    with tempfile.TemporaryDirectory() as folder:
        return json.loads(subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL))


def comparison():
    explain = "explain", "--output", "report.json"
    tools = (), ("-m", "tensorshare", *explain), ("-c", WITHOUT_LEDGER, *explain)
    rounds = [[run(*tool) for tool in tools] for _ in range(ROUNDS)]
    for name in rounds[0][0]:
        plain, observed, without = (
            min(run[name] for run in runs) for runs in zip(*rounds, strict=True)
        )
        share = max(observed - without, 0) / plain
        yield name, f"{plain * 1000:.2f} ms", f"{observed / plain:.2f}x", f"{share:.1%}"


if __name__ == "__main__":
    if sys.argv[1:] == ["--measure"]:
        print(json.dumps(measure()))
    else:
        print(
            tabulate(comparison(), ["step", "plain", "tensorshare", "the ledger's part"], "github")
        )
