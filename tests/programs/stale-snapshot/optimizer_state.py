"""An optimizer's `state_dict()` holds its live state, so going back to it restores nothing."""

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
# --- faulty ---
saved = optimizer.state_dict()  # <-
train(model, optimizer)
optimizer.load_state_dict(saved)
print("symptom:", train(model, optimizer) != 2)
# --- innocent twin ---
saved = copy.deepcopy(optimizer.state_dict())
train(model, optimizer)
optimizer.load_state_dict(saved)
optimizer.load_state_dict(optimizer.state_dict())
print("symptom:", train(model, optimizer) != 2)
