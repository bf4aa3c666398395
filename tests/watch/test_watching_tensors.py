import pytest
import torch

import tensorshare

WRITES = [
    "model.weight.data.mul_(2)",
    "model.weight.detach().numpy()[0, 0] += 1",
    "torch.optim.AdamW(model.parameters(), fused=True).step()",
    "torch.nn.init.zeros_(model.bias)",
    "model.load_state_dict(torch.nn.Linear(2, 2).state_dict())",
]


@pytest.mark.parametrize("write", WRITES)
def test_a_write_that_no_version_counter_need_show(write):
    model = torch.nn.Linear(2, 2)
    model(torch.ones(2)).sum().backward()
    with tensorshare.watch(model.state_dict()) as watch:
        exec(compile(f"model(torch.ones(2))\n{write}", "<steps>", "exec"))
    assert watch.changes
    for change in watch.changes:
        assert ("<steps>", 2) in [(change.file, change.line), *(step[:2] for step in change.stack)]


def test_a_tensor_without_memory_is_refused():
    with pytest.raises(ValueError, match="meta"):
        tensorshare.watch(torch.ones(2, device="meta"))
