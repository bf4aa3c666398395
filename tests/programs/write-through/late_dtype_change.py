"""A cast copies for thousands of batches, until the data arrives in that dtype."""

import numpy as np
import torch


def prepared(batch):
    x = torch.as_tensor(batch, dtype=torch.float32)
    x /= 255  # <-
    return x


# --- faulty ---
spoilt = 0
for step in range(6000):
    batch = np.full((2, 4), 200, dtype=np.uint8 if step < 4000 else np.float32)
    features = prepared(batch) * 2
    spoilt += int(batch.max() < 200)
print("symptom:", spoilt > 0)
# --- innocent twin ---
spoilt = 0
for step in range(6000):
    batch = np.full((2, 4), 200, dtype=np.uint8 if step < 4000 else np.float64)
    features = prepared(batch) * 2
    spoilt += int(batch.max() < 200)
print("symptom:", spoilt > 0)
