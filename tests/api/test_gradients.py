import pytest
import torch
from running import explain_quickly, tool
from torch import nn

import tensorshare
from tensorshare.testing import assert_gradient_flows

MODEL = """
    import torch, tensorshare
    from torch import nn
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.head, self.spare, self.extra = (nn.Linear(2, 2) for _ in range(4))
        def forward(self, x):
            hidden = {}
            return self.extra(self.head(hidden))
    model = Net()
    held = [p for name, p in model.named_parameters() if "extra" not in name]
    optimizer = torch.optim.SGD(held, lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        loss = model(torch.ones(2)).sum()
        found = tensorshare.gradients(loss, model)
        loss.backward()
        optimizer.step()
    print(found)
"""
CUTS = {
    "self.body(x).detach()": "detach()",
    "self.body(x).data": ".data",
    "torch.tensor(self.body(x).tolist())": "Python numbers",
    "nn.Parameter(self.body(x))": "a new tensor or Parameter",
    "self.body(x).long() + 9.0": "an integer",
    "x + self.body(x).argmax()": "an integer",
    "torch.utils.checkpoint.checkpoint(self.body, x, use_reentrant=True)": "checkpoint",
}


@pytest.mark.parametrize("code", CUTS)
def test_the_report_lists_what_did_not_train_by_cause(code, tmp_path):
    run = explain_quickly(tmp_path, MODEL.format(code))
    groups = {group["cause"]: group for group in run.report["parameters"]}
    names = {cause: sorted(group["names"]) for cause, group in groups.items()}
    assert names == {
        "cut": ["body.bias", "body.weight"],
        "unused": ["spare.bias", "spare.weight"],
        "no-optimizer": ["extra.bias", "extra.weight"],
    }
    assert CUTS[code] in groups["cut"]["reason"]
    assert groups["cut"]["locations"][0]["line"] == 8
    assert run.rules == ["grad-cut"]
    assert "program.py:8" in next(line for line in run.stdout.split("\n") if "body.weight" in line)


@pytest.mark.parametrize("format", ["text", "html", "sarif"])
def test_every_format_has_them_and_listing_is_no_finding(format, tmp_path):
    assert explain_quickly(tmp_path, MODEL.format("self.body(x)")).rules == []
    assert "spare.weight" in tool(tmp_path, "report", "--format", format, "report.json").stdout


@pytest.mark.parametrize("seed", range(20))
def test_gradients_agrees_with_backward(seed):
    torch.manual_seed(seed)
    model = nn.ModuleList(nn.Linear(2, 2) for _ in range(6))
    model[seed % 6].bias.requires_grad_(False)
    values = [torch.ones(2)]
    for layer in model:
        made = layer(values[torch.randint(len(values), ())])
        values.append(made.detach() if torch.rand(()) < 0.3 else made)
    loss = values[-1].sum() + model[0](values[3]).sum()
    found = tensorshare.gradients(loss, model)
    assert all(parameter.grad is None for parameter in model.parameters())
    loss.backward()
    assert found.reached == [name for name, p in model.named_parameters() if p.grad is not None]
    assert found.unreached == [name for name, p in model.named_parameters() if p.grad is None]


def test_several_arguments_go_by_what_the_caller_wrote():
    layer, whole = nn.Linear(2, 1, bias=False), torch.ones(4, requires_grad=True)
    left, right = whole.chunk(2)
    found = tensorshare.gradients(layer(left).sum(), layer, left, right)
    assert (found.reached, found.unreached) == (["layer.weight", "left"], ["right"])
    with pytest.raises(TypeError, match="must be a torch tensor"):
        tensorshare.gradients(1.0, layer)


@pytest.mark.parametrize(
    ("cut", "advice"),
    [
        (torch.Tensor.detach, "drop the detach"),
        (torch.Tensor.long, "differentiable"),
        (torch.Tensor.tolist, "keep it a tensor"),
    ],
)
def test_the_assertions_advice_fits_the_cause(cut, advice):
    source = torch.ones(2, requires_grad=True)
    with pytest.raises(AssertionError, match=advice):
        assert_gradient_flows(source, cut(source))


def test_under_observation_the_assertion_names_the_line(tmp_path):
    text = """
        import torch
        from tensorshare.testing import assert_gradient_flows
        w = torch.ones(2, requires_grad=True)
        scale = (w * 2).sum().item()
        assert_gradient_flows(w, torch.ones(2) * scale)
    """
    assert "Python numbers at program.py:4" in explain_quickly(tmp_path, text).stderr


def test_sharing_shows_a_repeated_layer():
    groups = tensorshare.sharing(blocks=nn.ModuleList([nn.Linear(2, 2, bias=False)] * 3)).groups
    assert [group.overlapping for group in groups] == [
        tuple(f"blocks.{n}.weight" for n in range(3))
    ]


def test_true_rows(tmp_path):
    text = """
        import torch
        class Reverse(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                return x.view_as(x)
            @staticmethod
            def backward(ctx, grad):
                return -grad
        Reverse.apply(torch.ones(2, requires_grad=True)).sum().backward()
        layers = dict(a=torch.nn.Linear(1, 1), b=torch.nn.Linear(1, 1))
    """
    rows = explain_quickly(tmp_path, text).report["conversions"]
    assert [row["gradient"] for row in rows if row["line"] == 5] == ["unknown"]
    assert [row for row in rows if row["line"] == 10] == []


@pytest.mark.parametrize("seed", range(10))
def test_each_term_reaches_what_its_own_backward_does(seed):
    torch.manual_seed(seed)
    model = nn.ModuleList(nn.Linear(2, 2) for _ in range(5))
    values = [torch.ones(2)]
    for layer in model:
        given = values[torch.randint(len(values), ())]
        values.append(layer(given.detach() if torch.rand(()) < 0.3 else given))
    terms = [value.square() for value in values[-3:]]
    found = tensorshare.gradients((terms[0] - 0.5 * terms[1]).mean() + terms[2].sum() / 3, model)
    named = dict(model.named_parameters())
    for term, told in zip(terms, found.terms, strict=True):
        truth = torch.autograd.grad(
            term.sum(), named.values(), retain_graph=True, allow_unused=True
        )
        assert told.reached == [name for name, g in zip(named, truth, strict=True) if g is not None]


def test_under_observation_a_term_goes_by_its_expression(tmp_path):
    program = """
        import torch, tensorshare
        model = torch.nn.ModuleDict({name: torch.nn.Linear(2, 2) for name in ("body", "head")})
        hidden = model.body(torch.ones(2))
        fit, penalty = model.head(hidden.detach()).norm(), hidden.norm()
        print(tensorshare.gradients(fit + 0.1 * penalty, model))
    """
    rows = [line.split() for line in explain_quickly(tmp_path, program).stdout.split("\n")]
    assert ["module", "fit", "0.1", "*", "penalty"] in rows
    assert ["body", "-", "yes"] in rows
    assert ["head", "yes", "-"] in rows
