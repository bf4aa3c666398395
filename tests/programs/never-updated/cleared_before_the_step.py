"""The clearing stands between backward and the step."""

import torch
from torch import nn

model = nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
before = model.weight.clone()
# --- faulty ---
for x in torch.randn(5, 3):
    model(x).sum().backward()
    optimizer.zero_grad()  # <-
    optimizer.step()
print("symptom:", torch.equal(before, model.weight))
# --- innocent twin ---
for x in torch.randn(5, 3):
    model(x).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
print("symptom:", torch.equal(before, model.weight))
