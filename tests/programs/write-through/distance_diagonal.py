"""A neighbour search blanks the diagonal of the caller's matrix."""

import numpy as np

distances = np.array([[0.0, 2.0], [2.0, 0.0]])


def nearest(d):
    np.fill_diagonal(d, np.inf)  # <-
    return d.argmin(axis=1)


# --- faulty ---
neighbours = nearest(distances)
print("symptom:", np.isinf(distances.mean()))
# --- innocent twin ---
neighbours = nearest(distances + 0)
print("symptom:", np.isinf(distances.mean()))
