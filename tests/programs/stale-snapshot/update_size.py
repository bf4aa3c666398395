"""The size of an update is measured against the live weights."""

import torch
from torch import nn

model = nn.Linear(3, 1)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.1, fused=True)


def update_size(before):
    model(torch.ones(3)).sum().backward()
    optimizer.step()
    return (model.weight - before).norm().item()


# --- faulty ---
old = model.weight.detach().cpu()  # <-
print("symptom:", update_size(old) == 0)
# --- innocent twin ---
old = model.weight.detach().double()
print("symptom:", update_size(old) == 0)
