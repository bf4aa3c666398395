"""A matrix is built from tensors with `torch.tensor`. Its twin builds a constant that way."""

import torch

angle = torch.tensor(0.3, requires_grad=True)
shift = torch.zeros(2, requires_grad=True)
optimizer = torch.optim.SGD([angle, shift], lr=0.1)
# --- faulty ---
for _ in range(3):
    optimizer.zero_grad()
    direction = torch.tensor([angle.cos(), angle.sin()])  # <-
    (direction + shift - 1).pow(2).sum().backward()
    optimizer.step()
print("symptom:", angle.grad is None)
# --- innocent twin ---
for _ in range(3):
    optimizer.zero_grad()
    direction = torch.stack([angle.cos(), angle.sin()])
    target = torch.tensor([direction[1].item(), 1.0])
    (direction + shift - target).pow(2).sum().backward()
    optimizer.step()
print("symptom:", angle.grad is None)
