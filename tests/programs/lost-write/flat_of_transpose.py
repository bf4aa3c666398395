"""A helper flattens its argument to write to it. Its twin returns what it wrote."""

import numpy as np

grid = np.ones((4, 5)).T


# --- faulty ---
def clear_every_third(image):
    flat = image.reshape(-1)
    flat[::3] = 0  # <-


clear_every_third(grid)
print("symptom:", grid.min() == 1)


# --- innocent twin ---
def cleared(image):
    flat = image.reshape(-1)
    flat[::3] = 0
    return flat.reshape(image.shape)


print("symptom:", cleared(grid).min() == 1)
