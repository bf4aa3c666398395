"""The moving average is bound to the loop's variable."""

import torch
from torch import nn

model, average = nn.Linear(3, 1), nn.Linear(3, 1)
before = average.weight.clone()
# --- faulty ---
with torch.no_grad():
    for own, kept in zip(model.parameters(), average.parameters(), strict=True):
        kept = 0.9 * kept + 0.1 * own  # <-
print("symptom:", torch.equal(before, average.weight))
# --- innocent twin ---
with torch.no_grad():
    for own, kept in zip(model.parameters(), average.parameters(), strict=True):
        own = 0.1 * own
        kept.mul_(0.9).add_(own)
print("symptom:", torch.equal(before, average.weight))
