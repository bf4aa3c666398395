"""A tensor is made from an array by way of a list. Its twin wraps the array."""

import numpy as np
import torch

values = np.ones((300, 300), dtype=np.float32)
# --- faulty ---
for _ in range(4):
    tensor = torch.tensor(values.tolist())  # <-
# --- innocent twin ---
for _ in range(4):
    tensor = torch.from_numpy(values)
