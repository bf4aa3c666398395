"""`masked_fill` without its underscore. Its twin warms a model up."""

import torch
from torch import nn

scores, mask = torch.zeros(2, 2), torch.eye(2).bool()
# --- faulty ---
scores.masked_fill(mask, -1e9)  # <-
print("symptom:", scores.softmax(1)[0, 0].item() > 0)
# --- innocent twin ---
model = nn.LazyLinear(2)
model(scores)
scores.masked_fill_(mask, -1e9)
print("symptom:", scores.softmax(1)[0, 0].item() > 0)
