"""The time of one training step, plain and observed, and the share of it that keeps the ledger."""

import copy
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

ROUNDS, CHUNKS = 3, 40
CHUNK_SECONDS = 0.02
RATE = 1e-5
# Runs the tool with every look at a gradient taken out, and all else as it is.
WITHOUT_LEDGER = """import runpy, torch
from tensorshare._analysis.training import books, steps
books.Books.at_work = lambda self: []
steps.Steps.begin = steps.Steps.after_closure = lambda *_: True
runpy.run_module("tensorshare", run_name="__main__", alter_sys=True)"""


def steps():
    """Each one's name, and a function that takes one step."""
    import torch
    from torch import nn

    def layers(width, depth):
        pairs = ((nn.Linear(width, width), nn.ReLU()) for _ in range(depth))
        return nn.Sequential(*(layer for pair in pairs for layer in pair)), torch.randn(32, width)

    encoder = nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    encoder = nn.TransformerEncoder(encoder, 2)
    yield "2 layers of 16, SGD", usual(*layers(16, 2), torch.optim.SGD)
    yield "4 layers of 256, Adam", usual(*layers(256, 4), torch.optim.Adam)
    yield "20 layers of 16, Adam", usual(*layers(16, 20), torch.optim.Adam)
    yield "the same, zeroed in place", usual(*layers(16, 20), torch.optim.Adam, to_none=False)
    yield "the same, in a closure", in_a_closure(*layers(16, 20), torch.optim.Adam)
    yield "the same, four passes for a step", accumulating(*layers(16, 20), torch.optim.Adam)
    yield "two of those, as a GAN", adversarial(*layers(16, 20), torch.optim.Adam)
    yield "a small transformer, AdamW", usual(encoder, torch.randn(8, 32, 128), torch.optim.AdamW)


def usual(model, given, make, to_none=True):
    optimizer = make(model.parameters(), lr=RATE)

    def step():
        optimizer.zero_grad(set_to_none=to_none)
        loss = model(given).square().mean()
        loss.backward()
        optimizer.step()

    return step


def in_a_closure(model, given, make):
    optimizer = make(model.parameters(), lr=RATE)

    def closure():
        optimizer.zero_grad()
        loss = model(given).square().mean()
        loss.backward()
        return loss

    return lambda: optimizer.step(closure)


def accumulating(model, given, make):
    optimizer = make(model.parameters(), lr=RATE)

    def step():
        optimizer.zero_grad()
        for _ in range(4):
            model(given).square().mean().backward()
        optimizer.step()

    return step


def adversarial(generator, given, make):
    critic = copy.deepcopy(generator)
    for_generator = make(generator.parameters(), lr=RATE)
    for_critic = make(critic.parameters(), lr=RATE)

    def step():
        made = generator(given)
        for_critic.zero_grad()
        (critic(made.detach()) - critic(given)).mean().backward()
        for_critic.step()
        for_generator.zero_grad()
        (-critic(made)).mean().backward()
        for_generator.step()

    return step


def seconds_for(step):
    best, count = 1.0, 1
    for _ in range(CHUNKS):
        started = time.perf_counter()
        for _ in range(count):
            step()
        best = min(best, (time.perf_counter() - started) / count)
        count = max(int(CHUNK_SECONDS / best), 2)
    return best


def measure():
    import torch

    torch.set_num_threads(1)
    return {name: seconds_for(step) for name, step in steps()}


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
