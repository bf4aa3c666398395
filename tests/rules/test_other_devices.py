"""CPU tensors relabelled as CUDA: the rules must manage without reading any content."""

import re

import pytest
from running import ROOT, explain_quickly

RELABEL = """
from tensorshare._backends import torch as backend
backend._is_cpu, backend._device = lambda _: False, lambda _: "cuda:0"
"""
# A tensor on a GPU shares with no other library's array, so these programs could not run there.
BRIDGE = re.compile(r"numpy|frombuffer|import (array|jax|tensorflow)|from_dlpack")
EVERY = sorted((ROOT / "tests/programs").glob("*/*.py"))
PROGRAMS = [
    f"{path.parent.name}/{path.stem}"
    for path in EVERY
    if "torch" in path.read_text() and not BRIDGE.search(path.read_text())
]
# What they did wrong shows only in the bytes, or is a matter of timing on the CPU.
NEED_CONTENT = {
    "overlapping-write/embedding_gradient",
    "redundant-copy/clone_then_cast",
    "silent-grad-corruption/swapped_data",
    "slow-construction/nested_lists",
    "slow-construction/store_loop",
    "stale-gradient/frozen_and_drifting",
}


def text_of(name):
    return (ROOT / f"tests/programs/{name}.py").read_text()


@pytest.mark.parametrize("name", [name for name in PROGRAMS if not name.startswith("correct")])
def test_bugs_and_twins(name, tmp_path):
    head, bug, twin = re.split(r"^# --- .* ---\n", text_of(name), flags=re.M)
    found = explain_quickly(tmp_path, RELABEL + head + bug).rules
    hazards = {"write-through", "stale-snapshot"}
    rule = name.partition("/")[0]
    assert len(found) == (name not in NEED_CONTENT)
    assert set(found) <= (hazards if rule in hazards else {rule})
    assert explain_quickly(tmp_path, RELABEL + head + twin).rules == []


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name.startswith("correct")])
def test_correct_programs(name, tmp_path):
    run = explain_quickly(tmp_path, RELABEL + text_of(name))
    assert (run.code, run.alarms) == (0, [])


def test_a_write_counts_though_the_version_counter_stays(tmp_path):
    text = """
        import tensorshare, torch
        def centred(x):
            x -= x.mean()
            return x * 2
        with torch.inference_mode():
            raw = torch.arange(3.0)
            centred(raw)
            raw.sum()
        model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 1))
        optimizer = torch.optim.AdamW(model[1].parameters(), fused=True)
        @tensorshare.explain(quiet=True)
        def train(weight, batch):
            model(batch).sum().backward()
            optimizer.step()
        for _ in range(6):
            train(model[1].weight, torch.ones(2))
            for p in model[0].parameters():
                p.data -= 0.1 * p.grad
            model.zero_grad()
        print(train.explanation.mutated, train.explanation.unknown)
    """
    run = explain_quickly(tmp_path, RELABEL + re.sub(r"(?m)^ {8}", "", text))
    assert run.stdout == "('weight',) ('batch',)\n"
    assert (run.rules, run.report["parameters"]) == (["write-through"], [])


ZEROED_WITH_NO_TRACE = """
import warnings, torch
with warnings.catch_warnings(action="ignore"):
    as_on_cuda = torch.library.Library("aten", "IMPL")
    kernel = eval("lambda tensors: [one.data.zero_() for one in tensors] and None")
    as_on_cuda.impl("_foreach_zero_", kernel, "CPU")
in_a_library = eval("lambda optimizer: optimizer.zero_grad(set_to_none=False)")
zero, unrelated = torch._foreach_zero_, [torch.ones(2)]
for fold in range(2):
    weights = [torch.zeros(1, requires_grad=True) for _ in range(60)]
    optimizer = torch.optim.SGD(weights, lr=0.1, foreach=True)
    other = torch.optim.SGD([torch.zeros(1, requires_grad=True)], foreach=True)
    clear = optimizer.zero_grad
    for number in range(120):
        torch.cat(weights).sum().backward()
        optimizer.step()
        {}
torch.cat(weights).sum().backward()
print(max(weight.grad.item() for weight in weights))
"""
IN_PLACE = "optimizer.zero_grad(set_to_none=False)"
GRADIENTS = "[weight.grad for weight in weights]"


@pytest.mark.parametrize(
    ("clearing", "is_stale"),
    [
        (IN_PLACE, False),
        ("clear(False)", False),
        ("in_a_library(optimizer)", False),
        (f"torch._foreach_zero_({GRADIENTS})", False),
        (f"zero(tuple({GRADIENTS}))", False),
        (f"if number < 3: {IN_PLACE}", True),
        ("(optimizer if number < 50 else other).zero_grad(False)", True),
        ("torch._foreach_zero_(unrelated)", True),
        (f"torch._foreach_zero_({GRADIENTS}[:30] + {GRADIENTS}[31:])", True),
    ],
)
def test_a_clearing_counts_that_leaves_the_counters_alone_as_cuda_does(
    clearing, is_stale, tmp_path
):
    run = explain_quickly(tmp_path, RELABEL + ZEROED_WITH_NO_TRACE.format(clearing))
    assert (float(run.stdout) > 1) == is_stale
    assert run.rules == ["stale-gradient"] * is_stale
    assert "stale-gradient" not in [suspect["rule"] for suspect in run.report["suspects"]]


@pytest.mark.parametrize(
    "clearing",
    [
        f"zero(*[{GRADIENTS}])",
        f"import functools; functools.partial(zero, {GRADIENTS})()",
        f"[operator({GRADIENTS}) for operator in (torch._foreach_norm, zero)]",
    ],
)
def test_a_clearing_whose_tensors_are_not_known_raises_no_alarm(clearing, tmp_path):
    run = explain_quickly(tmp_path, RELABEL + ZEROED_WITH_NO_TRACE.format(clearing))
    assert (float(run.stdout), run.rules) == (1, [])


def test_a_lazy_tensor_says_why_it_has_no_address(tmp_path):
    text = """
        import tensorshare, torch, torch._lazy.ts_backend
        torch._lazy.ts_backend.init()
        x = torch.ones(2, device="lazy")
        print(tensorshare.compare(x, x + 1).reason)
    """
    assert "a tensor on lazy" in explain_quickly(tmp_path, text).stdout
