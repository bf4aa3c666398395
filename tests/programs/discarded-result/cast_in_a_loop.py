"""A loop casts each entry of a batch, and keeps none."""

import torch

batch = {"x": torch.ones(2), "y": torch.ones(2)}
# --- faulty ---
for key in batch:
    batch[key].double()  # <-
print("symptom:", batch["x"].dtype != torch.float64)
# --- innocent twin ---
for key in batch:
    batch[key] = batch[key].double()
print("symptom:", batch["x"].dtype != torch.float64)
