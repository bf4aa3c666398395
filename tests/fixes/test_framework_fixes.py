"""Each fix that is offered runs, and gives what was meant."""

import pytest
from running import explain_quickly, tool_quickly, with_edits, write

HEAD = "import numpy as np\nimport torch\nimport torch.nn.functional as F\n"
SAVED = """\
w = torch.ones(3, requires_grad=True)
y = w.exp()
z = y.sum()
{}
z.backward()
print(w.grad[0] > 2)
"""
CASES = {
    **{
        change: (SAVED.format(change), "tensor(True)")
        for change in (
            "F.relu_(y)",
            "y.fill_(1)",
            "y.zero_()",
            "y.copy_(w)",
            "y.mul_(2)",
            "y.view(-1).mul_(2)",
            "u = F.relu_(y)",
            "y[0] = 1",
            "y[0] += 1",
            "y *= 1 + 1",
            "with torch.no_grad(): torch.add(w, 1, out=y)",
        )
    },
    "chain": (SAVED.format("y.mul_(0).add_(7)").replace("w.grad[0] > 2", "y[0].item()"), "7.0"),
    "bridge before the write": (
        SAVED.format("work = y.detach().numpy()\nwork -= 2\nkept = torch.from_numpy(work)"),
        "tensor(True)",
    ),
    "negative bit": ("z = torch.tensor([1 + 2j])\nprint(z.conj().imag.numpy())\n", "[-2.]"),
    "numpy index": ("t = torch.zeros(2)\nt[np.array([0, 0])] += 1\nprint(t)\n", "tensor([2., 0.])"),
    "integer division": ("t = torch.tensor([3])\nt.div(2)\nprint(t)\n", "tensor([1.5000])"),
}


@pytest.mark.parametrize("name", CASES)
def test_the_fix_runs(name, tmp_path):
    body, expected = CASES[name]
    (finding,) = explain_quickly(tmp_path, HEAD + body).alarms
    fixed = explain_quickly(tmp_path, with_edits(HEAD + body, finding["edits"]))
    assert (fixed.stdout.strip(), fixed.alarms) == (expected, []), finding["fix"]


def test_a_hint_still_copies_when_the_dtype_happens_to_fit(tmp_path):
    text = HEAD + (
        "values = np.ones((1000, 1000), dtype=np.float64)\n"
        "t = torch.tensor(np.array(values)).float()\n"
        "print(np.shares_memory(t.numpy(), values))\n"
    )
    run = explain_quickly(tmp_path, text)
    (hint,) = run.report["findings"]
    assert hint["bytes"] == sum(row["bytes_copied"] for row in run.report["conversions"])
    fixed = with_edits(text, hint["edits"]).replace("np.float64", "np.float32")
    assert explain_quickly(tmp_path, fixed).stdout == "False\n"


@pytest.mark.parametrize(
    ("returned", "check", "is_proved"),
    [("net.state_dict()", "one == two", True), ("loss", "shared.bias.abs() < 1", False)],
)
def test_bisect_copies_a_model_only_if_its_training_is_handed_back(
    returned, check, is_proved, tmp_path
):
    text = f"""
        import torch
        def client(net):
            optimizer = torch.optim.SGD(net.parameters(), lr=9)
            optimizer.zero_grad()
            loss = net(torch.ones(1)).sum()
            loss.backward()
            optimizer.step()
            return {returned}
        shared = torch.nn.Linear(1, 1)
        one = str(client(shared))
        two = str(client(shared))
        assert {check}
    """
    write(tmp_path, text)
    run = tool_quickly(tmp_path, "bisect", "program.py")
    assert ("+    net = copy.deepcopy(net)" in run.stdout) == is_proved == (run.code == 0)
