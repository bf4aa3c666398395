"""The head is replaced after the optimizer is made. Its twin replaces it before."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 10))


def fit(optimizer):
    before = model[1].weight.clone()
    for _ in range(3):
        optimizer.zero_grad()
        model(torch.ones(2, 4)).pow(2).sum().backward()
        optimizer.step()  # <-
    print("symptom:", torch.equal(before, model[1].weight))


# --- faulty ---
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
model[1] = nn.Linear(4, 2)
fit(optimizer)
# --- innocent twin ---
model[1] = nn.Linear(4, 2)
fit(torch.optim.SGD(model.parameters(), lr=0.01))
