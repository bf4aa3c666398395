"""One optimizer steps before the second backward. Its twin runs the forward pass again."""

import torch
from torch import nn

generator, critic = nn.Linear(2, 2), nn.Linear(2, 1)
optimizer = torch.optim.SGD(critic.parameters(), lr=0.1)
fake = generator(torch.ones(3, 2))
score = critic(fake).mean()
score.backward(retain_graph=True)
optimizer.step()  # <-
# --- faulty ---
(-score).backward()
print("symptom:", generator.weight.grad is None)
# --- innocent twin ---
(-critic(fake).mean()).backward()
print("symptom:", generator.weight.grad is None)
