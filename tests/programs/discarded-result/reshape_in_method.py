"""A reshape of an attribute is dropped. Assigning to `shape` is not a call at all."""

import numpy as np


class Grid:
    def __init__(self):
        self.cells = np.zeros(6)


grid = Grid()
# --- faulty ---
grid.cells.reshape(2, 3)  # <-
print("symptom:", grid.cells.ndim == 1)
# --- innocent twin ---
grid.cells.resize((2, 3))
print("symptom:", grid.cells.ndim == 1)
