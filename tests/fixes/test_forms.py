"""Each form of a faulty statement gets an edit that gives what was meant, or no edit at all."""

import pytest
from running import explain_quickly, with_edits

HEAD = "import math, torch\nimport numpy as np\n"
HELPER = "a = {}\ndef f(x):\n    {}\n    return x + 1\nresult = f(a)\n"
HELPER += "print(result.dtype == a.dtype, float(result[0]), float(a[0]))\n"
TRAINING = """
w, b = torch.ones(2, requires_grad=True), torch.ones(1, requires_grad=True)
optimizer = torch.optim.SGD([w, b], lr=0.1)
for _ in range(3):
    optimizer.zero_grad()
    y = {}
    (y + b).sum().backward()
    optimizer.step()
print(w.grad is not None)
"""
LEAF = "x = torch.ones(2, requires_grad=True)\n"
DEVICE = "device = 'cuda' if torch.cuda.is_available() else 'cpu'\n"
PROPERTY = "class A:\n    held = torch.ones(2)\n    x = property(lambda self: self.held)\na = A()\n"

# Each with what it prints once it is fixed.
EDITED = [
    (HELPER.format("np.ones(2, 'f4')", "x *= np.float64(2)"), "True 3.0 1.0"),
    (HELPER.format("np.ones(2, 'f4')", "x += 1, 2"), "True 3.0 1.0"),
    (HELPER.format("torch.ones(2)", "x -= torch.ones(2).double()"), "True 1.0 1.0"),
    (HELPER.format("torch.ones(2)", "x.add_(torch.ones(2).double())"), "True 3.0 1.0"),
    (HELPER.format("torch.ones(2)", "y = x.mul_(2)"), "True 3.0 1.0"),
    (HELPER.format("torch.ones(2)", "if 0: pass\n    elif x.fill_(3).sum(): pass"), "True 4.0 1.0"),
    ("t, i = np.zeros((1, 2)), np.array([0, 0])\nt[:, i] -= 1\nprint(t)", "[[-2.  0.]]"),
    ("t, i = np.zeros(2), np.array([0, 0])\nt[i] += 1, 2\nprint(t)", "[3. 0.]"),
    ("t = torch.zeros(3)\nt[1:] = 1.0, 2.0\nprint(t)", "tensor([0., 1., 2.])"),
    (LEAF + "print(x.bfloat16().numpy())", "[1. 1.]"),
    (LEAF + "print(np.array([x, x]).shape)", "(2, 2)"),
    ("print(torch.Tensor([1, 2], requires_grad=True))", "tensor([1., 2.], requires_grad=True)"),
    ("print(torch.DoubleTensor([1], requires_grad=True).dtype)", "torch.float64"),
    ("x = torch.Tensor(2, 3, device='cpu')\nprint(x.sum())", "tensor(0.)"),
    (LEAF + "def f():\n\ttorch.no_grad()\n\treturn x * 2\nprint(f().requires_grad)", "False"),
    (TRAINING.format("torch.tensor(w * 2, dtype=torch.float64) @ torch.ones(2).double()"), "True"),
    (TRAINING.format("torch.tensor(w.sum().item())"), "True"),
    (TRAINING.format("torch.as_tensor([w[0], w[1]], dtype=torch.float64)"), "True"),
    (TRAINING.format("math.exp(w[0])"), "True"),
    (
        DEVICE + LEAF + "y = torch.as_tensor(x, device=device)\ny.sum().backward()\nprint(y.grad)",
        "tensor([1., 1.])",
    ),
]
IN_WORDS = [
    "t, i = torch.zeros(1, 2), torch.tensor([0, 0])\nt[:, i] -= 1",
    "for row in [np.ones(2)]:\n    row.clip(0, 0.5)",
    "a = np.ones(2)\ndef f():\n    a.astype('f4')\n    return a\nf()",
    "a = np.ones((2, 3))\na.T.reshape(6)\nprint(a)",
    "layer = torch.nn.Linear(2, 2)\nlayer.weight.double()",
    PROPERTY + "a.x.double()",
    DEVICE + "x = torch.ones(2)\ndef f():\n    x.to(device)\n    return x\nf()",
    LEAF + "np.asarray([[x], [x]])",
    LEAF + "np.asarray([x, [1.0, 2.0]])",
    LEAF + "import copy\ncopy.deepcopy({'a': x * 2})",
    "torch.tensor([torch.ones(2), torch.ones(2)], dtype=torch.float64)",
    "torch.Tensor(2, 3, requires_grad=True)",
    "def f():\n    torch.no_grad()\n    return '''a\n b'''\nf()",
    TRAINING.format("torch.tensor([w[0], 0.0])"),
    TRAINING.format("torch.tensor([[w[0], w[1]], [w[1], w[0]]])"),
    TRAINING.format("math.pow(w[0], 2)"),
    TRAINING.format("math.fabs(w[0])"),
]


@pytest.mark.parametrize(("body", "meant"), EDITED, ids=range(len(EDITED)))
def test_the_edit_gives_what_was_meant(body, meant, tmp_path):
    run = explain_quickly(tmp_path, HEAD + body)
    (finding,) = run.alarms or run.report["suspects"]
    fixed = explain_quickly(tmp_path, with_edits(HEAD + body, finding["edits"]))
    assert (fixed.stdout.strip(), fixed.alarms) == (meant, []), (finding["fix"], fixed.stderr)


@pytest.mark.parametrize("body", IN_WORDS, ids=range(len(IN_WORDS)))
def test_where_the_usual_edit_would_be_wrong_the_fix_is_in_words(body, tmp_path):
    (finding,) = explain_quickly(tmp_path, HEAD + body).alarms
    assert finding["fix"] and not finding["edits"]


def test_an_array_that_has_just_been_made_is_not_copied(tmp_path):
    text = HEAD + (
        "state, history = np.zeros(2), []\n"
        "for step in range(3):\n    state += 1\n    history.extend(x for x in [state])\n"
        "print([float(entry[0]) for entry in history])\n"
    )
    run = explain_quickly(tmp_path, text)
    (story,) = run.alarms + run.report["suspects"]
    assert "np.zeros(2).copy()" not in story["fix"]
