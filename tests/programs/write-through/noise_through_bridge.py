"""Noise meant for a tensor lands in the clean array. Its twin stages batches through one array."""

import numpy as np
import torch

clean = np.ones((8, 8), dtype=np.float32)
# --- faulty ---
noisy = torch.as_tensor(clean)
noisy += torch.randn(8, 8)  # <-
error = (noisy - torch.tensor(clean)).abs().mean()
print("symptom:", error.item() == 0)
# --- innocent twin ---
staged = torch.as_tensor(clean)
totals = []
for step in range(4):
    clean[:] = step
    totals.append((staged * 2).sum().item())
print("symptom:", len(set(totals)) < 4)
