"""A broadcast array is read-only, and is filled through a tensor. Its twin tiles it."""

import numpy as np
import torch
from torch import nn

bias = np.zeros(3, dtype=np.float32)
# --- faulty ---
rows = torch.from_numpy(np.broadcast_to(bias, (1, 3)))
nn.init.ones_(rows)  # <-
print("symptom:", bias.sum() != 0)
# --- innocent twin ---
rows = torch.from_numpy(np.tile(bias, (1, 1)))
nn.init.ones_(rows)
print("symptom:", bias.sum() + rows.sum() != 3)
