"""What the report says of tensors and models, against what they hold."""

import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from recording import recording
from running import explain_quickly, with_edits
from torch import nn

HEAD = "import torch\nfrom torch import nn\n"
LAYERS = {
    "nn.Dropout()({})": False,
    "nn.LayerNorm(24)({})": False,
    "nn.functional.scaled_dot_product_attention(*{}.chunk(3, -1), is_causal=True)": False,
    "nn.ReLU(inplace=True)({})": True,
}


@pytest.mark.parametrize("argument", ["proj(x)", "y"])
@pytest.mark.parametrize("call", LAYERS)
def test_only_a_layer_that_writes_changes_its_argument(call, argument):
    torch.manual_seed(0)
    with recording(torch=torch, nn=nn, proj=nn.Linear(8, 24)) as run:
        run.run(f"""
            for _ in range(12):
                x = torch.randn(2, 4, 8)
                y = proj(x)
                z = {call.format(argument)}
        """)
        assert bool(run.table.mutations) == LAYERS[call]


@settings(max_examples=15)
@given(st.integers(1, 40), st.integers(1, 9), st.booleans(), st.sampled_from(["", ".state_dict()"]))
def test_a_deep_copy_counts_what_it_allocated(layers, width, is_tied, part):
    model = nn.Sequential(*(nn.Linear(width, width) for _ in range(layers)))
    if is_tied:
        model[-1].weight = model[0].weight
    with recording(copy=copy, model=model) as run:
        run.run(f"twin = copy.deepcopy(model{part})")
        counted = sum(row.bytes_copied for row in run.table.rows.values())
    tensors = run.names["twin"].values() if part else run.names["twin"].parameters()
    storages = {tensor.data_ptr(): tensor.untyped_storage().nbytes() for tensor in tensors}
    assert counted == sum(storages.values())


@pytest.mark.parametrize(
    ("call", "source", "gradient"),
    [
        ("t.new_tensor(w)", "w", "cut"),
        ("t.new([1.0, 2.0])", "[1.0, 2.0]", "untracked"),
        ("torch.index_select(index=i, dim=0, input=w)", "w", "flows"),
        ("w.type_as(t)", "w", "flows"),
    ],
)
@pytest.mark.filterwarnings("ignore:To copy construct")
def test_a_row_names_the_value_whose_data_was_taken(call, source, gradient):
    names = {"t": torch.zeros(2).double(), "w": torch.ones(2, requires_grad=True)}
    with recording(torch=torch, i=torch.tensor([1]), **names) as run:
        run.run(call)
        (row,) = run.table.rows.values()
    assert (row.source_text, row.memory, row.gradient) == (source, "copied", gradient)


@pytest.mark.parametrize(("layers", "amount"), [(3, "6 arrays (72 B)"), (40, "at least 48 arrays")])
def test_a_state_dict_shares_all_its_arrays(layers, amount, tmp_path):
    text = HEAD + (
        f"model = nn.Sequential(*(nn.Linear(2, 2) for _ in range({layers})))\n"
        "best = model.state_dict()\n"
        "model[0].weight.data.add_(1)\n"
        "model.load_state_dict(best)\n"
    )
    (finding,) = explain_quickly(tmp_path, text).report["findings"]
    assert finding["locations"][0]["note"].startswith(f"shares {amount}")
    assert finding["fix"] == "best = copy.deepcopy(model.state_dict())"


def test_a_detach_is_not_called_on_a_number(tmp_path):
    text = HEAD + (
        "model, total = nn.Linear(2, 1), 0\n"
        "for step in range(9):\n"
        "    loss = 0.0\n"
        "    if step:\n"
        "        loss = model(torch.ones(2)).sum()\n"
        "        loss.backward()\n"
        "    total = total + loss\n"
    )
    (finding,) = explain_quickly(tmp_path, text).report["findings"]
    fixed = explain_quickly(tmp_path, with_edits(text, finding["edits"]))
    assert (fixed.code, fixed.rules) == (0, [])


@pytest.mark.parametrize("saved", ["state", "copy.deepcopy(state)"])
@pytest.mark.parametrize("assign", [False, True])
def test_a_model_that_is_loaded_after_training_is_not_said_to_lack_an_optimizer(
    saved, assign, tmp_path
):
    text = HEAD + (
        "import copy\n"
        "def build():\n"
        "    return nn.Sequential(*(nn.Linear(2, 2) for _ in range(8)))\n"
        "def trained():\n"
        "    model = build()\n"
        "    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)\n"
        "    for _ in range(6):\n"
        "        optimizer.zero_grad()\n"
        "        model(torch.ones(2)).sum().backward()\n"
        "        optimizer.step()\n"
        "    state = model.state_dict()\n"
        f"    return {saved}, {{p._cdata for p in model.parameters()}}\n"
        "state, dead = trained()\n"
        "spares = []\n"
        "for _ in range(50):\n"
        "    second = build()\n"
        "    spares.append(second)\n"
        "    if is_reused := any(p._cdata in dead for p in second.parameters()):\n"
        "        break\n"
        "print(is_reused)\n"
        f"second.load_state_dict(state, assign={assign})\n"
        "second(torch.ones(2))\n"
    )
    run = explain_quickly(tmp_path, text)
    assert run.report["parameters"] == []
    if run.stdout == "False\n":
        pytest.skip("no new parameter got a dead one's address, so the trap was not set")
