"""A rejected move is undone by going back to a name for the same array."""

import numpy as np

x = np.zeros(3)
# --- faulty ---
for _ in range(5):
    backup = x[:]  # <-
    x[0] += 1
    if x.sum() > 0:
        x = backup
print("symptom:", x.sum() != 0)
# --- innocent twin ---
for _ in range(5):
    backup = x.copy()
    x[0] += 1
    if x.sum() > 0:
        x = backup
print("symptom:", x.sum() != 0)
