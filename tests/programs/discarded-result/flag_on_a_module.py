"""A module has no `requires_grad`, so setting one freezes nothing."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))


def train():
    before = model[0].weight.clone()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    model(torch.ones(2)).sum().backward()
    optimizer.step()
    print("symptom:", not torch.equal(before, model[0].weight))


# --- faulty ---
model[0].requires_grad = False  # <-
train()
# --- innocent twin ---
model[0].requires_grad = False
for parameter in model[0].parameters():
    parameter.requires_grad = False
train()
