"""A list of arrays is read one element at a time. Its twin stacks them."""

import numpy as np
import torch

rows = [np.ones(500, dtype=np.float32) for _ in range(300)]
# --- faulty ---
batch = torch.tensor(rows)  # <-
# --- innocent twin ---
batch = torch.from_numpy(np.stack(rows))
