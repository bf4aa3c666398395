"""`device-dependent` warns only where both ends of a move are known."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from recording import recording
from running import explain_quickly, with_edits, write
from torch import nn

HEAD = "import argparse, torch\nfrom torch import nn\n"
CHOSEN = '"cuda" if torch.cuda.is_available() else "cpu"'
CHOICE = f"{HEAD}device = {CHOSEN}\n"
# On a GPU the write is lost, if `{}` names one.
WRITE = "counts = torch.zeros(2)\ncounts.to({}).add_(1)\nprint(counts)\n"
IN_A_FUNCTION = "def bump(target):\n    counts.to(target).add_(1)\ncounts = torch.zeros(2)\n"
HOLDER = "class Holder:\n    def __init__(self, device):\n        self.device = device\n"


def verdict(folder, text):
    run = explain_quickly(folder, text)
    assert run.code == 0, run.stderr
    suspected = [one["rule"] for one in run.report["suspects"]]
    if run.rules == ["device-dependent"]:
        return "warning"
    assert run.rules == []
    return "suspect" if "device-dependent" in suspected else "silent"


SPELLINGS = {
    "a variable": "target = {}\n" + WRITE.format("target"),
    "a torch.device": "target = torch.device({})\n" + WRITE.format("target"),
    "an argument": IN_A_FUNCTION + "bump({})\nprint(counts)\n",
    "a result": "def pick():\n    return {}\n" + WRITE.format("pick()"),
    "an attribute": HOLDER + "holder = Holder({})\n" + WRITE.format("holder.device"),
    "a class's field": "class Config:\n    device = {}\n" + WRITE.format("Config.device"),
    "an object in a dict": "config = dict(d=torch.device({}))\n" + WRITE.format("config['d']"),
}


@pytest.mark.parametrize(("device", "expected"), [(CHOSEN, "warning"), ('"cpu"', "silent")])
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_device_is_a_gpu_only_if_the_program_would_choose_one(name, device, expected, tmp_path):
    assert verdict(tmp_path, CHOICE + SPELLINGS[name].replace("{}", device)) == expected


OPTION = "parser = argparse.ArgumentParser()\nparser.add_argument('--device', default={})\n"
CHOICES = {
    "branches": (
        "if torch.cuda.is_available():\n    target = torch.device('cuda:0')\n"
        "else:\n    target = torch.device('cpu')\n",
        "warning",
    ),
    "an override": ("target = 'cpu'\nif False:\n    target = 'mps'\n", "warning"),
    "an option": (OPTION.format(CHOSEN) + "target = parser.parse_args([]).device\n", "warning"),
    "an option's plain default": (
        OPTION.format("'cpu'") + "target = parser.parse_args([]).device\n",
        "suspect",
    ),
    "the environment": ("import os\ntarget = os.environ.get('NO_SUCH', 'cpu')\n", "suspect"),
    "an object from another file": ("from settings import CHOSEN as target\n", "warning"),
    "the host from another file": ("from settings import HOST as target\n", "silent"),
}


@pytest.mark.parametrize("name", CHOICES)
def test_ways_to_choose(name, tmp_path):
    settings = f"CHOSEN = torch.device({CHOSEN})\nHOST = torch.device('cpu')\n"
    write(tmp_path, HEAD + settings, "settings.py")
    text, expected = CHOICES[name]
    assert verdict(tmp_path, HEAD + text + WRITE.format("target")) == expected


MODEL = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.w = nn.Parameter(torch.zeros(2), requires_grad=False)
        self.register_buffer("b", torch.zeros(2))
net = Net()
"""
# In each, `x` may be on the device already.
PLACED = {
    "keywords": "options = {'device': device}\nx = torch.zeros(2, **options)",
    "keywords of a move": "options = {'device': device}\nx = torch.zeros(2).to(**options)",
    "map_location": "torch.save(torch.zeros(2), 'x')\nx = torch.load('x', map_location=device)",
    "where it was saved": "torch.save(torch.zeros(2), 'x')\nx = torch.load('x')",
    "its data": "x = torch.zeros(2)\nx.data = x.data.to(device)",
    "each parameter's data": MODEL
    + "for p in net.parameters():\n    p.data = p.data.to(device)\nx = net.w",
    "its module": MODEL + "net.to(device)\nx = net.w",
    "its module, for a buffer": MODEL + "net.to(device)\nx = net.b",
    "a library with its model": MODEL + "import library\nlibrary.place(net)\nx = net.w",
    "a library with several": MODEL + "import library\nlibrary.place([net])\nx = net.w",
    "a library, after a move": MODEL + "import library\nlibrary.place(net)\nnet.cpu()\nx = net.w",
    "a library with the tensor": "import library\nx = library.place(torch.zeros(2))",
    "a branch for a GPU": "x = torch.zeros(2)\nif device != 'cpu':\n    x = x.cuda()",
    "a class for a GPU": "from torch import FloatTensor as Tensor\nx = Tensor([0, 0])",
    "Accelerate": MODEL
    + "import accelerate\nnet = accelerate.Accelerator(cpu=True).prepare(net)\nx = net.w",
}


@pytest.mark.parametrize("name", PLACED)
def test_a_tensor_that_something_may_have_placed_gets_no_warning(name, tmp_path):
    if name == "Accelerate":
        pytest.importorskip("accelerate")
    write(tmp_path, "def place(x): return x", "site-packages/library.py")
    path = "import sys\nsys.path.append('site-packages')\n"
    text = f"{CHOICE}{path}{PLACED[name]}\nx.to(device).add_(1)\nprint(x.sum())\n"
    assert verdict(tmp_path, text) != "warning"


