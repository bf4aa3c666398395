"""Tensor subclasses that wrap other tensors are judged by those."""

import pytest
import torch
from running import explain_quickly, python_quickly
from torch.testing._internal.two_tensor import TwoTensor

from tensorshare import compare

CALLS = {
    "detach": lambda t: t.detach(),
    "clone": lambda t: t.clone(),
    "double": lambda t: t.double(),
    "unsqueeze": lambda t: t.unsqueeze(-1),
}
WRAPPERS = {
    "two": lambda: TwoTensor(torch.ones(3, 2), torch.ones(3, 2)),
    "nested": lambda: TwoTensor(*(TwoTensor(torch.ones(2), torch.ones(2)) for _ in range(2))),
    "jagged": lambda: torch.nested.nested_tensor(
        [torch.ones(2, 4), torch.ones(3, 4)], layout=torch.jagged
    ),
}
MESH = """\
import torch, torch.distributed as dist
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Shard
from tensorshare import compare
dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
mesh = init_device_mesh("cpu", (2,))
"""
needs_fsdp2 = pytest.mark.skipif(torch.__version__ < "2.6", reason="its names were private before")


def total(tensor):
    while isinstance(tensor, TwoTensor):
        tensor = tensor.b
    return float((tensor.values() if tensor.is_nested else tensor).sum())


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.parametrize("make", WRAPPERS.values(), ids=WRAPPERS)
def test_the_verdict_agrees_with_a_real_write(make, call):
    source = make()
    result = call(source)
    verdict, before = compare(source, result).memory, total(result)
    source.mul_(2)
    assert verdict == ("shared" if total(result) != before else "copied")


@needs_fsdp2
def test_distributed_tensors_and_sharded_parameters(tmp_path):
    text = f"""{MESH}
local = torch.ones(2, 3)
spread = DTensor.from_local(local, mesh, [Shard(0)])
model = fully_shard(torch.nn.Linear(4, 4), mesh=mesh)
weight = model.weight
pairs = [(local, spread), (spread, spread.to_local()), (spread, spread.clone())]
pairs += [(weight, model.state_dict()["weight"]), (weight, weight.to_local()), (weight, weight * 2)]
for source, result in pairs:
    found = compare(source, result)
    inner = result.to_local() if isinstance(result, DTensor) else result
    before = inner.detach().clone()
    reaches = False
    if result.requires_grad:
        reaches = torch.autograd.grad(result.sum(), source, allow_unused=True)[0] is not None
    with torch.no_grad():
        source.add_(1)
    assert (found.memory in ("shared", "aliased")) != torch.equal(before, inner), found
    assert (found.gradient == "flows") == reaches, found
    assert "unknown" not in (found.memory, found.gradient)
"""
    run = python_quickly(tmp_path, text)
    assert run.code == 0, run.stderr


@needs_fsdp2
@pytest.mark.parametrize("copies", [False, True])
def test_a_sharded_model_that_is_kept_as_the_best(tmp_path, copies):
    kept = "copy.deepcopy(model.state_dict())" if copies else "model.state_dict()"
    text = f"""{MESH}import copy
model = fully_shard(torch.nn.Linear(4, 4), mesh=mesh)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, weight_decay=1.0)
best = {kept}
then = best["weight"].to_local().clone()
for step in range(5):
    optimizer.zero_grad()
    model(torch.ones(2, 4)).sum().backward()
    optimizer.step()
model.load_state_dict(best)
print(torch.equal(then, model.weight.to_local()))
"""
    run = explain_quickly(tmp_path, text)
    assert run.stdout == f"{copies}\n", run.stderr
    assert [finding["rule"] for finding in run.alarms] == ([] if copies else ["stale-snapshot"])
    assert "unknown" not in {row["memory"] for row in run.report["conversions"]}
