"""A loop edits the rows of a gathered copy."""

import numpy as np

grid = np.arange(8.0).reshape(4, 2)
meant = grid * [[2], [1], [2], [1]]
# --- faulty ---
for row in grid[[0, 2]]:
    row *= 2  # <-
print("symptom:", (grid != meant).any())
# --- innocent twin ---
for row in grid[::2]:
    row *= 2
print("symptom:", (grid != meant).any())
