"""A loop edits the rows of a gathered copy."""

import numpy as np

grid = np.ones((4, 2))
# --- faulty ---
for row in grid[[0, 2]]:
    row *= 0  # <-
print("symptom:", grid.sum() == 8)
# --- innocent twin ---
for row in grid[::2]:
    row *= 0
print("symptom:", grid.sum() == 8)
