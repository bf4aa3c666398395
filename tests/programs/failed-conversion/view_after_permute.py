"""`view` cannot flatten a permuted tensor. `reshape` can."""

import torch

heads = torch.zeros(2, 3, 4).permute(0, 2, 1)
# --- faulty ---
merged = heads.view(2, -1)  # <-
print("symptom:", merged.shape != (2, 12))
# --- innocent twin ---
merged = heads.reshape(2, -1)
print("symptom:", merged.shape != (2, 12))
