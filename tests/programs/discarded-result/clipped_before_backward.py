"""The clipping comes when there is no gradient yet."""

import torch
from torch import nn

model = nn.Linear(2, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
# --- faulty ---
for _ in range(5):
    optimizer.zero_grad()
    nn.utils.clip_grad_norm_(model.parameters(), 0.1)  # <-
    model(torch.ones(2)).sum().backward()
    optimizer.step()
print("symptom:", model.bias.grad.item() > 0.1)
# --- innocent twin ---
for _ in range(5):
    optimizer.zero_grad()
    model(torch.ones(2)).sum().backward()
    nn.utils.clip_grad_norm_(model.parameters(), 0.1)
    optimizer.step()
print("symptom:", model.bias.grad.item() > 0.1)
