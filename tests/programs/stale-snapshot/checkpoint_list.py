"""Snapshots for weight averaging are all the last one. Its twin copies each tensor."""

import torch
from torch import nn

model, snapshots = nn.Linear(2, 1), []
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def run(take):
    for _ in range(4):
        optimizer.zero_grad()
        model(torch.ones(2)).sum().backward()
        optimizer.step()
        snapshots.append(take())  # <-
    mean = sum(snapshot["weight"] for snapshot in snapshots) / 4
    print("symptom:", torch.allclose(mean, model.weight))


# --- faulty ---
run(lambda: {key: value.cpu() for key, value in model.state_dict().items()})
# --- innocent twin ---
run(lambda: {key: value.cpu().clone() for key, value in model.state_dict().items()})
