"""`math`-style functions take a tensor as a number. Its twin uses torch's."""

import math

import torch

temperature, w = torch.ones((), requires_grad=True), torch.ones(3, requires_grad=True)
optimizer = torch.optim.SGD([temperature, w], lr=0.1)
# --- faulty ---
for _ in range(3):
    optimizer.zero_grad()
    (w * math.exp(temperature)).sum().backward()  # <-
    optimizer.step()
print("symptom:", temperature.grad is None)
# --- innocent twin ---
for _ in range(3):
    optimizer.zero_grad()
    (w * torch.exp(temperature)).sum().backward()
    optimizer.step()
print("symptom:", temperature.grad is None)
