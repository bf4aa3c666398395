"""A pageable frame may change during its upload."""

import numpy as np
import torch

weights = torch.randn(4096, 4096, device="cuda")
frame = np.zeros(1024, np.float32)
means = []
for step in range(12):
    frame[:] = step
    weights @ weights
    means.append(torch.from_numpy(frame).to("cuda", non_blocking=True).mean())
print(torch.stack(means).tolist())
