"""Batches are tiny for thousands of steps, and then large."""

import numpy as np
import torch

sample = np.ones(64, dtype=np.float32)
# --- faulty ---
for step in range(5000):
    batch = torch.as_tensor([sample] * (1 if step < 4000 else 32))  # <-
# --- innocent twin ---
for step in range(5000):
    batch = torch.as_tensor(np.array([sample] * (1 if step < 4000 else 32)))
