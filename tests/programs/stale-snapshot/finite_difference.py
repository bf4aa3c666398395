"""A weight is put back from a view of itself. Its twin keeps a number."""

import numpy as np

weights = np.ones((3, 2))
# --- faulty ---
for i in range(3):
    original = weights[i]  # <-
    weights[i] += 0.1
    score = (weights**2).sum()
    weights[i] = original
print("symptom:", weights.sum() != 6)
# --- innocent twin ---
for i in range(3):
    original = weights[i, 0]
    weights[i, 0] += 0.1
    score = (weights**2).sum()
    weights[i, 0] = original
print("symptom:", weights.sum() != 6)
