"""A loop moves a list into a tensor. Its twin computes each element from the last."""

import torch

values, target = [0.5] * 3000, torch.zeros(4000)
# --- faulty ---
for i, value in enumerate(values):
    target[1000 + i] = value  # <-
# --- innocent twin ---
for i, value in enumerate(values):
    target[i + 1] = target[i].item() + value
