"""Features of a fixed encoder are cached once, with their graph."""

import torch
from torch import nn

encoder, head = nn.Sequential(nn.Linear(3, 3), nn.Tanh()), nn.Linear(3, 1)
optimizer = torch.optim.SGD(head.parameters(), lr=0.1)
cache = {}


def fit():
    for _ in range(3):
        optimizer.zero_grad()
        head(cache["train"]).square().sum().backward()
        optimizer.step()


# --- faulty ---
cache["train"] = encoder(torch.ones(3))  # <-
fit()
# --- innocent twin ---
with torch.no_grad():
    cache["train"] = encoder(torch.ones(3))
fit()
