"""`Parameter(t)` shares with `t`."""

import torch
from torch import nn

start = torch.ones(2)


def train(model):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    (model[0] * 2 + model[1]).sum().backward()
    optimizer.step()
    print("symptom:", model[0].tolist() == model[1].tolist())


# --- faulty ---
train(nn.ParameterList([nn.Parameter(start), nn.Parameter(start)]))  # <-
# --- innocent twin ---
train(nn.ParameterList([nn.Parameter(start.clone()), nn.Parameter(start.clone())]))
