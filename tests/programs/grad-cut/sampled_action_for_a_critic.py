"""The critic's term has a graph, but only to the critic, which this loss does not step."""

import torch
from torch import nn

actor, critic = nn.Linear(2, 1), nn.Linear(1, 1)
optimizer = torch.optim.SGD(actor.parameters(), lr=0.1)
for_critic = torch.optim.SGD(critic.parameters(), lr=0.1)


def update(loss, optimizer):
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


def train(act):
    for _ in range(4):
        for_critic.zero_grad()
        (critic(torch.ones(1)) - 1).square().sum().backward()
        for_critic.step()
        policy = torch.distributions.Normal(actor(torch.ones(8, 2)), 1.0)
        action = act(policy)
        value = critic(action)
        update((0.1 * policy.log_prob(action) - value).mean(), optimizer)
    print("symptom:", not action.requires_grad)


# --- faulty ---
train(lambda policy: policy.sample())  # <-
# --- innocent twin ---
train(lambda policy: policy.rsample())
