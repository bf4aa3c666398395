"""What the rules on training say beyond a bug and its twin: hints, listings, crashes and tables."""

import json

import pytest
from running import ROOT, explain, explain_quickly, halves, tool_quickly, unix_only, write

HEAD = """
    import copy, torch
    from torch import nn
    body, head = nn.Linear(3, 3), nn.Linear(3, 1)
    def train(optimizer, steps=5):
        for x in torch.randn(steps, 3):
            optimizer.zero_grad()
            (head(body(x)) - 1).square().sum().backward()
            optimizer.step()
"""
HEAD_LINES = 8


def told(run):
    return [(finding["rule"], finding["severity"]) for finding in run.report["findings"]]


def primary_line(finding):
    return finding["locations"][finding["primary"]]["line"]


@pytest.mark.parametrize(
    ("before", "severity"),
    [
        ("pass", "warning"),
        ("body.apply(lambda layer: nn.init.normal_(layer.weight))", "warning"),
        ("body.load_state_dict(nn.Linear(3, 3).state_dict())", "hint"),
        ("body = copy.deepcopy(body)", "hint"),
        ("body.weight.data.copy_(torch.eye(3))", "hint"),
        ("body.eval()", "hint"),
        (
            "body.load_state_dict(body.state_dict()); body.requires_grad_(False).requires_grad_()",
            "warning",
        ),
        ("body.requires_grad_(False)", None),
        ("train(torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.1))", None),
    ],
)
def test_a_layer_in_no_optimizer_is_judged_by_where_its_weights_came_from(
    before, severity, tmp_path
):
    run = explain_quickly(
        tmp_path, f"{HEAD}    {before}\n    train(torch.optim.SGD(head.parameters(), lr=0.1))"
    )
    assert told(run) == ([("never-updated", severity)] if severity else [])


LIBRARY = """
    def attach_reference(model):
        for parameter in model.parameters():
            parameter.requires_grad = False
    freeze = attach_reference
"""


@pytest.mark.parametrize("options", [(), ("--include", "adapters")], ids=["alone", "included"])
@pytest.mark.parametrize(
    ("line", "is_found"),
    [
        ("adapters.attach_reference(body)", True),
        ("adapters.freeze(body)", False),
        ("body.requires_grad_(False)", False),
        ("for p in body.parameters(): p.requires_grad = False", False),
    ],
)
def test_a_freeze_is_listed_and_is_a_finding_unless_its_line_asks(
    line, is_found, options, tmp_path
):
    write(tmp_path, LIBRARY, "site-packages/adapters.py")
    program = f"""{HEAD}    import sys; sys.path.append("site-packages"); import adapters
    optimizer = torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.1)
    train(optimizer, 300)
    {line}
    before = body.weight.clone()
    train(optimizer)
    print(torch.equal(before, body.weight))
    """
    run = explain_quickly(tmp_path, program, *options)
    assert run.stdout == "True\n"
    assert [primary_line(finding) for finding in run.alarms] == [HEAD_LINES + 4] * is_found
    (group,) = run.report["parameters"]
    assert (group["cause"], group["names"]) == ("frozen", ["body.weight", "body.bias"])
    (place,) = group["locations"]
    assert place["line"] == (3 if options and "adapters" in line else HEAD_LINES + 4)


