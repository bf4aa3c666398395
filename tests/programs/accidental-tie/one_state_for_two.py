"""A second run branches off, and both optimizers go on with one state. In the twin, one ends."""

import copy

import torch
from torch import nn


def train(model, optimizer):
    optimizer.zero_grad()
    model(torch.ones(3)).sum().backward()
    optimizer.step()
    return optimizer.state[model.bias]["step"].item()


model = nn.Linear(3, 1)
optimizer = torch.optim.Adam(model.parameters())
train(model, optimizer)
branch = copy.deepcopy(model)
other = torch.optim.Adam(branch.parameters())
# --- faulty ---
other.load_state_dict(optimizer.state_dict())  # <-
train(model, optimizer)
train(branch, other)
print("symptom:", train(model, optimizer) != 3)
# --- innocent twin ---
other.load_state_dict(optimizer.state_dict())
print("symptom:", train(branch, other) != 2)