def test_a_parameter_that_nothing_has_placed_is_on_the_host(tmp_path):
    assert verdict(tmp_path, CHOICE + MODEL + "net.w.to(device).add_(1)\nprint(net.w)") == "warning"


TAKEN = ["net.{}", "net.{}[1:]", "net.{}.data", "net.{}.detach()", "net.{}.clone()"]
TAKING = st.tuples(st.sampled_from(TAKEN), st.sampled_from("wb"))


@settings(max_examples=120)
@given(TAKING, st.booleans(), st.booleans(), st.sampled_from(["x", "box['x']"]))
def test_a_module_that_moves_leaves_behind_what_torch_leaves(taking, is_early, writes_it, name):
    """A cast to another dtype goes through the same code in torch as a move to a GPU."""
    expression, tensor = taking
    take, move = f"{name} = {expression.format(tensor)}", "net.to({})"
    written, read = (name, f"net.{tensor}") if writes_it else (f"net.{tensor}", name)
    steps = [take, move] if is_early else [move, take]
    text = "\n".join([MODEL, "box = dict()", *steps, f"{written}.add_(1)"])
    text += f"\nseen = {read}.sum().item()"
    moved = {"torch": torch, "nn": nn}
    exec(text.format("torch.float64"), moved)
    with recording(torch=torch, nn=nn) as run:
        run.run(CHOICE + text.format("device"))
        findings = run.findings
    is_told = "device-dependent" in str(findings) or "a GPU hides this" in str(findings)
    assert is_told == (run.names["seen"] != moved["seen"]), text


@pytest.mark.parametrize(
    ("made", "dropped", "expected"),
    [
        ("torch.ones(2)", "x.to(device)", "warning"),
        ("torch.ones(2, device=device)", "x.cpu()", "warning"),
        ("torch.ones(2, device=device)", "x.to(device)", "silent"),
        ("torch.ones(2)", "x.to('cpu')", "silent"),
        ("next(iter(torch.utils.data.DataLoader(torch.ones(2))))", "x.to(device)", "suspect"),
        ("nn.Linear(2, 2)", "x.to(device)", "silent"),
    ],
)
def test_a_move_that_is_dropped(made, dropped, expected, tmp_path):
    assert verdict(tmp_path, f"{CHOICE}x = {made}\n{dropped}\nprint(x)\n") == expected


def test_the_fix_for_a_dropped_move_keeps_its_result(tmp_path):
    text = CHOICE + "x = torch.ones(2)\nx.to(device)\nprint(x)\n"
    (finding,) = explain_quickly(tmp_path, text).alarms
    assert "\nx = x.to(device)\n" in with_edits(text, finding["edits"])


TRAINING = """
class Net(nn.Module):
    def __init__(self, start):
        super().__init__()
        self.w = nn.Parameter(start)
        self.norm = nn.BatchNorm1d(2)
        self.register_buffer("steps", torch.zeros(()))
        self.steps.add_(0)
    def forward(self, x):
        self.steps += 1
        return self.norm(x * self.w)
def train(net, optimizer):
    print(net.w.sum(), net.steps)
    net.to(device)
    for _ in range(40):
        optimizer.zero_grad()
        net(torch.randn(4, 2, device=device)).square().sum().backward()
        optimizer.step()
        net.w.data.clamp_(-2, 2)
        for p in net.parameters():
            p.data.mul_(0.99)
        net.steps.add_(1)
    net.cpu()
start = torch.ones(2)
net = Net(start)
parameters = list(net.parameters())
weight = net.w
train(net, torch.optim.SGD(parameters, lr=0.1))
print(net.w.sum(), weight.sum(), net.steps, net.norm.running_mean, parameters[0] * 2)
"""


def test_what_follows_a_module_that_moves_is_silent(tmp_path):
    assert verdict(tmp_path, CHOICE + TRAINING) == "silent"


def test_a_view_of_weights_that_an_optimizer_steps_is_left_behind(tmp_path):
    text = CHOICE + (
        "net = nn.Linear(2, 1)\nfirst = net.weight.detach()[0]\nnet.to(device)\n"
        "net(torch.ones(2, device=device)).backward()\n"
        "torch.optim.SGD(net.parameters(), lr=1).step()\nprint(first.sum())\n"
    )
    assert verdict(tmp_path, text) == "warning"


@pytest.mark.parametrize(
    ("placing", "expected"),
    [
        ("", "warning"),
        ("net.to(device)", "silent"),
        ("net = nn.Linear(2, 2, device=device)", "silent"),
        ("net.weight = nn.Parameter(torch.ones(2, 2, device=device))", "silent"),
        ("net.weight.data = net.weight.data.to(device)", "silent"),
        ("net.load_state_dict(torch.load('state', map_location=device), assign=True)", "silent"),
        (
            "moved = {key: tensor.to(device) for key, tensor in net.state_dict().items()}\n"
            "net.load_state_dict(moved, assign=True)",
            "silent",
        ),
        ("net.load_state_dict(torch.load('state', map_location=device))", "warning"),
        ("net._apply(lambda tensor: tensor.to(device))", "silent"),
    ],
)
def test_a_module_leaves_nothing_behind_if_it_is_there_already(placing, expected, tmp_path):
    text = CHOICE + (
        f"net = nn.Linear(2, 2)\ntorch.save(net.state_dict(), 'state')\n{placing}\n"
        "row = net.weight.data[0]\nnet.to(device)\nrow.add_(1)\nprint(net.weight.sum())\n"
    )
    assert verdict(tmp_path, text) == expected
