"""`np.append` is not `list.append`."""

import numpy as np

# --- faulty ---
losses = np.array([])
for step in range(3):
    np.append(losses, step)  # <-
print("symptom:", len(losses) == 0)
# --- innocent twin ---
losses = []
for step in range(3):
    losses.append(np.float64(step))
print("symptom:", len(losses) == 0)
