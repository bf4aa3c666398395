"""Each client trains a copy with the original's optimizer. Its twin loads weights in place."""

import copy

import torch
from torch import nn

server = nn.Linear(3, 1)
optimizer = torch.optim.SGD(server.parameters(), lr=0.1)


def fit(model):
    before = model.weight.clone()
    for _ in range(3):
        optimizer.zero_grad()
        model(torch.ones(3)).sum().backward()
        optimizer.step()  # <-
    print("symptom:", torch.equal(before, model.weight))


# --- faulty ---
fit(copy.deepcopy(server))
# --- innocent twin ---
server.load_state_dict(copy.deepcopy(server).state_dict())
fit(server)
