"""A write into a read-only mapping kills the process. Reading it is fine."""

import numpy as np
import torch

np.save("features.npy", np.ones((64, 16), dtype=np.float32))
mapped = np.load("features.npy", mmap_mode="r")
# --- faulty ---
batch = torch.from_numpy(mapped[:8])
batch -= 1  # <-
print("symptom:", mapped[0, 0] != 1)
# --- innocent twin ---
batch = torch.from_numpy(mapped[:8])
batch = batch - 1
batch *= 2
print("symptom:", mapped[0, 0] != 1)
