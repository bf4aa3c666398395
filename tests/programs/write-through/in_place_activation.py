"""An in-place ReLU clips the skip connection. After a linear layer it is harmless."""

import torch
from torch import nn

x, linear, relu = torch.tensor([[-1.0, 2.0]]), nn.Linear(2, 2), nn.ReLU(inplace=True)


# --- faulty ---
def block(x):
    out = linear(relu(x))  # <-
    return out + x


with torch.no_grad():
    skip = block(x) - linear(x.clamp(min=0))
print("symptom:", abs(skip[0, 0].item()) < 0.5)


# --- innocent twin ---
def block(x):
    out = relu(linear(x))
    return out + x


with torch.no_grad():
    skip = block(x) - linear(x).clamp(min=0)
print("symptom:", abs(skip[0, 0].item()) < 0.5)
