"""After thousands of steps a weight is replaced by a pruned one. Its twin prunes in place."""

import torch
from torch import nn

layer = nn.Linear(3, 1)
optimizer = torch.optim.SGD(layer.parameters(), lr=1e-4)


def fit(steps):
    for _ in range(steps):
        optimizer.zero_grad()
        layer(torch.ones(3)).sum().backward()
        optimizer.step()  # <-


fit(2000)
# --- faulty ---
layer.weight = nn.Parameter(layer.weight.detach() * 0)
fit(500)
print("symptom:", layer.weight.sum().item() == 0)
# --- innocent twin ---
layer.weight.data = layer.weight.detach() * 0
fit(500)
print("symptom:", layer.weight.sum().item() == 0)
