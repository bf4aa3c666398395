"""An array becomes a new tensor only to be stored. Its twin stores a view of it."""

import numpy as np
import torch

buffer, row = torch.zeros(8, 200_000), np.ones(200_000, dtype=np.float32)
# --- faulty ---
for i in range(8):
    buffer[i] = torch.tensor(row)  # <-
# --- innocent twin ---
for i in range(8):
    buffer[i] = torch.from_numpy(row)
