import copy

import numpy as np
import pytest
import torch
from torch import nn

from tensorshare import gradients, sharing
from tensorshare.testing import (
    assert_aliased,
    assert_copied,
    assert_gradient_cut,
    assert_gradient_flows,
    assert_not_mutated,
    assert_shared,
)

PAIRWISE = assert_aliased, assert_shared, assert_copied, assert_gradient_flows, assert_gradient_cut


@pytest.mark.parametrize(
    ("convert", "passing"),
    [
        (lambda t: t, {assert_aliased, assert_shared, assert_gradient_flows}),
        (lambda t: t[1:], {assert_shared, assert_gradient_flows}),
        (lambda t: t.detach().numpy(), {assert_shared, assert_gradient_cut}),
        (lambda t: t.clone(), {assert_copied, assert_gradient_flows}),
        (lambda t: t.tolist(), {assert_copied, assert_gradient_cut}),
        (lambda t: t.detach().to("meta"), {assert_gradient_cut}),
    ],
)
@pytest.mark.parametrize("assertion", PAIRWISE)
def test_each_passes_or_fails_with_a_table_and_advice(assertion, convert, passing):
    source = torch.ones(4, requires_grad=True)
    if assertion in passing:
        assertion(source, convert(source))
    else:
        with pytest.raises(AssertionError, match=r"(?s)expected.*strides.*instead: \S"):
            assertion(source, convert(source))


def test_an_untracked_source_is_neither_flowing_nor_cut():
    source = torch.ones(2)
    for assertion in (assert_gradient_flows, assert_gradient_cut):
        with pytest.raises(AssertionError, match="requires_grad_"):
            assertion(source, source.clone())


def test_modules_and_containers_name_the_key():
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
    checkpoint = copy.deepcopy(model.state_dict())
    assert_copied(model, checkpoint)
    assert_shared(model, model.state_dict())
    assert_aliased(model, list(model.parameters()))
    assert_gradient_flows(model, model(torch.ones(2)))
    assert_gradient_cut(model, checkpoint)
    checkpoint["1.bias"] = model[1].bias.detach()
    with pytest.raises(AssertionError, match=r"result\['1.bias'\]: shared"):
        assert_copied(model, checkpoint)
    with pytest.raises(AssertionError, match=r"result\['0.weight'\]: copied"):
        assert_shared(model, checkpoint)
    with pytest.raises(AssertionError, match=r"source.0.weight"):
        assert_gradient_flows(model, model[1](model[0](torch.ones(2)).detach()))


def test_not_mutated_sees_one_element_by_any_route():
    large, rows, model = torch.zeros(3_000_000), [[1, 2]], nn.BatchNorm1d(2)
    with assert_not_mutated(large, rows, model):
        large.mul_(1)
    changes = {
        "large has other values": lambda: large.numpy().put(1_234_567, 1),
        "rows has other values": lambda: rows[0].reverse(),
        "model.running_mean": lambda: model(torch.tensor([[1.0, 2.0], [3.0, 5.0]])),
        "large went from": lambda: large.unsqueeze_(0),
    }
    for says, change in changes.items():
        with pytest.raises(AssertionError, match=says), assert_not_mutated(large, rows, model):
            change()
    with pytest.raises(AssertionError, match="unknown"), assert_not_mutated(large.to("meta")):
        pass


def test_sharing_across_a_module_an_optimizer_and_an_array():
    model = nn.Sequential(nn.Linear(4, 4, bias=False), nn.Linear(4, 4, bias=False))
    model[1].weight = model[0].weight
    optimizer = torch.optim.SGD(model.parameters())
    found = sharing(
        model=model, optimizer=optimizer, row=model[0].weight.detach().numpy()[1], other=np.ones(2)
    )
    (group,) = found
    assert group.overlapping == (
        "model.0.weight",
        "model.1.weight",
        "optimizer.param_groups[0]['params'][0]",
        "row",
    )
    assert group.bytes == 64


class Agent:
    def __init__(self):
        self.actor = layer = nn.Linear(2, 1)
        self.critic = nn.Linear(2, 1)
        self.steps = torch.zeros(1)
        self.act = lambda x: layer(x)


def test_any_object_that_holds_arrays_will_do():
    agent = Agent()
    found = gradients(agent.act(torch.ones(2)).sum(), agent)
    assert found.reached == ["agent.actor.weight", "agent.actor.bias"]
    assert found.unreached == ["agent.critic.weight", "agent.critic.bias"]
    assert_shared(agent, copy.copy(agent))
    with pytest.raises(AssertionError, match=r"agent\.steps has other"), assert_not_mutated(agent):
        agent.steps += 1


def test_a_copy_is_searched_through_closures_and_hooks():
    agent = Agent()
    twin = copy.deepcopy(agent)
    with pytest.raises(
        AssertionError, match=r"^Changing `agent.actor.*will change `twin.act.<layer>"
    ):
        assert_copied(agent, twin)
    del agent.act
    assert_copied(agent, copy.deepcopy(agent))
    critic = agent.critic
    agent.actor.register_forward_hook(lambda *_: critic.weight)
    with pytest.raises(AssertionError, match="_forward_hooks"):
        assert_copied(agent, copy.deepcopy(agent))
