"""An in-place ReLU follows a sigmoid, whose output backward needs."""

import torch
from torch import nn

x = torch.ones(2, requires_grad=True)
# --- faulty ---
y = torch.sigmoid(x)
y = nn.functional.relu(y, inplace=True)  # <-
y.sum().backward()
print("symptom:", x.grad is None)
# --- innocent twin ---
y = nn.functional.relu(x + 1, inplace=True)
y.sum().backward()
print("symptom:", x.grad is None)
