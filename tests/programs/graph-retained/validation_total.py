"""A validation loop adds up losses with their graphs."""

import torch
from torch import nn

model, criterion = nn.Linear(4, 1), nn.MSELoss()


def validate():
    total = 0
    for _ in range(25):
        total += criterion(model(torch.ones(4)), torch.ones(1))  # <-
    return total / 25


# --- faulty ---
print("symptom:", validate().requires_grad)
# --- innocent twin ---
validate().backward()
print("symptom:", model.weight.grad is None)
