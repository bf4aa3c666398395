"""One row of an expanded mask is every row. Its twin writes to the base on purpose."""

import torch

base = torch.ones(1, 5)
# --- faulty ---
mask = base.expand(3, 5)
mask[0, 3:] = 0  # <-
print("symptom:", mask[2].sum().item() < 5)
# --- innocent twin ---
mask = base.expand(3, 5)
base[0, 3:] = 0
print("symptom:", mask[2].sum().item() == 5)
