"""Loops in which gradients are kept, shared, skipped or left behind, and all of it is meant."""

import copy
from unittest.mock import Mock

import torch
from torch import nn
from torch.distributions import Normal
from torch.nn.functional import mse_loss, softplus

X, Y = torch.randn(16, 4), torch.randn(16, 1)
STEPS = 12


def network(outputs=1):
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, outputs))


def adam(*models):
    return torch.optim.Adam(nn.ModuleList(models).parameters())


def update(optimizer, loss):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def two_tasks_and_one_trunk():
    trunk, first, second = network(4), network(), network()
    for_trunk, for_first, for_second = adam(trunk), adam(first), adam(second)
    for _ in range(STEPS):
        for_trunk.zero_grad()
        update(for_first, mse_loss(first(trunk(X)), Y))
        update(for_second, mse_loss(second(trunk(X)), -Y))
        for_trunk.step()


def a_trunk_that_steps_less_often():
    trunk, head = network(4), network()
    for_trunk, for_head = adam(trunk), adam(head)
    for number in range(STEPS):
        update(for_head, mse_loss(head(trunk(X)), Y))
        if number % 4 == 3:
            for_trunk.step()
            for_trunk.zero_grad()


def a_gan_that_detaches_nothing():
    maker, judge = network(4), network()
    for_maker, for_judge = adam(maker), adam(judge)
    for _ in range(STEPS):
        update(for_judge, softplus(judge(maker(X))).mean() + softplus(-judge(X)).mean())
        update(for_maker, softplus(-judge(maker(X))).mean())


def a_list_of_live_gradients():
    model = network()
    optimizer = adam(model)
    mse_loss(model(X), Y).backward()
    gradients = [parameter.grad for parameter in model.parameters()]
    for _ in range(STEPS):
        optimizer.zero_grad(set_to_none=False)
        for gradient, parameter in zip(gradients, model.parameters(), strict=True):
            gradient.add_(parameter.detach(), alpha=0.01)
        mse_loss(model(X), Y).backward()
        torch.stack([gradient.norm() for gradient in gradients]).norm()
        optimizer.step()


def steps_inside_the_pass():
    model = network()
    optimizers = {parameter: torch.optim.Adam([parameter]) for parameter in model.parameters()}

    def step(parameter):
        optimizers[parameter].step()
        optimizers[parameter].zero_grad(set_to_none=False)

    for parameter in model.parameters():
        parameter.register_post_accumulate_grad_hook(step)
    for _ in range(STEPS):
        mse_loss(model(X), Y).backward()


def gradients_from_a_copy():
    model = network()
    optimizer = adam(model)
    for _ in range(STEPS):
        worker = copy.deepcopy(model)
        mse_loss(worker(X), Y).backward()
        for parameter, trained in zip(model.parameters(), worker.parameters(), strict=True):
            parameter.grad = trained.grad
        optimizer.step()


def points_that_require_grad():
    model, points = network(), X.clone().requires_grad_()
    optimizer = adam(model)
    start = torch.zeros(1, requires_grad=True)
    for _ in range(STEPS):
        (slope,) = torch.autograd.grad(model(points).sum(), points, create_graph=True)
        update(optimizer, start + slope.square().mean())


def samples_as_the_next_input():
    model = network()
    optimizer = adam(model)
    for _ in range(STEPS):
        given, loss = X, 0
        for _ in range(3):
            prediction = Normal(model(given), 1.0)
            loss = loss - prediction.log_prob(Y).mean()
            given = torch.cat([given[:, 1:], prediction.sample()], 1)
        update(optimizer, loss)


def two_towers_from_one_start():
    trunk = nn.Linear(4, 4)
    first, second = (nn.Sequential(trunk, nn.Linear(4, 1)) for _ in range(2))
    second.load_state_dict(first.state_dict())
    optimizer = adam(first, second)
    for _ in range(STEPS):
        update(optimizer, mse_loss(first(X), Y) + mse_loss(second(X), -Y))


def anchors_beside_the_live_weights():
    model, anchors = network(), []
    optimizer = adam(model)
    for _ in range(3):
        for _ in range(4):
            pull = sum((live - old).square().sum() for live, old in anchors)
            update(optimizer, mse_loss(model(X), Y) + pull)
        anchors += [(live, live.detach().clone()) for live in model.parameters()]


def a_hook_that_is_given_the_model_and_its_optimizer():
    model = network()
    optimizer = adam(model)

    def call(hook, *given):
        hook(model, *given)

    for _ in range(4):
        update(optimizer, mse_loss(model(X), Y))
        call(Mock(), optimizer)


a_hook_that_is_given_the_model_and_its_optimizer()
two_tasks_and_one_trunk()
a_trunk_that_steps_less_often()
a_gan_that_detaches_nothing()
a_list_of_live_gradients()
steps_inside_the_pass()
gradients_from_a_copy()
points_that_require_grad()
samples_as_the_next_input()
two_towers_from_one_start()
anchors_beside_the_live_weights()
