"""The update makes a new tensor, which no longer requires grad."""

import torch

weight = torch.ones(2, requires_grad=True)
# --- faulty ---
for _ in range(3):
    weight.square().sum().backward()
    with torch.no_grad():
        weight = weight - 0.1 * weight.grad  # <-
    weight.grad = None
# --- innocent twin ---
for _ in range(3):
    weight.square().sum().backward()
    with torch.no_grad():
        weight = (weight - 0.1 * weight.grad).requires_grad_()
