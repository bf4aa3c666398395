"""Two constructors each copy. Its twin copies once."""

import numpy as np
import torch

images = np.ones((400, 400), dtype=np.float32)
# --- faulty ---
for _ in range(20):
    batch = torch.tensor(np.array(images))  # <-
# --- innocent twin ---
for _ in range(20):
    batch = torch.tensor(images)
