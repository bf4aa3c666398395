"""Each class is to have a sum of its own, and all are given one array of zeros."""

import numpy as np

samples = {"cat": np.full(3, 1.0), "dog": np.full(3, 2.0)}
zeros = np.zeros(3)
cats, dogs = {}, {}

# --- faulty ---
cats["sum"] = zeros
dogs["sum"] = zeros  # <-
for _ in range(2):
    cats["sum"] += samples["cat"]
    dogs["sum"] += samples["dog"]
print("symptom:", cats["sum"][0] != 2)

# --- innocent twin ---
cats["sum"] = zeros
dogs["sum"] = zeros.copy()
for _ in range(2):
    cats["sum"] += samples["cat"]
    dogs["sum"] += samples["dog"]
print("symptom:", cats["sum"][0] != 2)
