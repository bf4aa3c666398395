"""Timestamps collapse in float32. Ordinary measurements only round."""

import numpy as np
import torch

# --- faulty ---
stamps = np.array([1.7e9 + 1, 1.7e9 + 2, 1.7e9 + 3])
times = torch.Tensor(stamps)  # <-
print("symptom:", len(times.unique()) < 3)
# --- innocent twin ---
heights = np.array([1.71, 1.82, 1.63])
values = torch.Tensor(heights)
print("symptom:", len(values.unique()) < 3)
