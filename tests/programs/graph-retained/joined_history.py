import torch
from torch import nn

# --- faulty ---
model, recent = nn.Linear(2, 1), torch.zeros(1)
for _ in range(9):
    loss = model(torch.ones(2)).square()
    loss.backward()
    recent = torch.cat([recent[-3:], loss])  # <-
print("symptom:", recent.requires_grad)

# --- innocent twin ---
model, recent = nn.Linear(2, 1), torch.zeros(1)
for _ in range(9):
    loss = model(torch.ones(2)).square()
    loss.backward()
    recent = torch.cat([recent[-3:], loss.detach()])
print("symptom:", recent.requires_grad)
