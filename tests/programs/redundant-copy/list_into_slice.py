"""A long list becomes a tensor only to be stored. Its twin stores through NumPy."""

import torch

values, target = [0.5] * 50_000, torch.zeros(60_000)
# --- faulty ---
for _ in range(4):
    target[:50_000] = torch.tensor(values)  # <-
# --- innocent twin ---
for _ in range(4):
    target.numpy()[:50_000] = values
