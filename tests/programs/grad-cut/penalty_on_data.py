"""A weight penalty is computed on `.data`. Its twin only reports that norm."""

import torch
from torch import nn

model = nn.Linear(3, 1)


def loss_of(penalty):
    (model(torch.zeros(3)).sum() + 0.1 * penalty).backward()
    print("symptom:", model.weight.grad.abs().sum().item() == 0)


# --- faulty ---
loss_of(sum(p.data.norm() for p in model.parameters()))  # <-
# --- innocent twin ---
print(sum(p.data.norm() for p in model.parameters()))
loss_of(sum(p.norm() for p in model.parameters()))
