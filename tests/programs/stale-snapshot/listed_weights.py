"""A list of a model's parameters stands for its weights at the start. Its twin has copies."""

import torch
from torch import nn

model = nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def train():
    for _ in range(5):
        optimizer.zero_grad()
        model(torch.ones(3)).sum().backward()
        optimizer.step()


# --- faulty ---
start = list(model.parameters())  # <-
train()
moved = sum((now - then).abs().sum() for now, then in zip(model.parameters(), start, strict=True))
print("symptom:", moved.item() == 0)
# --- innocent twin ---
start = [parameter.detach().clone() for parameter in model.parameters()]
train()
moved = sum((now - then).abs().sum() for now, then in zip(model.parameters(), start, strict=True))
print("symptom:", moved.item() == 0)
