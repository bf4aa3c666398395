"""A staging buffer is refilled behind a long product."""

import numpy as np
import torch

weights = torch.randn(8192, 8192, device="cuda")
staging = torch.empty(256, 64).pin_memory()
staged = staging.numpy()
# --- faulty ---
means = []
for step in range(12):
    staged[:] = np.full((256, 64), step)  # <-
    weights @ weights
    batch = staging.to("cuda", non_blocking=True)
    means.append(batch.mean())
print("symptom:", torch.stack(means).tolist() != list(range(12)))

# --- innocent twin ---
sent = torch.cuda.Event()
means = []
for step in range(12):
    sent.synchronize()
    staged[:] = np.full((256, 64), step)
    weights @ weights
    batch = staging.to("cuda", non_blocking=True)
    sent.record()
    means.append(batch.mean())
print("symptom:", torch.stack(means).tolist() != list(range(12)))
