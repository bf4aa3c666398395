"""`meshgrid` gives expanded views, so one point moves its whole row."""

import torch

ys, xs = torch.meshgrid(torch.arange(3.0), torch.arange(3.0), indexing="ij")
# --- faulty ---
ys[1, 1] += 0.5  # <-
print("symptom:", ys[1, 0].item() != 1)
# --- innocent twin ---
grid = torch.stack([ys, xs])
grid[0, 1, 1] += 0.5
print("symptom:", grid[0, 1, 0].item() != 1)
