"""A frozen layer keeps a gradient of zero, on which weight decay goes on acting."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 1))
optimizer = torch.optim.AdamW(model.parameters(), lr=0.1)


def train(to_none):
    for _ in range(4):
        optimizer.zero_grad(set_to_none=to_none)
        model(torch.ones(2)).square().sum().backward()
        optimizer.step()  # <-


def tune(to_none):
    train(to_none)
    model[0].requires_grad_(False)
    before = model[0].weight.clone()
    train(to_none)
    print("symptom:", not torch.equal(before, model[0].weight))


# --- faulty ---
tune(False)
# --- innocent twin ---
tune(True)