CRASHES = {
    "an update that rebinds": (
        """w = torch.ones(2, requires_grad=True)
    w.sum().backward()
    with torch.no_grad():
        w = w - 0.1 * w.grad  # <-
    w.grad.zero_()""",
        "grad-cut",
    ),
    "the same with a graph": (
        """w = torch.ones(2, requires_grad=True)
    for _ in range(2):
        w.sum().backward()
        w = w - 0.1 * w.grad  # <-""",
        "grad-cut",
    ),
    "the gradient of a result": (
        """w = torch.ones(2, requires_grad=True) * 0.1  # <-
    w.sum().backward()
    w.grad.norm()""",
        "grad-cut",
    ),
    "a result in an optimizer": (
        """w = torch.ones(2, requires_grad=True) * 0.1  # <-
    torch.optim.SGD([w], lr=0.1)""",
        "grad-cut",
    ),
    "gradients left off": (
        """def evaluate():
        torch.set_grad_enabled(False)  # <-
    evaluate()
    train(torch.optim.SGD(head.parameters(), lr=0.1))""",
        "grad-cut",
    ),
    "everything frozen": (
        """for p in head.parameters():
        p.requires_grad = False  # <-
    head(torch.ones(3)).backward()""",
        "grad-cut",
    ),
    "a slice as the input": (
        """x = torch.ones(3, requires_grad=True)
    y = head(x)
    part = x[:1]  # <-
    torch.autograd.grad(y, part)""",
        "grad-cut",
    ),
    "an input without the flag": (
        """x = torch.ones(3)  # <-
    torch.autograd.grad(head(x), x)""",
        "grad-cut",
    ),
    "layers in a plain list": (
        """net = nn.Module()
    net.layers = [body, head]  # <-
    torch.optim.SGD(net.parameters(), lr=0.1)""",
        "never-updated",
    ),
    "a graph in a model that is copied": (
        """head.latest = head(torch.ones(3))
    copy.deepcopy(head)  # <-""",
        "failed-conversion",
    ),
    "one loss twice": (
        """loss = head(body(torch.ones(3))).square()  # <-
    loss.backward()
    loss.backward()""",
        "reused-graph",
    ),
    "tied weights for safetensors": (
        """from safetensors.torch import save_file
    net = nn.Sequential(body, nn.Linear(3, 3))
    net[1].weight = body.weight  # <-
    save_file(net.state_dict(), "net.safetensors")""",
        "accidental-tie",
    ),
}


@pytest.mark.parametrize("name", CRASHES)
def test_an_exception_is_traced_to_its_cause(name, tmp_path):
    code, rule = CRASHES[name]
    if "safetensors" in code:
        pytest.importorskip("safetensors")
    run = explain_quickly(tmp_path, f"{HEAD}    {code}")
    assert run.code == 1
    (finding,) = run.alarms
    marked = HEAD_LINES + code.partition("# <-")[0].count("\n") + 1
    assert finding["rule"] == rule
    assert marked in [place["line"] for place in finding["locations"]]


def test_the_attribute_that_stops_a_deep_copy_is_named(tmp_path):
    code, _ = CRASHES["a graph in a model that is copied"]
    (finding,) = explain_quickly(tmp_path, f"{HEAD}    {code}").alarms
    assert "`head.latest`" in finding["fix"]
    assert finding["locations"][0]["line"] == HEAD_LINES + 1


@pytest.mark.parametrize("flag", ["require_grad", "requiresGrad", "requires_grads"])
def test_a_misspelt_flag_freezes_nothing(flag, tmp_path):
    everything = "torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.1)"
    run = explain_quickly(tmp_path, f"{HEAD}    head.bias.{flag} = False\n    train({everything})")
    assert run.rules == ["discarded-result"]


def test_a_loop_in_which_nothing_trains_is_a_suspect(tmp_path):
    loop = "    for _ in range(6): head.zero_grad(); head(torch.ones(3)).exp().backward()"
    run = explain_quickly(tmp_path, HEAD + loop)
    assert (run.rules, [one["rule"] for one in run.report["suspects"]]) == ([], ["never-updated"])


def test_a_graph_that_is_carried_over_late_is_named_by_its_attribute(tmp_path):
    program = f"""{HEAD}    head.offset = torch.zeros(())
    for number in range(2000):
        loss = head(torch.ones(3)).square().sum() + head.offset
        head.offset = loss if number == 1777 else head.offset
        loss.backward()
    """
    (finding,) = explain_quickly(tmp_path, program).alarms
    assert (finding["rule"], "`head.offset`" in finding["message"]) == ("reused-graph", True)
    assert primary_line(finding) == HEAD_LINES + 4


