"""Outputs are gathered into a buffer through `.data`."""

import torch
from torch import nn

encoder, head = nn.Linear(2, 2), nn.Linear(2, 1)
optimizer = torch.optim.SGD([*encoder.parameters(), *head.parameters()], lr=0.1)
# --- faulty ---
outputs = torch.zeros(3, 2)
for i in range(3):
    outputs[i] = encoder(torch.ones(2)).data  # <-
head(outputs).sum().backward()
optimizer.step()
print("symptom:", encoder.weight.grad is None)
# --- innocent twin ---
outputs = torch.zeros(3, 2)
for i in range(3):
    outputs[i] = encoder(torch.ones(2))
head(outputs).sum().backward()
optimizer.step()
print("symptom:", encoder.weight.grad is None)
