"""What a library's calls do to the program's models and tensors, with no --include."""

import pytest
from running import explain_quickly, python_quickly, with_edits, write

LIBRARY = """
    import torch

    class Log:
        total = 0.0

    class Averaging(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("mean", torch.zeros(2))
        def forward(self, x):
            self.mean.mul_(0.9).add_(x.mean(0), alpha=0.1)
            return x

    class Wrapped(torch.nn.Module):
        def __init__(self, inner):
            super().__init__()
            self.inner = inner
        def forward(self, x):
            return self.inner(x)
        def merge(self, fails):
            self.inner.weight.data += 1
            if fails:
                raise ValueError("too large")
            return self

    def fit(model, log, detaches):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        for _ in range(20):
            optimizer.zero_grad()
            loss = model(torch.ones(2)).sum()
            loss.backward()
            optimizer.step()
            log.total = log.total + (loss.detach() if detaches else loss)
        return float(loss.detach())

    def pruned_score(model):
        model.weight.data[0] = 0
        return float(model.weight.detach().sum())

    def score(model, x):
        return float(model(x).detach().sum())
"""
HEAD = """\
import sys; sys.path.append("site-packages")
import torch, training
model = torch.nn.Linear(2, 2)
"""
GROWING = """
layer = training.Averaging()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(30):
    optimizer.zero_grad()
    layer(model(torch.ones(3, 2))).sum().backward()
    optimizer.step()
"""
MERGING = """
wrapped = training.Wrapped(model)
try:
    wrapped.merge(fails={})
except ValueError:
    pass
y = wrapped(torch.ones(2))
"""
FITTING = "log = training.Log()\nloss = training.fit(model, log, {})\ny = model(torch.ones(2))"
CASES = {
    "changed weights": (
        "s = training.pruned_score(model)\ny = model(torch.ones(2))",
        "write-through",
    ),
    "raised halfway": (MERGING.format(True), "write-through"),
    "its own method": (MERGING.format(False), None),
    "graphs in an argument": (FITTING.format(False), "graph-retained"),
    "it was trained": (FITTING.format(True), None),
    "a buffer's graph grows": (GROWING, "graph-retained"),
    "running statistics": (
        "net = torch.nn.BatchNorm1d(2)\n" + "s = training.score(net, torch.rand(4, 2))\n" * 3,
        None,
    ),
}


@pytest.mark.parametrize(("body", "rule"), CASES.values(), ids=CASES)
def test_what_a_library_does_to_a_model(tmp_path, body, rule):
    write(tmp_path, LIBRARY, "site-packages/training.py")
    run = explain_quickly(tmp_path, HEAD + body)
    assert run.code == 0, run.stderr
    assert [story["rule"] for story in run.alarms + run.report["suspects"]] == [rule] * bool(rule)


def test_a_key_value_cache_that_is_reused(tmp_path):
    text = """\
import torch
from transformers import GPT2Config, GPT2LMHeadModel
model = GPT2LMHeadModel(GPT2Config(vocab_size=9, n_embd=8, n_layer=2, n_head=2)).eval()
question = torch.tensor([[4]])
with torch.no_grad():
    cache = model(torch.tensor([[1, 2]])).past_key_values
    for _ in range(5):
        out = model(question, past_key_values=cache)
        cache = out.past_key_values
    prefix = model(torch.tensor([[1, 2, 3]])).past_key_values
    answers = [model(question, past_key_values=prefix).logits for _ in range(2)]
print(torch.equal(*answers))
"""
    run = explain_quickly(tmp_path, text)
    (story,) = run.alarms + run.report["suspects"]
    assert (run.stdout, story["locations"][0]["line"]) == ("False\n", 11)
    assert python_quickly(tmp_path, with_edits(text, story["edits"])).stdout == "True\n"