def test_a_graph_that_a_library_has_cached_is_named_by_its_attribute(tmp_path):
    library = """
        import torch
        class Cached(torch.nn.Linear):
            table = None
            def forward(self, x):
                self.table = self.weight.exp() if self.table is None else self.table
                return (self.table * x).sum()
    """
    write(tmp_path, library, "site-packages/cached.py")
    program = f"""{HEAD}    import sys; sys.path.append("site-packages"); import cached
    layer = cached.Cached(3, 1)
    for _ in range(2):
        layer(torch.ones(3)).backward()
    """
    (finding,) = explain_quickly(tmp_path, program).alarms
    assert (finding["rule"], "`layer.table`" in finding["message"]) == ("reused-graph", True)


@pytest.fixture(scope="module")
def leaking(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leaking")
    text = halves(ROOT / "tests/programs/stale-gradient/actor_leaks_into_critic.py")[0]
    return folder, explain_quickly(folder, text).report


def test_the_tables_say_which_losses_reach_which_modules(leaking):
    _, report = leaking
    tables = {table["optimizer"]: table for table in report["training"]}
    assert [loss["code"] for loss in tables["for_critic"]["losses"]] == [
        "(-critic(actor(states)).mean()).backward()",
        "loss.backward()",
    ]
    assert tables["for_critic"]["modules"] == [
        {"name": "critic", "parameters": 2, "gradients": ["leaked", "used"], "moved": "yes"}
    ]
    assert tables["for_actor"]["modules"][0]["gradients"] == ["used"]
    assert tables["for_actor"]["steps"] == 5


def test_the_text_has_the_tables_only_under_all(leaking):
    folder, _ = leaking
    short, long = (tool_quickly(folder, "report", *more, "report.json") for more in ([], ["--all"]))
    assert "gradients for" not in short.stdout
    assert ["critic", "leaked", "used", "yes"] in [line.split() for line in long.stdout.split("\n")]


def test_a_module_that_stands_still_is_shown_so(tmp_path):
    run = explain_quickly(
        tmp_path, f"{HEAD}    train(torch.optim.SGD(head.parameters(), lr=0.1), 3)"
    )
    rows = {row["name"]: row for table in run.report["training"] for row in table["modules"]}
    assert (rows["head"]["gradients"], rows["head"]["moved"]) == (["used"], "yes")
    assert (rows["body"]["gradients"], rows["body"]["moved"]) == (["reached"], "no")


@pytest.mark.parametrize(
    "name",
    [
        "stale-gradient/attack_in_between",
        "never-updated/heads_in_a_list",
        "reused-graph/hidden_state",
    ],
)
def test_bisect_proves_the_fix(name, tmp_path):
    text = halves(ROOT / f"tests/programs/{name}.py")[0]
    write(tmp_path, text.replace('print("symptom:", ', "assert not ("))
    tool_quickly(tmp_path, "bisect", "--output", "proof.json", "program.py")
    findings = json.loads((tmp_path / "proof.json").read_text())["findings"]
    assert [one["rule"] for one in findings if one.get("proven")] == [name.partition("/")[0]]


@unix_only
def test_a_forked_worker_does_not_judge_what_its_parent_has_yet_to_train(tmp_path):
    program = f"""{HEAD}    train(torch.optim.SGD(head.parameters(), lr=0.1))
    class Rows(list):
        def __getitem__(self, number):
            return torch.ones(2).double()
    list(torch.utils.data.DataLoader(Rows([0, 1]), num_workers=1, multiprocessing_context="fork"))
    train(torch.optim.SGD([*body.parameters(), *head.parameters()], lr=0.1))
    """
    run = explain(tmp_path, program)
    assert run.rows("torch.ones(2).double()")
    assert run.rules == []


def test_no_fix_clears_an_object_that_only_steps_an_optimizer(tmp_path):
    library = """
        class Stepper:
            def __init__(self, optimizer):
                self.step = lambda: optimizer.step()
    """
    write(tmp_path, library, "site-packages/stepping.py")
    program = f"""{HEAD}    import sys; sys.path.append("site-packages"); import stepping
    stepper = stepping.Stepper(torch.optim.SGD(head.parameters(), lr=0.1))
    for _ in range(4):
        head(torch.ones(3)).backward()
        stepper.step()
    """
    (finding,) = explain_quickly(tmp_path, program).alarms
    assert (finding["rule"], finding["edits"]) == ("stale-gradient", [])
