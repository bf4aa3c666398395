"""The copy is printed after it took the write. Its twin makes a copy in order to print it."""

import numpy as np

weights = np.ones((4, 3))
dead = np.array([True, False, True, False])
# --- faulty ---
rows = weights[dead]
rows[:] = 0  # <-
print(f"reset: {rows.sum()}")
print("symptom:", weights.sum() != 6)
# --- innocent twin ---
rows = weights[dead]
rows -= rows.mean()
print(f"spread: {rows.std()}")
print("symptom:", weights.sum() != 12)
