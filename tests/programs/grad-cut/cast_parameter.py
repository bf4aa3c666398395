"""A parameter is cast after it is made, so the module never registers it."""

import torch
from torch import nn


def fit(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    (model.linear(torch.ones(2).double()) * model.gain).sum().backward()
    optimizer.step()
    print("symptom:", model.gain.item() == 1)


model = nn.Module()
model.linear = nn.Linear(2, 1).double()
# --- faulty ---
model.gain = nn.Parameter(torch.ones(1)).to(torch.float64)  # <-
fit(model)
# --- innocent twin ---
model.gain = nn.Parameter(torch.ones(1)).to("cpu")
fit(model)
