"""`assign=True` gives the model new parameters. Its twin has two optimizers that take turns."""

import torch
from torch import nn

model, other = nn.Linear(2, 1), nn.Linear(2, 1)
optimizer = torch.optim.Adam(model.parameters())
# --- faulty ---
model.load_state_dict(other.state_dict(), assign=True)
before = model.bias.item()
for _ in range(3):
    model(torch.ones(2)).sum().backward()
    optimizer.step()  # <-
    optimizer.zero_grad()
print("symptom:", model.bias.item() == before)
# --- innocent twin ---
both, before = (optimizer, torch.optim.Adam(other.parameters())), model.bias.item()
for turn in range(40):
    (model if turn % 5 == 4 else other)(torch.ones(2)).sum().backward()
    for each in both:
        each.step()
        each.zero_grad()
print("symptom:", model.bias.item() == before)
