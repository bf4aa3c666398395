"""The critic is cleared after its step, so it keeps what the actor's loss adds later."""

import torch
from torch import nn

actor, critic = nn.Linear(2, 2), nn.Linear(2, 1)
for_actor = torch.optim.SGD(actor.parameters(), lr=0.1)
for_critic = torch.optim.SGD(critic.parameters(), lr=0.1)
states = torch.randn(8, 2)


def update_actor():
    for_actor.zero_grad()
    (-critic(actor(states)).mean()).backward()  # <-
    for_actor.step()


# --- faulty ---
for _ in range(5):
    loss = critic(states).square().mean()
    (own,) = torch.autograd.grad(loss, critic.bias, retain_graph=True)
    loss.backward()
    is_polluted = not torch.equal(own, critic.bias.grad)
    for_critic.step()
    for_critic.zero_grad()
    update_actor()
print("symptom:", is_polluted)
# --- innocent twin ---
for _ in range(5):
    for_critic.zero_grad()
    critic(states).square().mean().backward()
    for_critic.step()
    update_actor()
