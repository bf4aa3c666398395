"""A generator yields one buffer, and its batches are collected. Used one by one, they are fine."""

import numpy as np
import torch


def batches():
    buffer = np.empty((2, 3), dtype=np.float32)
    for i in range(5):
        buffer[:] = i
        yield torch.from_numpy(buffer)  # <-


# --- faulty ---
everything = torch.cat(list(batches()))
print("symptom:", everything.min().item() == 4)
# --- innocent twin ---
totals = [batch.sum().item() for batch in batches()]
print("symptom:", len(set(totals)) == 1)
