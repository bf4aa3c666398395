"""After thousands of clean batches, an index repeats. NumPy shifts a buffer safely."""

import numpy as np

counts = np.zeros(8)
# --- faulty ---
for step in range(6000):
    hits = np.array([1, 2, 3] if step < 4000 else [1, 1, 3])
    counts[hits] += 1  # <-
print("symptom:", counts.sum() != 18000)
# --- innocent twin ---
for step in range(6000):
    counts[:-1] = counts[1:]
    counts[-1] = step
print("symptom:", counts[0] != 5992)
