"""`torch.tensor` between two layers starves the first. Its twin freezes it on purpose."""

import torch
from torch import nn

encoder, head, x = nn.Linear(4, 4), nn.Linear(4, 1), torch.randn(8, 4)
optimizer = torch.optim.SGD([*encoder.parameters(), *head.parameters()], lr=0.1)
# --- faulty ---
for _ in range(3):
    optimizer.zero_grad()
    features = torch.tensor(encoder(x))  # <-
    head(features).pow(2).mean().backward()
    optimizer.step()
print("symptom:", encoder.weight.grad is None)
# --- innocent twin ---
encoder.requires_grad_(False)
for _ in range(3):
    optimizer.zero_grad()
    features = encoder(x).detach()
    head(features).pow(2).mean().backward()
    optimizer.step()
print("symptom:", head.weight.grad is None)
