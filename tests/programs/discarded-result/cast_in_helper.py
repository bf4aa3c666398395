"""A cast is dropped. On a module the same call works in place."""

import torch
from torch import nn


# --- faulty ---
def prepare(batch):
    batch.to(torch.float64)  # <-
    return batch


print("symptom:", prepare(torch.ones(3)).dtype != torch.float64)
# --- innocent twin ---
model = nn.Linear(2, 2)
model.to(torch.float64)
print("symptom:", model.weight.dtype != torch.float64)
