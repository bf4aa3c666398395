"""The gradients are kept by reference, and then zeroed in place."""

import torch
from torch import nn

model = nn.Linear(3, 1)
model(torch.ones(3)).sum().backward()
# --- faulty ---
kept = model.weight.grad  # <-
model.zero_grad(set_to_none=False)
print("symptom:", kept.norm().item() == 0)
# --- innocent twin ---
kept = model.weight.grad
model.zero_grad()
print("symptom:", kept.norm().item() == 0)
