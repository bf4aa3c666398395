"""Learned weights reach the loss as Python numbers."""

import torch
from torch import nn

weights, w = nn.Parameter(torch.ones(2)), nn.Parameter(torch.ones(3))
optimizer = torch.optim.Adam([weights, w])
# --- faulty ---
for _ in range(3):
    first, second = (float(value) for value in weights)  # <-
    optimizer.zero_grad()
    (first * w.sum() + second * w.norm()).backward()
    optimizer.step()
print("symptom:", weights.grad is None)
# --- innocent twin ---
for _ in range(3):
    first, second = weights
    optimizer.zero_grad()
    (first * w.sum() + second * w.norm()).backward()
    optimizer.step()
print("symptom:", weights.grad is None)
