"""The step lacks its brackets."""

import torch
from torch import nn

model = nn.Linear(3, 1)
before = model.weight.clone()
# --- faulty ---
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)  # <-
for x in torch.randn(5, 3):
    optimizer.zero_grad()
    model(x).sum().backward()
    optimizer.step
print("symptom:", torch.equal(before, model.weight))
# --- innocent twin ---
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for x in torch.randn(5, 3):
    optimizer.zero_grad()
    model(x).sum().backward()
    optimizer.step()
print("symptom:", torch.equal(before, model.weight))
