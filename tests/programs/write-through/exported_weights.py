"""Weights are rounded for export, in the model itself. Its twin rounds out of place."""

import numpy as np
import torch
from torch import nn

torch.manual_seed(0)
model, x = nn.Linear(4, 2), torch.ones(4)
before = model(x).tolist()
# --- faulty ---
exported = {}
for name, tensor in model.state_dict().items():
    values = tensor.numpy()
    values *= 127  # <-
    exported[name] = values.astype(np.int8)
print("symptom:", model(x).tolist() != before)
# --- innocent twin ---
exported = {}
for name, tensor in model.state_dict().items():
    values = tensor.numpy() * 127
    values.round(out=values)
    exported[name] = values.astype(np.int8)
print("symptom:", model(x).tolist() != before)
