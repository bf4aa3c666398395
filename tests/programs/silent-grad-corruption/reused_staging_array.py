"""The next batch is staged before backward. Its twin stages it after."""

import numpy as np
import torch

w = torch.ones(3, requires_grad=True)
staging = np.zeros(3, dtype=np.float32)
# --- faulty ---
loss = 0
for value in (1, 2):
    staging[:] = value  # <-
    loss = loss + (w * torch.from_numpy(staging)).sum()
loss.backward()
print("symptom:", w.grad[0].item() != 3)
# --- innocent twin ---
for value in (1, 2):
    staging[:] = value
    (w * torch.from_numpy(staging)).sum().backward()
print("symptom:", w.grad[0].item() != 3)
