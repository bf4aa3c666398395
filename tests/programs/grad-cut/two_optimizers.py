import torch
from torch import nn

# --- faulty ---
actor, critic = nn.Linear(2, 2), nn.Linear(2, 1)
for_actor = torch.optim.SGD(actor.parameters(), lr=0.1)
for_critic = torch.optim.SGD(critic.parameters(), lr=0.1)
for _ in range(4):
    state = torch.randn(4, 2)
    taken = torch.from_numpy(actor(state).detach().numpy())
    for_critic.zero_grad()
    (critic(taken) - 1).square().mean().backward()
    for_critic.step()
    for_actor.zero_grad()
    proposed = actor(state).detach()  # <-
    (-critic(proposed)).mean().backward()
    for_actor.step()
print("symptom:", actor.weight.grad is None)

# --- innocent twin ---
actor, critic = nn.Linear(2, 2), nn.Linear(2, 1)
for_actor = torch.optim.SGD(actor.parameters(), lr=0.1)
for_critic = torch.optim.SGD(critic.parameters(), lr=0.1)
for _ in range(4):
    state = torch.randn(4, 2)
    taken = torch.from_numpy(actor(state).detach().numpy())
    for_critic.zero_grad()
    (critic(taken) - 1).square().mean().backward()
    for_critic.step()
    for_actor.zero_grad()
    proposed = actor(state)
    (-critic(proposed)).mean().backward()
    for_actor.step()
print("symptom:", actor.weight.grad is None)
