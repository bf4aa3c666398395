"""`* 3` repeats one expert. Its twin repeats a layer that has no weights."""

import torch
from torch import nn

# --- faulty ---
experts = nn.ModuleList([nn.Linear(2, 2)] * 3)  # <-
x = torch.ones(2)
print("symptom:", torch.equal(experts[0](x), experts[1](x)))
# --- innocent twin ---
steps = nn.Sequential(nn.Linear(2, 2), *[nn.Tanh()] * 3)
print("symptom:", steps(torch.ones(2)).isnan().any().item())
