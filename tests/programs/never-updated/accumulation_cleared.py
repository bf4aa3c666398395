"""Each batch clears what the one before it has added."""

import torch
from torch import nn

model = nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
before = model.bias.item()
# --- faulty ---
for number, x in enumerate(torch.randn(16, 3), start=1):
    optimizer.zero_grad()  # <-
    (model(x).sum() / 4).backward()
    if number % 4 == 0:
        optimizer.step()
print("symptom:", round(before - model.bias.item()) != 4)
# --- innocent twin ---
for number, x in enumerate(torch.randn(16, 3), start=1):
    (model(x).sum() / 4).backward()
    if number % 4 == 0:
        optimizer.step()
        optimizer.zero_grad()
print("symptom:", round(before - model.bias.item()) != 4)
